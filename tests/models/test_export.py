"""An export, run as docs/serving.md shows."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

from llp_lightning import InputError, TextClassifier
from llp_lightning.models.encoders import tokens
from llp_lightning.models.export_tokenizer import standalone_tokenizer
from llp_lightning.modules import LLPModule
from tests import samples, subclasses

TEXTS = ["  A GREAT film\n", "dull", "the plot is [SEP] very messy and flat", "funny " * 100 + "awful"]
PAIRS = [*zip(TEXTS[:3], TEXTS[1:3] + TEXTS[:1], strict=True), (TEXTS[3], "dull")]
WITHOUT_TORCH = "import sys; sys.modules.update(torch=None, transformers=None, lightning=None)\n"


def served(folder, texts):
    encoded = Tokenizer.from_file(f"{folder}/tokenizer.json").encode_batch(texts)
    session = onnxruntime.InferenceSession(f"{folder}/model.onnx")
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    inputs = {one.name: np.array([getattr(e, fields[one.name]) for e in encoded]) for one in session.get_inputs()}
    return session.run(["probabilities"], inputs)[0]


def untrained(module, pairs=False):
    torch.manual_seed(0)
    module.takes_pairs = pairs
    module.assemble(["fresh", "rotten"])
    for weight in module.head.parameters():
        weight.data.normal_(std=0.2)
    return module.to_classifier()


@pytest.mark.cpu_only
def test_the_docs_lines_label_and_export_run_where_torch_cannot_be_imported(lightning, model):
    lightning("export", "model", "--out", "served")
    model.export("from_python")
    assert {path.name for path in Path("served").iterdir()} == {"model.onnx", "tokenizer.json", "classes.json"}
    np.testing.assert_allclose(served("served", TEXTS), model.predict_proba(TEXTS), atol=1e-5)
    code = re.search(r"```python\n(import json.*?)```", (samples.REPOSITORY / "docs/serving.md").read_text(), re.S)[1]
    code += "from llp_lightning.cli import main; main('label model texts.csv --out out.csv'.split())"
    code += "; main('export model --out without_torch'.split())"
    # Neither is read, or hashed.
    Path("model/encoder/model.safetensors").write_bytes(b"")
    done = subprocess.run([sys.executable, "-c", WITHOUT_TORCH + code], capture_output=True, text=True, check=False)
    assert done.stdout.splitlines()[0] == "['fresh', 'rotten']", done.stderr
    rows = samples.read_csv("out.csv")
    assert Path("without_torch/model.onnx").read_bytes() == Path("from_python/model.onnx").read_bytes()
    expected = model.predict_proba([row["text"] for row in rows])[:, 0]
    assert [float(row["p_fresh"]) for row in rows] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "pairs", "apart"), [("bert", True, False), ("roberta", True, True), ("distilbert", False, False)]
)
def test_an_export_predicts_as_its_model_with_prefix_limit_and_pairs(encoders, kind, pairs, apart):
    model = untrained(LLPModule(encoder=encoders[kind], prefix="the film ", max_length=16, pairs_apart=apart), pairs)
    model.export("served")
    model.precision, texts = "32-true", PAIRS if pairs else TEXTS
    np.testing.assert_allclose(served("served", texts), model.predict_proba(texts), atol=1e-4)
    assert json.loads(Path("served/classes.json").read_text()) == ["fresh", "rotten"]


def test_a_prefix_that_merges_with_the_first_word():
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=["<s>", "</s>"], initial_alphabet=alphabet, show_progress=False)
    backend.train_from_iterator(["query: The plot A film very"], trainer)
    backend.post_processor = processors.RobertaProcessing(("</s>", 1), ("<s>", 0))
    backend.enable_truncation(32)
    ours = tokens.Tokenizer(backend, "query: ", 32, False)
    built = standalone_tokenizer(ours, False, False)
    assert [built.encode(text).ids for text in TEXTS] == [one.ids for one in ours(TEXTS)]


class ReadsLengths(LLPModule):
    def forward(self, texts):
        return super().forward(texts) * torch.tensor([[len(text) / 10] for text in texts])


def test_a_forward_pass_of_ones_own_is_exported_or_refused(encoder):
    model = untrained(subclasses.OwnLayer(encoder=encoder))
    model.export("served")
    model.precision = "32-true"
    np.testing.assert_allclose(served("served", TEXTS), model.predict_proba(TEXTS), atol=1e-4)
    with pytest.raises(InputError, match="cannot be exported"):
        untrained(ReadsLengths(encoder=encoder)).export("other")
    with pytest.raises(InputError, match=r"to_classifier\(\)\.export"):
        LLPModule(encoder=encoder).to_onnx("graph.onnx", ["a text"])
    assert not Path("other").exists() and not Path("graph.onnx").exists()


def test_an_export_replaces_only_an_export_and_only_if_asked(lightning):
    shutil.copytree(samples.REPOSITORY / "tests/stored/format1/model", "model")
    assert "left alone" in lightning("export", "model", "--out=model", "--overwrite", code=2).err
    lightning("export", "model", "--out=served", "--precision=int8")
    Path("served/app.py").write_text("mine")
    assert "--overwrite" in lightning("export", "model", "--out=served", code=2).err
    lightning("export", "model", "--out=served", "--overwrite")
    assert Path("served/app.py").read_text() == "mine"
    expected = TextClassifier.load("model", "cpu", "32-true").predict_proba(TEXTS)
    np.testing.assert_allclose(served("served", TEXTS), expected, atol=1e-4)
