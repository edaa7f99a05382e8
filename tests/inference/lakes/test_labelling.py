"""`label` on a folder, and the labeller in other engines."""

import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import llp_lightning as llp
from tests import samples


def read(path):
    return pq.ParquetFile(path).read()


def results(folder):
    return {path.relative_to(folder).as_posix(): read(path) for path in sorted(Path(folder).rglob("[!.]*.parquet"))}


def written_at(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*.parquet")}


def test_out_mirrors_the_input_and_odd_shards_get_the_schema_of_the_rest(model, lake, lightning):
    usual = read(Path("lake", lake[0]))
    odd = {
        "a_blank.parquet": pa.table({"id": [1, 2], "film": [None, None], "text": [None, None]}),
        "a_no_rows.parquet": usual[:0],
        "a_nothing.parquet": pa.table({}),
    }
    for name, table in odd.items():
        pq.write_table(table, Path("lake", name))
    assert "Wrote 242 rows to 7 files in out" in lightning("label", "model", "lake", "--out=out", "--explain").out
    found = results("out")
    assert list(found) == [*odd, *lake]
    assert len({table.schema for table in found.values()}) == 1
    assert [len(found[name]) for name in odd] == [2, 0, 0]
    lightning("label", "model", Path("lake", lake[1]), "--out=one.parquet", "--explain")
    assert found[lake[1]] == read("one.parquet")


def test_each_file_keeps_its_format(model, lightning):
    Path("parts").mkdir()
    shutil.copy("texts.csv", "parts/a.csv")
    Path("parts/b.jsonl").write_text("")
    Path("parts/c.ndjson").write_text('{"film": "x", "text": "a dull film"}\n')
    for _ in range(2):
        printed = lightning("label", "model", "parts/*", "--out=parts/labelled").out
    assert sorted(path.name for path in Path("parts/labelled").glob("[!.]*")) == ["a.csv", "b.jsonl", "c.ndjson.csv"]
    assert samples.read_csv("parts/labelled/c.ndjson.csv")[0]["predicted_label"] == "rotten" and "0 rows" in printed


def test_a_damaged_shard_is_named_and_only_that_is_done_again(model, lake, lightning):
    whole = Path("lake", lake[0]).read_bytes()
    Path("lake", lake[0]).write_bytes(whole[:-20])
    failed = lightning("label", "model", "lake", "--out=out", code=2)
    assert f"lake/{lake[0]} is damaged" in failed.err and "1 of 4 files failed" in failed.err
    assert list(results("out")) == lake[1:]
    before = written_at("out")
    Path("lake", lake[0]).write_bytes(whole)
    assert "Finished before: 3" in lightning("label", "model", "lake", "--out=out").err
    assert list(results("out")) == lake and before.items() < written_at("out").items()
    pq.write_table(read(Path("lake", lake[1]))[:7], Path("lake", lake[1]))
    assert f"out/{lake[1]} is no result of" in lightning("label", "model", "lake", "--out=out", code=2).err
    Path("out", lake[1]).unlink()
    assert "Wrote 7 rows" in lightning("label", "model", "lake", "--out=out").out
    assert "Wrote 187 rows" in lightning("label", "model", "lake", "--out=out", "--overwrite").out


def test_other_files_of_the_same_names_neither_pass_for_finished_nor_replace_the_results(model, lake, lightning):
    lightning("label", "model", "lake/month=2026-01", "--out=out")
    before = written_at("out")
    assert "is no result of" in lightning("label", "model", "lake/month=2026-02", "--out=out", code=2).err
    assert written_at("out") == before
    Path("linked").mkdir()
    Path("linked/january").symlink_to(Path("lake/month=2026-01").absolute())
    Path("linked/more.json").write_text("{}")
    assert "without 1 file: 'more.json'" in lightning("label", "model", "linked", "--out=other").err


def test_another_model_or_other_flags_need_overwrite_which_leaves_nothing_old(model, lake, lightning):
    lightning("label", "model", "lake", "--out=out")
    Path("out/notes.txt").write_text("mine")
    model.classes = ["good", "bad"]
    model.save("other")
    for changed in (["other", "lake"], ["model", "lake", "--min-confidence=0.9"]):
        assert "another model, or with other options" in lightning("label", *changed, "--out=out", code=2).err
    Path("lake", lake[0]).unlink()
    lightning("label", "other", "lake", "--out=out", "--overwrite")
    assert {name: "p_good" in table.column_names for name, table in results("out").items()} == dict.fromkeys(
        lake[1:], True
    )
    assert Path("out/notes.txt").exists()
    refused = {
        "has files that are to be labelled": ["--out=lake", "--overwrite"],
        "is not empty": ["--out=other"],
        "named like a file": ["--out=all.csv"],
        "lightning shares": ["--out=new", "--group-column=film"],
        "in one file": ["--out=new", "--proportions=shares.csv"],
    }
    for message, flags in refused.items():
        assert message in lightning("label", "model", "lake", *flags, code=2).err
    assert (
        "shares out many files" in lightning("label", "model", "texts.csv", "--out=a.csv", "--engine=ray", code=2).err
    )


KILLED_IN_THE_THIRD_FILE = """
import os, signal, pyarrow.parquet as pq
from llp_lightning.cli import main
writes, write = [], pq.ParquetWriter.write_table
def write_or_die(self, table):
    write(self, table)
    writes.append(1)
    if len(writes) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
pq.ParquetWriter.write_table = write_or_die
main(["label", "model", "lake", "--out=out"])
"""


def test_after_a_kill_no_file_is_partial_and_the_job_goes_on(model, lake, lightning):
    assert subprocess.run([sys.executable, "-c", KILLED_IN_THE_THIRD_FILE], check=False).returncode == -signal.SIGKILL
    assert [name for name in lake if Path("out", name).exists()] == lake[:2]
    assert "Finished before: 2" in lightning("label", "model", "lake", "--out=out").err
    lightning("label", "model", "lake", "--out=unbroken")
    assert results("out") == results("unbroken")
    assert {path.name for path in Path("out").rglob(".*")} == {".llp-lightning.json", ".llp-lightning.lock"}


def test_a_labeller_is_small_keeps_the_kind_and_has_one_schema(model, reviews):
    labeller = pickle.loads(small := pickle.dumps(model.labeller(min_confidence=0.5, explain=True)))
    assert len(small) < 1000
    texts = [row["text"] for row in reviews]
    table = pa.table({"at": pa.array(range(240), pa.timestamp("ns")), "confidence": texts, "text": texts})
    labelled = labeller(table)
    assert labelled.column_names[:5] == ["at", "input_confidence", "text", "predicted_label", "confidence"]
    assert labelled["at"] == table["at"] and labelled["predicted_label"].to_pylist() == model.predict(texts)
    with ThreadPoolExecutor(4) as threads:
        assert (
            pa.Table.from_batches(threads.map(labeller, table.to_batches(30))).to_pydict()["because"]
            == labelled["because"].to_pylist()
        )
    blank = table[:2].set_column(2, "text", pa.array([None, " "]))
    assert labeller(table[:0]).schema == labeller(blank).schema == labelled.schema
    with pytest.raises(llp.InputError, match="no column 'text'"):
        labeller(table.drop_columns("text"))


def test_a_labeller_is_of_the_model_as_it_is_now(model):
    table = pa.table({"text": ["a great film"]})
    stale = model.labeller()
    model.classes = ["good", "bad"]
    assert model.labeller()(table)["predicted_label"].to_pylist() == ["good"]
    model.save("model", overwrite=True)
    with pytest.raises(llp.InputError, match="holds another model now"):
        stale(table)


ON_RAY_WITH_A_WORKER_KILLED = """
import os, shutil, signal, sys
from pathlib import Path
from llp_lightning.cli import main
from llp_lightning.inference.lakes.on_ray import import_ray

def die_once():
    from llp_lightning.inference.lakes import files
    write = files.write_labels
    def write_or_die(*arguments, **options):
        shutil.rmtree("model", ignore_errors=True)
        assert os.environ["OMP_NUM_THREADS"] == "1"
        assert (os.environ["RAY_AUTH_MODE"], os.environ["RAY_USAGE_STATS_ENABLED"]) == ("token", "0")
        if not Path("killed").exists():
            Path("killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        write(*arguments, **options)
    files.write_labels = write_or_die

ray = import_ray()
init = ray.init
ray.init = lambda at, **options: init(
    at, num_cpus=2, num_gpus=1, runtime_env={"worker_process_setup_hook": die_once}, **options
)
main(["label", "model", "lake", "--out=out", "--engine=ray"])
"""


@pytest.mark.cpu_only
def test_ray_gives_the_same_files_though_a_worker_dies_and_the_model_is_gone(
    model, lake, lightning, monkeypatch, loopback_only
):
    # Ray keeps its token there.
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    lightning("label", "model", "lake", "--out=here")
    Path("lake/broken.parquet").write_text("no table")
    Path("scratch").mkdir()
    # Ray's sockets need a short path.
    monkeypatch.setenv("RAY_TMPDIR", tempfile.gettempdir())
    monkeypatch.setenv("TMPDIR", str(Path("scratch").absolute()))
    done = subprocess.run(
        [sys.executable, "-c", ON_RAY_WITH_A_WORKER_KILLED], capture_output=True, text=True, check=False
    )
    assert done.returncode == 2 and "broken.parquet is damaged" in done.stderr, done.stderr
    assert Path("killed").exists() and not Path("model").exists() and not any(Path("scratch").glob("llp-lightning-*"))
    assert results("out") == results("here") and "Wrote 240 rows to 4 files" in done.stdout
    assert "finds no CUDA GPU. The CPUs are used" in done.stderr
    assert loopback_only.read_text() == ""
