"""The folder that `label` writes: no row twice, no file of anyone else's replaced, and one run at a time."""

import errno
import shutil
from pathlib import Path

import pytest

import llp_lightning as llp
from llp_lightning.inference.lakes import files
from llp_lightning.io.formats.reading import read_table
from tests import faults


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_renamed_shard_takes_its_result_along(model, lake, lightning):
    lightning("label", "model", "lake", "--out=out")
    Path("lake", lake[0]).rename("lake/month=2026-02/moved.parquet")
    assert "Finished before: 4" in lightning("label", "model", "lake", "--out=out").err
    assert sorted(read_table("out").column("id")) == list(range(240))
    assert Path("out/month=2026-02/moved.parquet").exists() and not Path("out", lake[0]).exists()


def test_the_result_of_a_shard_that_is_gone_is_neither_doubled_nor_deleted(model, lightning):
    Path("lake").mkdir()
    for name in "ab":
        Path(f"lake/{name}.csv").write_text(f"text\n{name} great film\n")
        lightning("label", "model", f"lake/{name}*.csv", "--out=out")
    shutil.rmtree("lake")
    Path("lake").mkdir()
    Path("lake/compacted.csv").write_text("text\na great film\nb great film\n")
    before = contents("out")
    assert "source of 'out/a.csv', 'out/b.csv'" in lightning("label", "model", "lake", "--out=out", code=2).err
    assert contents("out") == before
    lightning("label", "model", "lake", "--out=out", "--overwrite")
    assert len(read_table("out")) == 2


def test_overwrite_replaces_only_what_label_wrote(model, lake, lightning):
    january, february = "lake/month=2026-01", "lake/month=2026-02"
    before = contents(february)
    assert (
        "`label` has not written it"
        in lightning("label", "model", january, "--out", february, "--overwrite", code=2).err
    )
    assert contents(february) == before
    lightning("label", "model", f"{january}/*-0.parquet", "--out=out")
    shutil.copy(f"{february}/part-1.parquet", "out")
    before = contents("out")
    assert "is left alone" in lightning("label", "model", january, "--out=out", "--overwrite", code=2).err
    assert contents("out") == before


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_a_file_that_was_put_in_a_results_place_is_no_result(model, lake, lightning, flags):
    lightning("label", "model", "lake", "--out=out")
    shutil.copy(Path("lake", lake[1]), Path("out", lake[0]))
    before = contents("out")
    assert "is no result of `label`" in lightning("label", "model", "lake", "--out=out", *flags, code=2).err
    assert contents("out") == before


def test_an_encoding_can_be_named_for_the_one_shard_that_is_in_doubt(model, lightning):
    typed = {"cp1251": "Очень хороший фильм и всем советую посмотреть", "cp1252": "Only £5"}
    Path("lake").mkdir()
    for encoding, text in typed.items():
        Path(f"lake/{encoding}.csv").write_text(f"text\n{text}\n", encoding)
    assert "cp1252.csv is not Unicode, and has" in lightning("label", "model", "lake", "--out=out", code=2).err
    assert (
        "applies to the unfinished files" in lightning("label", "model", "lake", "--out=out", "--encoding=cp1252").err
    )
    assert read_table("out").column("text") == list(typed.values())


def test_two_shards_never_share_a_result(model, lightning):
    Path("lake").mkdir()
    for name in ("a.json", "a.json.jsonl"):
        Path("lake", name).write_text('{"text": "great"}\n' * 2)
    assert "would both be labelled into" in lightning("label", "model", "lake", "--out=out", code=2).err


def test_a_second_run_into_a_folder_is_refused_while_the_first_goes_on(model, lake, lightning, monkeypatch):
    model.classes = ["good", "bad"]
    model.save("other")
    write, second_runs = files.write_labels, []

    def write_and_try(*arguments, **options):
        write(*arguments, **options)
        if not second_runs:
            second_runs.append(None)
            second_runs.append(faults.run(["label", "other", "lake", "--out=out", "--overwrite"]))

    monkeypatch.setattr(files, "write_labels", write_and_try)
    lightning("label", "model", "lake", "--out=out")
    code, told = second_runs[1]
    assert code == 2 and "Another run is writing to out" in told
    assert len(read_table("out").column("p_fresh")) == 240
    lightning("label", "other", "lake", "--out=out", "--overwrite")


def test_what_is_said_of_one_file_is_said_of_many(fit, lightning):
    fit("--model.max_length=8", "--out=model")
    Path("lake").mkdir()
    for number in range(5):
        Path(f"lake/{number}.csv").write_text("text\nLe café était très bon, et la crème brûlée à tomber\n", "cp1252")
    Path("lake/short.csv").write_text("text\ngreat\n")
    told = lightning("label", "model", "lake", "--out=out").err
    assert "lake/0.csv is not Unicode, and is read as Windows-1252" in told
    assert "lake/0.csv: About 100.0% of the texts were truncated to 8 tokens" in told
    assert told.count("So it is with 2 more files") >= 2 and "short.csv" not in told


def test_a_full_disk_is_blamed_and_not_the_shards(model, lake, lightning, monkeypatch):
    write, written = files.write_table, []

    def fill_up(path, *arguments, **options):
        written.append(path)
        if len(written) > 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(files, "write_table", fill_up)
        told = lightning("label", "model", "lake", "--out=out", code=1).err
    assert f"Cannot write out/{lake[1]}: No space left on device" in told and "Mend" not in told and len(written) == 2
    assert "Finished before: 1" in lightning("label", "model", "lake", "--out=out").err


@pytest.mark.parametrize(
    "command",
    [
        "label https://example.org/model texts.csv --out out.csv",
        "export model --out s3://bucket/served",
        "distil model/encoder --out s3://bucket/static",
        "fit --texts texts.csv --proportions shares.csv --out s3://bucket/model",
        "fit --texts texts.csv --proportions shares.csv --trainer.default_root_dir s3://bucket/logs",
        "predict --texts texts.csv --ckpt_path model --out s3://bucket/x.csv",
        "grid grid.yaml --out s3://bucket/runs",
    ],
)
def test_a_url_of_anything_but_a_table_is_refused_and_nothing_is_written(model, lake, lightning, command):
    Path("grid.yaml").write_text("axes: {folds: {flag: select.folds, values: [3]}}")
    before = set(Path().iterdir())
    assert "is a URL" in lightning(*command.split(), code=2).err
    assert set(Path().iterdir()) == before


def test_a_url_is_refused_in_python(model):
    for write in (model.save, model.export):
        with pytest.raises(llp.InputError, match="s3://bucket/model is a URL"):
            write("s3://bucket/model")
