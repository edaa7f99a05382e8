"""Kills, full disks, shared caches, no network, and hostile sizes."""

import gzip
import json
import shutil
import signal
import socket
import sys
import time
from pathlib import Path

import pytest

from llp_lightning import InputError, TextClassifier
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.store import VectorStore
from tests import faults, hub_mock, samples

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")
ENCODING = ("llp_lightning.models.encoders.encoder.TextEncoder", "encode", 2)
TRAINING = ("llp_lightning.modules.LLPModule", "predict_bags", 3)
SAVING = ("llp_lightning.models.folder", "write_description", 1)


@pytest.fixture
def command(reviews, encoder):
    files = ["--texts=texts.csv", "--proportions=shares.csv", "--model.loss=DLLPLoss", "--trainer.max_epochs=1"]
    return ["fit", *files, f"--encoder={encoder}", "--trainer.precision=32-true", "--trainer.accelerator=cpu"]


@pytest.mark.parametrize(
    ("number", "place"),
    [
        (signal.SIGKILL, SAVING),
        (signal.SIGTERM, SAVING),
        (signal.SIGKILL, TRAINING),
        (signal.SIGTERM, TRAINING),
        (signal.SIGINT, TRAINING),
    ],
)
def test_a_stopped_run_fails_and_leaves_the_earlier_model_whole(lightning, command, number, place):
    lightning(*command, "--out=model")
    shutil.copytree("model", "earlier")
    code, log = faults.run([*command, "--out=model", "--overwrite", "--seed_everything=1"], signal_at=(number, *place))
    assert code == (-number if number == signal.SIGKILL else 128 + number) and "Traceback" not in log
    assert TextClassifier.load("model").classes == ["fresh", "rotten"]
    assert samples.same_weights("model", "earlier")
    assert number == signal.SIGKILL or not list(Path().glob(".model*"))


def test_finished_encoding_survives_a_kill(command, encoder):
    rows = samples.reviews(films=200)
    samples.write_csv("texts.csv", rows)
    samples.write_csv("shares.csv", samples.shares(rows))
    assert faults.run([*command, "--out=model"], signal_at=(signal.SIGKILL, *ENCODING))[0] == -signal.SIGKILL
    store, texts = VectorStore(TextEncoder(encoder), "32-true"), {row["text"] for row in rows}
    store.add(texts)
    assert (store.encoded, Path("model").exists()) == (len(texts) - 1024, False)


def test_a_full_disk_gives_one_message_and_loses_nothing(lightning, command):
    lightning(*command, "--out=model")
    lightning("label", "model", "texts.csv", "--out=out.xlsx")
    before = Path("out.xlsx").read_bytes()
    shutil.copytree("model", "earlier")
    shutil.rmtree("cache")
    for arguments in (
        [*command, "--out=model", "--trainer.enable_checkpointing=false"],
        [*command, "--out=model"],
        ["label", "model", "texts.csv", "--out=out.xlsx"],
    ):
        code, log = faults.run([*arguments, "--overwrite"], limits={"RLIMIT_FSIZE": 6000})
        assert code == 1 and "Traceback" not in log
        assert log.splitlines()[-1].startswith("Error: ") and "File too large" in log.splitlines()[-1]
    assert samples.same_weights("model", "earlier")
    assert Path("out.xlsx").read_bytes() == before
    assert not list(Path().glob(".*"))


def test_two_fits_share_one_cache(command):
    processes = [faults.start([*command, f"--out={name}"], f"{name}.txt") for name in "ab"]
    for process in processes:
        process.join(120)
    logs = [Path(f"{name}.txt").read_text() for name in "ab"]
    assert [process.exitcode for process in processes] == [0, 0], logs
    assert not any("vector cache" in log for log in logs)
    assert samples.same_weights("a", "b")
    assert len(list(Path("lightning_logs").iterdir())) == 2


def test_without_a_network_a_new_encoder_gets_a_message(lightning, reviews, monkeypatch):
    # The hub's client waits for half a minute between its tries.
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub_mock.point_at(monkeypatch, closed.getsockname()[1])
        flags = ["fit", "--texts=texts.csv", "--proportions=shares.csv", "--encoder=nobody/nothing", "--out=model"]
        message = lightning(*flags, code=2).err
    assert "Traceback" not in message and "pass a folder with --encoder" in message


def test_loading_runs_no_code_from_the_folder(lightning, command):
    lightning(*command, "--out=model")
    Path("model/encoder/own.py").write_text("open('ran', 'w')\nclass Config: pass\nclass Model: pass\n")
    config = json.loads(Path("model/encoder/config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    Path("model/encoder/config.json").write_text(json.dumps(config))
    description = json.loads(Path("model/model.json").read_text())
    Path("model/model.json").write_text(json.dumps(description | {"checksums": {}}))
    with pytest.raises(InputError, match="Cannot load the encoder"):
        TextClassifier.load("model")
    assert not Path("ran").exists()


def zip_bomb():
    Path("big.csv.gz").write_bytes(gzip.compress(b"text\n") + gzip.compress(b"a few words\n" * 1_000_000) * 400)
    return ["--texts=big.csv.gz"], "unpacks to over"


def long_text():
    Path("big.csv").write_text("text\n" + "word " * 2_100_000)
    return ["--texts=big.csv"], "over 10,000,000 characters"


def nested_aliases():
    lines = ["a0: &a0 [x, y]", *(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12))]
    Path("k.yaml").write_text("\n".join(lines))
    return ["--texts=texts.csv", "--keywords=k.yaml"], "nested too deeply"


def many_classes():
    Path("k.csv").write_text("class,keyword\n" + "".join(f"c{n},w{n}\n" for n in range(10_001)))
    return ["--texts=texts.csv", "--keywords=k.csv"], "over 10,000 classes"


@pytest.mark.parametrize("case", [zip_bomb, long_text, nested_aliases, many_classes])
def test_limits_are_refused_under_a_cap_on_memory_and_time(reviews, case):
    flags, message = case()
    code, log = faults.run(["check", *flags], limits={"RLIMIT_DATA": 500_000_000, "RLIMIT_CPU": 60})
    assert code == 2 and message in log
