"""The manual's snippets for other engines give the labels of a single process."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow.dataset as ds
import pytest

from tests import samples

PAGE = (samples.REPOSITORY / "docs/lakes.md").read_text()
MAKING, *SNIPPETS = re.findall(r"```py\n(.*?)```", PAGE, re.DOTALL)
SLOW = pytest.mark.skipif(
    not os.environ.get("LLP_LIGHTNING_ALL_ENGINES"), reason="set LLP_LIGHTNING_ALL_ENGINES, with pyspark and Java"
)


@pytest.mark.parametrize("engine", [pytest.param("ray", marks=SLOW), pytest.param("pyspark", marks=SLOW), "dask"])
def test_an_engine_labels_as_one_process_does(model, lake, reviews, loopback_only, engine):
    for name in ("README.txt", ".part-0.parquet", "_SUCCESS"):
        Path("lake", name).unlink()
    (code,) = (MAKING + snippet for snippet in SNIPPETS if engine in snippet)
    settings = {"PYSPARK_PYTHON": sys.executable, "RAY_USAGE_STATS_ENABLED": "0"}
    settings["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    subprocess.run([sys.executable, "-c", code], env=os.environ | settings, check=True)
    found = ds.dataset("labelled").to_table().sort_by("id")
    expected = model.label([row["text"] for row in reviews], min_confidence=0.6)
    assert found["predicted_label"].to_pylist() == expected["predicted_label"].tolist()
    assert found["p_fresh"].to_pylist() == pytest.approx(expected["p_fresh"].tolist(), abs=1e-5)
