"""Every other command on a GPU, and what the loaders and half precision must not do there."""

import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
import yaml
from safetensors.torch import load_file, save_file

import llp_lightning as llp
from llp_lightning.cli.entry import _COMMANDS
from llp_lightning.models.encoders.cache import DiskCache, key_of
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.store import VectorStore
from llp_lightning.models.teachers.entailment import entailment_log_odds
from tests import hub_mock, samples

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TEXTS = ["a great film", "the plot is very dull and flat"]


def test_every_command_runs_on_a_model_from_a_gpu(gpu, lightning, reviews, encoder, monkeypatch):
    pytest.importorskip("model2vec")
    # A run of a study is otherwise a process of its own, which a simulated GPU does not reach.
    monkeypatch.setattr(
        "llp_lightning.cli.studies.trials._Worker.run", lambda worker, trial: worker._fit(trial.flags, trial.folder)
    )
    data = ["--texts=texts.csv", "--proportions=shares.csv"]
    fit = [*data, f"--encoder={encoder}", "--precision=bf16-mixed"]
    samples.write_csv("sheet.csv", [{"text": row["text"], "your_label": row["label"]} for row in reviews[:40]])
    Path("grid.yaml").write_text(
        "axes: {folds: {flag: select.folds, values: [3]}}\nseeds: [0]\nmetric: held_out_share_error"
    )
    sweep = {"command": ["lightning", "fit", "${args}"], "method": "grid", "parameters": {"select.folds": {"value": 3}}}
    Path("sweep.yaml").write_text(
        yaml.safe_dump(sweep | {"metric": {"name": "held_out_share_error", "goal": "minimize"}})
    )
    commands = {
        "fit": [*fit, "--out=model"],
        "label": ["model", "texts.csv", "--out=labels.csv", "--unlike", "--proportions=shares.csv"],
        "shares": ["model", "texts.csv", "--group-column=film", "--out=by_film.csv"],
        "audit": ["model", "sheet.csv", "--json"],
        "validate": [*data, "--ckpt_path=model"],
        "test": ["--data.source=labelled.csv", "--ckpt_path=model"],
        "predict": ["--texts=texts.csv", "--ckpt_path=model", "--out=predicted.csv"],
        "distil": [encoder, "--out=static"],
        "grid": ["grid.yaml", *fit],
        "sweep": ["sweep.yaml", *fit],
        "export": ["model", "--out=served"],
        "check": data,
    }
    assert set(commands) == set(_COMMANDS)
    results = {}
    for name, arguments in commands.items():
        gpu.clear()
        shutil.rmtree("cache", ignore_errors=True)
        results[name] = lightning(name, *arguments)
        assert {kind for kind, _ in gpu} == {"export": {"cpu"}, "check": set()}.get(name, {"cuda"}), name
    truth = np.array([row["label"] for row in reviews])
    for table in ("labels.csv", "predicted.csv"):
        assert np.mean([row["predicted_label"] for row in samples.read_csv(table)] == truth) > 0.95
    assert min(results["audit"].json["accuracy"]["value"], results["test"].json["test_accuracy"]) > 0.9
    assert results["validate"].json["val_share_error"] < 0.1
    assert samples.accuracy(llp.fit("texts.csv", "shares.csv", encoder="static"), reviews) > 0.9


def test_int8_is_fitted_on_the_cpu_and_labels_on_a_gpu_if_asked(gpu, fit, lightning, reviews):
    fit("--precision=int8", "--out=model")
    assert {kind for kind, _ in gpu} == {"cpu"} and Path("model/encoder.onnx").exists()
    Path("lake").mkdir()
    shutil.copy("texts.csv", "lake")
    lightning("label", "model", "lake", "--device=cuda", "--out=out")
    labels = [row["predicted_label"] for row in samples.read_csv("out/texts.csv")]
    assert "cuda" in {kind for kind, _ in gpu} and np.mean(np.array(labels) == [row["label"] for row in reviews]) > 0.95


@pytest.mark.parametrize("kind", samples.ARCHITECTURES)
def test_a_gpu_gives_the_vectors_of_a_cpu(gpu, encoders, kind):
    texts, encoder = [row["text"] for row in samples.reviews()], TextEncoder(encoders[kind]).eval()
    expected = encoder(texts)
    torch.testing.assert_close(encoder.cuda()(texts).cpu(), expected, atol=1e-3, rtol=1e-3)


def test_neither_an_encoder_nor_a_teacher_asks_for_kernels(gpu, encoder, nli, monkeypatch):
    kernelized = []
    monkeypatch.setattr("transformers.modeling_utils.kernelize", lambda model, **_: kernelized.append(model))
    with torch.device("cuda"):
        TextEncoder(encoder).cuda().train().eval()
    assert np.isfinite(entailment_log_odds(nli, [("great", "funny")], torch.device("cuda"))).all()
    assert kernelized == []


def test_weights_in_a_pickle_start_no_thread_that_calls_the_hub(encoders, monkeypatch):
    shutil.copytree(encoders["longformer"], "old")
    torch.save(load_file("old/model.safetensors"), "old/pytorch_model.bin")
    Path("old/model.safetensors").unlink()
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    asked = threading.Event()
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", lambda *_, **__: asked.set())
    with hub_mock.serving(monkeypatch, {"team/old": "old"}):
        vectors = [TextEncoder(name).encode(TEXTS, "32-true") for name in ("team/old", encoders["longformer"])]
    assert torch.equal(*vectors) and not asked.wait(0.2)


def with_large_activations(folder, weight):
    weights = load_file(path := f"{folder}/model.safetensors")
    save_file({name: 1e6 * value if weight in name else value for name, value in weights.items()}, path)
    return str(folder)


@pytest.mark.parametrize("finetune", [False, True])
def test_t5_learns_where_float16_is_asked_for(gpu, reviews, encoder, finetune):
    torch.manual_seed(0)
    sizes = {"vocab_size": 22, "d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    transformers.T5EncoderModel(transformers.T5Config(**sizes)).save_pretrained("t5")
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained("t5")
    t5 = with_large_activations("t5", "DenseReluDense.wo")
    exact, half = (TextEncoder(t5).cuda().encode(TEXTS, precision) for precision in ("32-true", "16-mixed"))
    torch.testing.assert_close(half, exact)
    settings = {"model.lr": 0.02, "trainer.max_epochs": 4}
    model = llp.fit(
        "texts.csv",
        "shares.csv",
        encoder=t5,
        finetune=finetune,
        recipe="single",
        precision="16-mixed",
        settings=settings,
    )
    assert samples.accuracy(model, samples.reviews(seed=1)) > 0.8


def test_vectors_that_overflow_are_refused_and_never_cached(gpu, fit, encoder):
    loud = with_large_activations(shutil.copytree(encoder, "loud"), "0.output.dense.weight")
    assert "Pass --precision 32-true" in fit(f"--encoder={loud}", "--precision=16-mixed", code=2).err
    store = VectorStore(TextEncoder(loud), "16-mixed")
    keys = [key_of(row["text"]) for row in samples.reviews()]
    assert list(DiskCache(f"{store.fingerprint}-16-mixed").read(keys)) == []


def test_a_teacher_that_overflows_answers_in_float32(gpu, nli, monkeypatch):
    def answer_in(precision):
        monkeypatch.setattr("llp_lightning.models.teachers.entailment.best_precision", lambda _: precision)
        loud = with_large_activations(shutil.copytree(nli, precision), "0.output.dense.weight")
        return entailment_log_odds(loud, [("great", "funny")], torch.device("cuda"))

    assert answer_in("16-mixed") == pytest.approx(answer_in("32-true"))


def test_a_nan_that_an_earlier_release_cached_is_computed_again(encoder):
    store = VectorStore(TextEncoder(encoder), "32-true")
    DiskCache(f"{store.fingerprint}-32-true").write([(key_of(TEXTS[0]), np.full(32, np.nan, np.float32).tobytes())])
    torch.testing.assert_close(store(TEXTS), TextEncoder(encoder).encode(TEXTS, "32-true"))


def test_a_student_is_taught_on_the_gpu(gpu, model):
    gpu.clear()
    student = model.distil("texts.csv", layers=1)
    assert ("cuda", torch.bfloat16) in gpu and student.encoder.device.type == "cuda"
    student.save("fast")
    assert samples.accuracy(llp.TextClassifier.load("fast", "cpu"), samples.reviews(seed=1)) > 0.95
