"""Folders as Delta, Hive, Impala and Spark write them. Every file is read, or named."""

import json
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import llp_lightning as llp
from llp_lightning import InputError
from llp_lightning.io.formats.reading import read_table
from tests import samples


def rows(ids):
    return pa.table({"id": list(ids), "part": [f"p {n % 2}" for n in ids], "text": [f"great film {n}" for n in ids]})


def ids_in(source):
    return sorted(map(int, read_table(source).column("id")))


@pytest.mark.parametrize("partitions", [None, ["part"]])
def test_a_delta_table_is_its_latest_version(model, lightning, partitions):
    deltalake.write_deltalake("lake/t", rows(range(10)), partition_by=partitions)
    deltalake.DeltaTable("lake/t").create_checkpoint()
    lightning("label", "model", "lake", "--out=out")
    deltalake.DeltaTable("lake/t").delete("id >= 6")
    for source in ("lake", "lake/t", "lake/t/**/*.parquet"):
        assert ids_in(source) == list(range(6))
    assert model.shares("lake")["texts"].tolist() == [6]
    assert "no longer has the source of" in lightning("label", "model", "lake", "--out=out", code=2).err
    assert "that its log does not list" in lightning("label", "model", "lake", "--out=out", "--overwrite").err
    assert ids_in("out") == list(range(6))


def test_a_delta_table_that_is_not_whole_or_hides_rows_in_its_files_is_refused():
    deltalake.write_deltalake("t", rows(range(4)), configuration={"delta.enableDeletionVectors": "true"})
    assert ids_in("t") == [0, 1, 2, 3]
    log = Path("t/_delta_log")
    (add,) = (entry["add"] for entry in map(json.loads, next(log.glob("*.json")).open()) if "add" in entry)
    # A vector in Z85 that deletes the first row: Delta's magic number, and one portable roaring bitmap.
    vector = {"storageType": "i", "pathOrInlineDv": "^Bg9^0rr910000000000iXQKl0rr91000005c8Xg00000", "sizeInBytes": 34}
    actions = [{"remove": add}, {"add": add | {"deletionVector": vector | {"cardinality": 1}}}]
    (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    with pytest.raises(InputError, match="has deletion vectors"):
        ids_in("t")
    deltalake.write_deltalake("u", rows([1, 2]), partition_by=["part"])
    next(Path("u").rglob("*.parquet")).unlink()
    with pytest.raises(InputError, match="which its log names"):
        ids_in("u")


def test_a_compacted_delta_table_is_not_labelled_twice_by_a_pattern(model, lightning):
    for ids in ([0, 1], [2, 3]):
        deltalake.write_deltalake("t", rows(ids), mode="append")
    lightning("label", "model", "t", "--out=t/labelled")
    assert ids_in("t/labelled") == ids_in("t") == [0, 1, 2, 3]
    deltalake.DeltaTable("t").optimize.compact()
    (new,) = deltalake.DeltaTable("t").file_uris()
    told = lightning("label", "model", f"t/{Path(new).stem}*", "--out=t/labelled", code=2).err
    assert "no longer has the source of" in told
    Path("t/new.csv").write_text("id,text\n9,dull\n")
    assert "without 1 file: 'new.csv'" in llp.check("t")["warnings"][0]


def test_the_markers_of_databricks_tell_which_files_count():
    Path("t").mkdir()
    for write in (1, 2, 3):
        pq.write_table(rows([write]), f"t/part-0-tid-{write}-c000.parquet")
        Path(f"t/_started_{write}").touch()
    for write, removed in {1: [], 2: ["part-0-tid-1-c000.parquet"]}.items():
        Path(f"t/_committed_{write}").write_text(json.dumps({"added": [], "removed": removed}))
    assert ids_in("t") == [2] and not llp.check("t")["warnings"]


@pytest.mark.parametrize("target", ["2026-01", "."])
def test_a_link_to_a_folder_doubles_no_row(model, lightning, target):
    Path("lake/2026-01").mkdir(parents=True)
    pq.write_table(rows([1, 2]), "lake/2026-01/a.parquet")
    Path("lake/(latest)").symlink_to(target)
    assert "is read without" in lightning("label", "model", "lake", "--out=out").err
    assert ids_in("lake") == ids_in("out") == ids_in("out/2026-01") == [1, 2]


def test_a_models_folder_has_no_key_from_the_name_of_a_partition(reviews, encoder):
    table = pa.Table.from_pylist([{"film": f"{row['film']}@example.org", "text": row["text"]} for row in reviews])
    pq.write_to_dataset(table, "lake", partition_cols=["film"])
    shares = [row | {"film": f"{row['film']}@example.org"} for row in samples.tag_counts(reviews)]
    (next(Path("lake").iterdir()) / "notes.txt").write_text("A note.")
    for name, texts in {"folder": "lake", "list": sorted(Path("lake").rglob("*.parquet"))}.items():
        llp.fit(texts, proportions=shares, encoder=encoder).save(name)
        assert [path for path in Path(name).rglob("*.*") if b"example.org" in path.read_bytes()] == []


def test_a_spark_streams_log_tells_finished_files_from_leftovers():
    Path("t/_spark_metadata").mkdir(parents=True)
    for name in ("done", "failed"):
        pq.write_table(rows([1]), f"t/part-{name}.parquet")
    Path("t/_spark_metadata/0").write_text('v1\n{"path": "hdfs://cluster/t/part-done.parquet", "action": "add"}')
    assert ids_in("t") == [1]


@pytest.mark.parametrize(("log", "name"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/a.commit", "Hudi")])
def test_a_log_that_cannot_be_read_is_not_ignored(log, name):
    for path in ("data/a.parquet", log):
        Path("t", path).parent.mkdir(parents=True)
        pq.write_table(rows([1]), Path("t", path))
    for source in ("t", "t/data"):
        with pytest.raises(InputError, match=f"{name} table, whose log"):
            ids_in(source)


def test_files_are_known_by_their_content_where_their_names_do_not_say(model, lightning):
    Path("lake").mkdir()
    pq.write_table(rows([0, 1]), "lake/000001_0")
    pq.write_table(rows([2]), "lake/20260105_0001.gz.c000")
    for name, ids in {"part-00000-c000.json": [3], "more.json": [4, 5], "events-2026-01-05": [6]}.items():
        Path("lake", name).write_text("".join(json.dumps(row) + "\n" for row in rows(ids).to_pylist()))
    Path("lake/part-00001-c000.json").touch()
    Path("lake/schema.json").write_text('{"type": "struct"}')
    told = lightning("label", "model", "lake", "--out=out").err
    assert ids_in("lake") == ids_in("out") == list(range(7))
    assert "Warning: lake is read without 2 files: 'part-00001-c000.json', 'schema.json'" in told
    assert {"000001_0.parquet", "more.json.jsonl"} <= {path.name for path in Path("out").iterdir()}


@pytest.mark.parametrize("name", ["b.orc", "b.csv.zst", "000002_0"])
def test_rows_that_cannot_be_read_stop_the_command(name):
    Path("lake/_old").mkdir(parents=True)
    for path in ("lake/a.parquet", "lake/_old/000000_0"):
        pq.write_table(rows([1]), path)
    assert "without 1 file: '_old/000000_0'" in llp.check("lake")["warnings"][0]
    Path("lake", name).write_bytes(b"1\x01a great film\n")
    with pytest.raises(InputError, match=f"{name} seems to hold rows"):
        ids_in("lake")
    assert ids_in("lake/*.parquet") == [1]


def test_strings_that_were_written_as_binary_are_text(model, lightning):
    table = pa.table({"film": [b"Am\xc3\xa9lie"] * 2, "text": [b"a great film", b"dull"]})
    pq.write_table(table, "t.parquet")
    lightning("label", "model", "t.parquet", "--out=out.csv")
    assert [row[:3] for row in read_table("out.csv").rows] == [
        ["Amélie", "a great film", "fresh"],
        ["Amélie", "dull", "rotten"],
    ]
    assert model.labeller()(table)["predicted_label"].to_pylist() == ["fresh", "rotten"]
    with pytest.raises(InputError, match="holds bytes that are not UTF-8"):
        model.label({"text": [b"\x89PNG"]})
