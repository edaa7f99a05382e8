import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests import samples


@pytest.fixture
def loopback_only(monkeypatch):
    """Keeps the Python processes that a test starts to loopback. Gives the file that lists the hosts they tried."""
    folder = samples.REPOSITORY / "tests/loopback_only"
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")])))
    monkeypatch.setenv("REFUSED_HOSTS", str(refused := Path("refused_hosts.txt").absolute()))
    refused.touch()
    return refused


@pytest.fixture
def lake(reviews):
    """The reviews as four Parquet shards in two partitions, beside what Spark leaves. Returns the shards' paths."""
    names = [f"month={month}/part-{part}.parquet" for month in ("2026-01", "2026-02") for part in (0, 1)]
    for number, name in enumerate(names):
        rows = [{"id": n, "film": row["film"], "text": row["text"]} for n, row in enumerate(reviews)][number::4]
        Path("lake", name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(rows), Path("lake", name))
    for name in ("_SUCCESS", "README.txt", ".part-0.parquet"):
        Path("lake", name).write_text("no table")
    return names
