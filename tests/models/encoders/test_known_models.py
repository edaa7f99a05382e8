"""Pinned revisions, the e5 prefix, and weights that do not depend on their file."""

import inspect
import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest
import torch

from llp_lightning import modules
from llp_lightning.models.encoders import known_models
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.pretrained import embeddings_digest
from tests import faults, hub_mock


@pytest.mark.parametrize(
    ("folder", "prefix"),
    [
        ("e5-small-v2", "query: "),
        ("hub/models--intfloat--e5-base-v2/snapshots/abc", "query: "),
        ("e5-small-trials/bert", ""),
    ],
)
def test_the_prefix_does_not_depend_on_how_the_path_is_spelled(encoder, folder, prefix):
    shutil.copytree(encoder, folder)
    Path("link").symlink_to(folder)
    assert {TextEncoder(path).prefix for path in (folder, f"{folder}/", str(Path(folder).absolute()), "link")} == {
        prefix
    }
    with chdir(folder):
        assert TextEncoder(".").prefix == prefix


def test_a_copy_of_e5_under_any_name_is_known_by_its_weights(encoders, monkeypatch):
    monkeypatch.setattr(known_models, "E5_DIGESTS", {embeddings_digest(TextEncoder(encoders["bert"]).transformer)})
    assert [TextEncoder(encoders[kind]).prefix for kind in ("bert", "roberta")] == ["query: ", ""]


def test_every_default_encoder_is_pinned():
    classes = [getattr(modules, name) for name in modules.__all__ if name != "LLPModule"]
    defaults = {inspect.signature(kind.__init__).parameters["encoder"].default for kind in classes}
    assert defaults | {known_models.DEFAULT_ENCODER} <= set(known_models.REVISIONS)


def test_the_hub_is_asked_for_the_pinned_revision_alone(encoder, monkeypatch):
    name = known_models.DEFAULT_ENCODER
    monkeypatch.setitem(known_models.REVISIONS, name, hub_mock.COMMIT)
    with hub_mock.serving(monkeypatch, {name: encoder}) as server:
        TextEncoder(name)
        files = [path for path in server.requests if "/resolve/" in path]
        assert files and all(hub_mock.COMMIT in path for path in files)
        server.requests.clear()
        TextEncoder(name)
        assert server.requests == []


def predict_after_rewriting(model):
    before = model.predict_proba(["great film"])
    for path in Path("model").rglob("*.safetensors"):
        os.truncate(path, 0)
    sys.exit(int((model.predict_proba(["great film", "dull"])[0] - before[0]).max() > 1e-4))


def test_a_loaded_model_survives_its_files(model):
    model.precision = "32-true"
    process = faults.CONTEXT.Process(target=predict_after_rewriting, args=(model,))
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_a_saved_encoder_is_spelled_as_older_libraries_read_it(encoders):
    TextEncoder(encoders["distilbert"], pooling="cls").save(Path("saved"))
    pooling = json.loads(Path("saved/1_Pooling/config.json").read_text())
    assert {name for name, value in pooling.items() if value} == {"word_embedding_dimension", "pooling_mode_cls_token"}
    assert pooling["pooling_mode_mean_tokens"] is False and "include_prompt" not in pooling
    assert "token_type_ids" not in json.loads(Path("saved/tokenizer_config.json").read_text())["model_input_names"]
    assert torch.equal(
        *(
            TextEncoder(name, pooling=p).eval()(["great"])
            for name, p in (("saved", None), (encoders["distilbert"], "cls"))
        )
    )


def test_telemetry_is_off_before_onnx_runtime_is_imported():
    watch = (
        "import os, sys\n"
        "def note(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'onnxruntime':\n"
        "        print(os.environ.get('ORT_DISABLE_TELEMETRY'))\n"
        "sys.addaudithook(note)\n"
        "import llp_lightning.models.encoders.graph"
    )
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    done = subprocess.run([sys.executable, "-c", watch], env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["1"]
