"""No command replaces what it reads, drops a flag, or throws a finished result away."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml

import llp_lightning as llp
from llp_lightning import TextClassifier
from llp_lightning._utils import staging
from llp_lightning.cli.options import command_line
from llp_lightning.io.formats.reading import read_table
from tests import samples


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and "cache" not in path.parts}


@pytest.mark.parametrize(
    "command",
    [
        "audit model texts.csv --out texts.csv",
        "audit model book.xlsx#Sheet1 --out book.xlsx",
        "label model texts.csv --out ./model/../texts.csv",
        "label model texts.csv --out link.csv",
        "label model texts.csv --proportions shares.csv --out shares.csv",
        "label model texts.csv --proportions out_groups.csv --group-column film --out out.csv",
        "predict --texts texts.csv --ckpt_path model --out texts.csv",
        "fit --texts texts.csv --proportions shares.csv --encoder model/encoder --out model",
        "fit --config model/config.yaml --out model",
    ],
)
def test_no_command_replaces_a_file_that_it_reads(model, lightning, command):
    pd.read_csv("texts.csv").to_excel("book.xlsx", index=False)
    shutil.copy("shares.csv", "out_groups.csv")
    os.link("texts.csv", "link.csv")
    before = contents()
    assert "which this command reads" in lightning(*command.split(), "--overwrite", code=2).err
    assert contents() == before


def test_a_folder_is_no_place_for_a_table(model, lightning):
    assert "is a folder" in lightning("label", "model", "texts.csv", "--group-column=film", "--out=.", code=2).err


def test_a_users_own_file_in_a_model_folder_may_be_read_and_stays(model, fit):
    shutil.copy("texts.csv", "model/mine.csv")
    fit("--texts=model/mine.csv", "--out=model", "--overwrite")
    assert Path("model/mine.csv").read_bytes() == Path("texts.csv").read_bytes()


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("check --texts a.csv --texts b.csv", "--texts"),
        ("check --texts a.csv --scale 1 5 --scale 0 10", "--scale"),
        ("fit --texts a.csv --keywords a.yaml --keywords=b.yaml", "--keywords"),
        ("fit --texts a.csv --model.lr 1 --model.init_args.lr=2", "--model.lr"),
        ("label model a.csv --out b.csv --out c.csv", "--out"),
        ("audit model a.csv --seed 0 --seed 1", "--seed"),
        ("sweep s.yaml --seed 0 --seed 1", "--seed"),
    ],
)
def test_a_flag_with_two_values_is_refused(lightning, command, flag):
    assert f"{flag} takes one value" in lightning(*command.split(), code=2).err


def test_a_flag_may_repeat_its_value_and_a_list_may_grow(lightning, reviews):
    twice = ["--texts=texts.csv", "--texts", "texts.csv", "--proportions=shares.csv", "--recipe=single"]
    for monitor in ("val_loss", "train_loss"):
        twice += ["--trainer.callbacks+=EarlyStopping", f"--trainer.callbacks.monitor={monitor}"]
    callbacks = yaml.safe_load(lightning("fit", *twice, "--print_config").out)["trainer"]["callbacks"]
    assert [callback["init_args"]["monitor"] for callback in callbacks] == ["val_loss", "train_loss"]


@pytest.fixture
def refuse_renames(monkeypatch):
    """As Windows does for a file that Excel has open, or a share that allows none."""

    def refuse(is_refused):
        def guarded(original):
            def rename(source, target, **options):
                if is_refused(Path(source).name) or (is_refused(Path(target).name) and Path(target).exists()):
                    raise PermissionError(13, "Access is denied")
                original(source, target, **options)

            return rename

        monkeypatch.setattr(os, "replace", guarded(os.replace))
        monkeypatch.setattr(os, "rename", guarded(os.rename))
        monkeypatch.setattr(staging, "_swap", lambda *folders: False)

    return refuse


def test_a_result_whose_place_is_locked_is_kept_beside_it(model, lightning, monkeypatch):
    Path("out.xlsx").write_text("open in Excel")
    replace = os.replace

    def locked(source, target):
        if Path(target).name == "out.xlsx":
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", locked)
    told = lightning("label", "model", "texts.csv", "--out=out.xlsx", "--overwrite", "--group-column=film", code=2).err
    assert "out-2.xlsx" in told and Path("out.xlsx").read_text() == "open in Excel"
    assert [len(read_table(name)) for name in ("out-2.xlsx", "out_groups.xlsx")] == [240, 30]
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("exists", [False, True])
def test_where_no_rename_is_allowed_one_copy_is_kept(model, lightning, refuse_renames, exists):
    if exists:
        Path("out.csv").write_text("old")
    refuse_renames(lambda name: name.startswith("out"))
    assert "out-2.csv" in lightning("label", "model", "texts.csv", "--out=out.csv", "--overwrite", code=2).err
    assert sorted(map(str, Path().glob("*out*"))) == (["out-2.csv", "out.csv"] if exists else ["out-2.csv"])
    assert len(read_table("out-2.csv")) == 240


def test_a_model_whose_folder_is_locked_is_kept_beside_it(model, fit, refuse_renames):
    refuse_renames(lambda name: name == "model")
    assert "model-2" in fit("--out=model", "--overwrite", "--classes", "rotten", "fresh", code=2).err
    assert [TextClassifier.load(name).classes[0] for name in ("model", "model-2")] == ["fresh", "rotten"]


def test_a_folder_that_refuses_writes_is_reported_after_one_try(lightning, monkeypatch):
    tries = []

    def refuse(path, *arguments):
        tries.append(path)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "mkdir", refuse)
    assert "Cannot write out.csv: Access is denied" in lightning("label", "m", "t.csv", "--out=out.csv", code=2).err
    assert len(tries) == 1


def test_a_suggested_command_is_quoted_for_windows(monkeypatch):
    monkeypatch.setattr("llp_lightning.cli.options.sys", SimpleNamespace(platform="win32"))
    assert command_line("--labels", "C:\\my data\\a.csv", "D:\\b.csv") == '--labels "C:\\my data\\a.csv" D:\\b.csv'


def test_a_replaced_file_keeps_its_permissions(model, lightning):
    Path("out.csv").touch(0o600)
    lightning("label", "model", "texts.csv", "--out=out.csv", "--overwrite")
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["${oc.env:HOME}", "${vars.x}", "a\\${b", "???", "007", "yes", "1e3"])
def test_a_typed_name_or_path_stays_text(lightning, reviews, encoder, name):
    shares = Path("shares.csv").read_text()
    Path(f"{name}.csv").write_text(shares.replace("fresh", name))
    Path("texts.csv").write_text(Path("texts.csv").read_text().replace("film,text", f"film,{name}"))
    flags = ["--texts=texts.csv", f"--proportions={name}.csv", "--text-column", name, "--classes", name, "rotten"]
    lightning("fit", *flags, "--encoder", encoder, "--out", name)
    lightning("fit", "--config", f"{name}/config.yaml", "--out=again")
    assert [TextClassifier.load(folder).classes for folder in (name, "again")] == [[name, "rotten"]] * 2


def test_a_name_stays_text_in_settings_and_in_a_checkpoint(lightning, reviews, encoder):
    name = "${oc.env:HOME}"
    Path("shares.csv").write_text(Path("shares.csv").read_text().replace("fresh", name))
    model = llp.fit("texts.csv", "shares.csv", encoder=encoder, settings={"data.classes": ["rotten", name]})
    assert model.classes == ["rotten", name]
    files = ["--texts=texts.csv", "--proportions=shares.csv", f"--encoder={encoder}"]
    lightning("fit", *files, "--recipe=single", "--trainer.max_epochs=1")
    (checkpoint,) = Path().rglob("*.ckpt")
    assert f"p_{name}" in lightning("predict", "--texts=texts.csv", "--ckpt_path", checkpoint).out


def test_a_config_file_may_refer_to_the_environment_and_to_flags(lightning, monkeypatch):
    monkeypatch.setenv("FOLDER", "data")
    Path("c.yaml").write_text("out: ${oc.env:FOLDER}/${seed_everything}-${trainer.max_epochs}")
    flags = ["--texts=t.csv", "--proportions=p.csv", "--config=c.yaml", "--trainer.max_epochs=7"]
    assert yaml.safe_load(lightning("fit", *flags, "--print_config").out)["out"] == "data/0-7"


def test_an_audit_counts_a_text_once(model, lightning):
    samples.write_csv("new.csv", [{"text": text} for text in ["great"] * 200 + ["dull", "lovely", "awful"]])
    lightning("audit", "model", "new.csv", "--out=sheet.csv")
    assert sorted(read_table("sheet.csv").strings("text")) == ["awful", "dull", "great", "lovely"]
    audit = model.audit({"text": ["great", "great ", "great", "dull"], "your_label": ["fresh", "fresh", "", "fresh"]})
    assert (audit.accuracy.right, audit.accuracy.of, audit.skipped) == (1, 2, 0)
    with pytest.raises(llp.InputError, match=r"row 1.*row 0 has the same text"):
        model.audit({"text": ["great", "great"], "your_label": ["fresh", "rotten"]})


def test_skipped_rows_stand_beside_every_figure_of_a_sorted_audit(model, lightning, reviews):
    rows = list({row["text"]: row["label"] for row in reviews}.items())[:100]
    labels = [label for _, label in rows[:76]] + ["?"] * 4 + [""] * 20
    samples.write_csv("sheet.csv", [{"text": row[0], "your_label": own} for row, own in zip(rows, labels, strict=True)])
    told = lightning("audit", "model", "sheet.csv")
    assert "76 of 76; 24 skipped" in told.out and "accuracy would be 76%" in told.err
    assert told.out.count("skipped)") == told.out.count("% (") == 5
    assert "with 24 rows skipped" in Path("model/report.html").read_text()
    assert lightning("audit", "model", "sheet.csv", "--json").json["skipped"] == 24
