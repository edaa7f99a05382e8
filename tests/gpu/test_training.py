"""Every recipe, a plain Trainer and the papers' configs, in mixed precision on a GPU."""

import json
from pathlib import Path

import pytest
import torch
from lightning import Trainer

import llp_lightning as llp
from llp_lightning import TextClassifier, modules
from llp_lightning.data import ProportionsDataModule
from llp_lightning.losses import TVLoss
from llp_lightning.modules import LLPModule
from tests import samples, subclasses

pytestmark = [pytest.mark.usefixtures("gpu"), pytest.mark.filterwarnings("ignore::UserWarning")]

EXPERIMENTS = samples.REPOSITORY / "experiments"
A100 = f"--config={EXPERIMENTS}/a100.yaml"
IN_BF16 = ("cuda", torch.bfloat16)
SHARES, KEYWORDS = "--proportions=shares.csv", "--keywords=keywords.yaml"
TUNED = "--finetune --model.lr=3e-3 --trainer.max_epochs=2"
RUNS = {
    "select": SHARES,
    "select, fine-tuned": f"{SHARES} {TUNED}",
    "select, fine-tuned on bags": f"{SHARES} {TUNED} --recipe=select --model.loss=TVLoss --model.token_budget=64",
    "select, with keywords and labels": f"{SHARES} {KEYWORDS} --labels=some.csv",
    "select, overall shares": "--proportions=overall.csv",
    "self_train": f"{KEYWORDS} --data.validation_fraction=0.2",
    "self_train, fine-tuned": f"{KEYWORDS} {TUNED} --self_train.rounds=1 --self_train.selector=MCDropout",
    "self_train, from names": "--classes fresh rotten",
    "single": f"{SHARES} --recipe=single --model.lr=0.05 --model.lambda_=0.1 --trainer.max_epochs=2",
    "single, fine-tuned": f"{SHARES} {TUNED} --recipe=single",
    "single, with LoRA": f"{SHARES} {TUNED} --recipe=single --model.lora_rank=2 --model.head_lr=0.05",
}


@pytest.mark.parametrize("run", RUNS)
def test_a_recipe_trains_a_model_that_runs_on_a_cpu(lightning, reviews, naming_encoder, gpu, run):
    if "LoRA" in run:
        pytest.importorskip("peft")
    samples.write_keywords()
    samples.write_csv("some.csv", reviews[::6])
    Path("overall.csv").write_text("fresh,rotten\n50%,50%\n")
    lightning("fit", A100, "--texts=texts.csv", f"--encoder={naming_encoder}", *RUNS[run].split(), "--out=model")
    assert IN_BF16 in gpu and {kind for kind, _ in gpu} == {"cuda"}
    assert samples.accuracy(TextClassifier.load("model", "cpu"), samples.reviews(seed=1)) > 0.9


@pytest.mark.parametrize("task", ["tags", "ratings", "pairs"])
def test_the_other_tasks_learn(encoder, task):
    rows = samples.tagged() if task == "tags" else samples.reviews()
    texts = [
        {"film": row["film"], "text": row["text"]} | ({"text_pair": "a film"} if task == "pairs" else {})
        for row in rows
    ]
    known = {"tags": {"multi_label": True}, "ratings": {"scale": (1, 5)}, "pairs": {}}[task]
    proportions = samples.mean_stars(rows) if task == "ratings" else samples.tag_counts(rows)
    model = llp.fit(texts, proportions, encoder=encoder, precision="bf16-mixed", **known)
    names = {"high": "fresh", "low": "rotten"}
    labels = [names.get(label, label) for label in model.label(texts, explain=True)["predicted_label"]]
    assert model.encoder.device.type == "cuda"
    assert sum(label == row["label"] for label, row in zip(labels, rows, strict=True)) > 0.85 * len(rows)


def plain_trainer(**settings):
    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    return Trainer(**{"accelerator": "gpu", "devices": 1, "max_epochs": 2, **quiet, **settings})


@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("finetune", [False, True])
def test_a_plain_trainer_fits_resumes_and_predicts(reviews, encoder, gpu, finetune, precision):
    def module():
        return LLPModule(encoder=encoder, finetune=finetune, loss=TVLoss(), lr=3e-3 if finetune else 0.05)

    data = ProportionsDataModule("texts.csv", "shares.csv", validation_fraction=0.1)
    first = plain_trainer(precision=precision, gradient_clip_val=1.0)
    first.fit(module(), datamodule=data)
    first.save_checkpoint("last.ckpt")
    resumed, second = module(), plain_trainer(precision=precision, max_epochs=3)
    second.fit(resumed, datamodule=data, ckpt_path="last.ckpt")
    (batch,) = second.predict(resumed, ["a great, lovely film", "dull and awful"])
    assert batch["probabilities"].argmax(1).tolist() == [0, 1]
    assert gpu == {("cuda", torch.bfloat16 if precision == "bf16-mixed" else torch.float16)}
    for loaded in (LLPModule.load_from_checkpoint("last.ckpt").to_classifier(), TextClassifier.load("last.ckpt")):
        assert samples.accuracy(loaded, samples.reviews(seed=1)) > 0.9


@pytest.mark.parametrize("kind", [subclasses.OwnHead, subclasses.OwnLayer, subclasses.OwnLastLayer])
def test_a_subclass_trains_and_is_saved(reviews, encoder, kind):
    module = kind(encoder=encoder, lr=0.02)
    plain_trainer(precision="bf16-mixed").fit(module, datamodule=ProportionsDataModule("texts.csv", "shares.csv"))
    module.to_classifier().save("model")
    assert samples.accuracy(TextClassifier.load("model"), samples.reviews(seed=1)) > 0.9


def test_one_seed_starts_from_the_same_weights_on_either_device(reviews, encoder):
    def start(accelerator):
        torch.manual_seed(0)
        module, data = LLPModule(encoder=encoder), ProportionsDataModule("texts.csv", "shares.csv")
        plain_trainer(accelerator=accelerator, max_epochs=0).fit(module, datamodule=data)
        return module.head.linear.weight

    assert torch.equal(start("gpu"), start("cpu"))


@pytest.fixture
def public_sets(monkeypatch):
    """The reviews, under the names of the papers' data sets."""
    sets = "hyperpartisan imdb rotten_tomatoes medical_question_pairs financial_phrasebank ag_news"
    for name in sets.split():
        Path("data", name).mkdir(parents=True)
        for seed, split in enumerate(("train", "validation", "test")):
            rows = samples.reviews(films=8 if split == "validation" else 16, seed=seed)
            pair = {"text_pair": "the film"} if "pairs" in name else {}
            samples.write_csv(f"data/{name}/{split}.csv", [row | pair for row in rows])
    Path("data/ag_news/seed_words.json").write_text(json.dumps({name: own[:2] for name, own in samples.WORDS.items()}))
    monkeypatch.setenv("LLP_LIGHTNING_DATA", str(Path("data").absolute()))


def cell(*parts):
    return [f"--config={EXPERIMENTS}/{part}.yaml" for part in parts]


def llp_cell(data, encoder, method, *more):
    return encoder, cell(f"llp/data/{data}", f"llp/encoders/{encoder}", f"llp/methods/{method}", *more)


# Between them, they have each data set, encoder, method and kind of bags, and every config that stands alone.
CELLS = [
    llp_cell("hyperpartisan", "longformer", "tv_ssc", "llp/bags/redrawn"),
    llp_cell("imdb", "bert", "dllp", "llp/bags/fixed", "llp/published_head"),
    llp_cell("medical_question_pairs", "roberta", "llpselfclr", "llp/bags/redrawn"),
    llp_cell("financial_phrasebank", "bert", "oracle", "llp/bags/redrawn"),
    llp_cell("rotten_tomatoes", "distilbert", "tv", "llp/bags/redrawn", "llp/published_rates"),
    llp_cell("imdb", "distilbert", "count", "llp/bags/fixed"),
    ("bert", cell("lops/data/ag_news", "lops/corpus/full", "lops/encoders/bert")),
    *(
        (next((kind for kind in ("distilbert", "roberta") if kind in path.stem), "bert"), cell(path.stem))
        for path in sorted(EXPERIMENTS.glob("*.yaml"))
        if path.stem != "a100"
    ),
]


@pytest.mark.parametrize(("kind", "configs"), CELLS, ids=["+".join(Path(c).stem for c in own) for _, own in CELLS])
def test_a_config_of_the_papers_trains_and_is_scored(lightning, public_sets, encoders, gpu, kind, configs):
    small = [f"--encoder={encoders[kind]}", "--model.max_length=32"]
    if "lops" in "".join(configs):
        small += ["--self_train.rounds=1"]
    if not configs[0].endswith("experiments/rotten_tomatoes.yaml"):
        small += ["--trainer.max_epochs=1"]
    lightning("fit", *configs, A100, *small, "--out=model")
    assert IN_BF16 in gpu and {kind for kind, _ in gpu} == {"cuda"}
    scores = lightning("test", *configs, A100, "--ckpt_path=model").json
    assert scores["test_f1"] == pytest.approx(samples.record("model")["metrics"]["test_f1"], abs=0.03)


def test_the_papers_four_modules_are_all_among_those_cells():
    assert {f"{kind}module" for kind, _ in CELLS} == {name.lower() for name in modules.__all__} - {"llpmodule"}
