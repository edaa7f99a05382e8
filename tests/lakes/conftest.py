from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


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
