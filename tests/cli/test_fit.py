"""`lightning fit` and what reads its results, through the real command line."""

import json
import math
import random
from itertools import groupby
from pathlib import Path

import pytest
import yaml
from sklearn.metrics import precision_recall_fscore_support

from llp_lightning import TextClassifier
from tests import samples

UNSEEN = samples.reviews(seed=1)
SHORT = ("--trainer.max_epochs", 2, "--data.batch_size", 4)


@pytest.mark.real_defaults
def test_the_default_recipe_learns_single_texts_from_shares(fit):
    result = fit("--out", "model")
    assert samples.accuracy(TextClassifier.load("model"), UNSEEN) > 0.95
    metrics = samples.record("model")["metrics"]
    assert metrics["held_out_share_error"] < metrics["constant_share_error"] / 3
    assert result.out.splitlines()[-1].startswith("On 30 held-out groups, the predicted shares are off by")
    assert "fractions of 'fresh', 'rotten' for 30 groups" in result.err
    assert len(list(Path("lightning_logs").iterdir())) == 1


@pytest.mark.parametrize(
    ("module", "kind"),
    [
        ("BertModule", "bert"),
        ("RobertaModule", "roberta"),
        ("DistilBertModule", "distilbert"),
        ("LongformerModule", "longformer"),
    ],
)
def test_each_architecture_trains_saves_loads_and_predicts(lightning, reviews, encoders, module, kind):
    model = {"encoder": encoders[kind], "max_length": 32, "lr": 3e-3, "lambda_": 0.01, "loss": "TVLoss"}
    config = {
        "model": {"class_path": module, "init_args": model},
        "data": {"class_path": "SimulatedDataModule", "init_args": {"source": "labelled.csv", "group_column": "film"}},
        "trainer": {"max_epochs": 6},
        "out": "model",
    }
    Path("run.yaml").write_text(yaml.safe_dump(config))
    lightning("fit", "--config", "run.yaml")
    lightning("label", "model", "labelled.csv", "--out", "out.csv")
    rows = samples.read_csv("out.csv")
    assert sum(row["predicted_label"] == row["label"] for row in rows) > 0.85 * len(rows)
    (checkpoint,) = Path("lightning_logs").rglob("*.ckpt")
    for source in (checkpoint, "model"):
        lightning("predict", "--config", "run.yaml", "--ckpt_path", source, "--out", "test.csv", "--overwrite")
        predicted = [float(row["p_fresh"]) for row in samples.read_csv("test.csv")]
        assert predicted == pytest.approx([float(row["p_fresh"]) for row in rows[-48:]], abs=0.02)


@pytest.mark.parametrize(
    "mode", [("--model.lr", 0.01), ("--finetune", "--model.lr", 1e-3)], ids=["frozen", "fine-tuned"]
)
def test_training_under_bf16_mixed(fit, mode):
    flags = ("--model.loss", "TVLoss", "--model.lambda_", 0.01, "--trainer.max_epochs", 4, *mode)
    fit(*flags, "--trainer.precision", "bf16-mixed", "--out", "half")
    fit(*flags, "--trainer.precision", "32-true", "--out", "full")
    assert samples.accuracy(TextClassifier.load("half"), UNSEEN) > 0.9
    assert not samples.same_weights("half", "full")


RECIPES = {
    "select": ("--recipe", "select"),
    "select, fine-tuned": ("--recipe", "select", "--finetune", *SHORT),
    "single": ("--model.loss", "TVLoss", "--model.lambda_", 0.1, *SHORT),
    "single, fine-tuned": ("--model.loss", "DLLPLoss", "--finetune", *SHORT),
}


def fit_simulated(lightning, encoder, rows, out, *flags):
    samples.write_csv("source.csv", rows)
    lightning(
        "fit", "--data.source", "source.csv", "--data.group_column", "film", "--encoder", encoder, "--out", out, *flags
    )


def with_labels_shuffled_within_films(rows):
    shuffled = []
    for _, film in groupby(rows, lambda row: row["film"]):
        film = list(film)
        labels = random.Random(0).sample([row["label"] for row in film], len(film))
        shuffled += [row | {"label": label} for row, label in zip(film, labels, strict=True)]
    return shuffled


@pytest.mark.parametrize("recipe", RECIPES)
def test_true_labels_change_no_weight_while_the_counts_stay(lightning, encoder, reviews, recipe):
    fit_simulated(lightning, encoder, reviews, "true", *RECIPES[recipe])
    fit_simulated(lightning, encoder, with_labels_shuffled_within_films(reviews), "shuffled", *RECIPES[recipe])
    assert samples.same_weights("true", "shuffled")
    assert samples.record("true")["metrics"]["test_f1"] != samples.record("shuffled")["metrics"]["test_f1"]


def test_only_the_oracle_sees_true_labels(lightning, encoder, reviews, fit):
    oracle = ("--model.loss", "OracleLoss", *SHORT)
    fit_simulated(lightning, encoder, reviews, "true", *oracle)
    fit_simulated(lightning, encoder, with_labels_shuffled_within_films(reviews), "shuffled", *oracle)
    assert not samples.same_weights("true", "shuffled")
    assert "only simulated data" in fit(*oracle, code=2).err


@pytest.mark.parametrize("recipe", RECIPES)
def test_one_seed_gives_one_result(fit, recipe):
    for out, seed in (("first", 3), ("again", 3), ("other", 4)):
        fit(*RECIPES[recipe], "--seed_everything", seed, "--out", out)
    assert samples.same_weights("first", "again")
    assert not samples.same_weights("first", "other")


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_saved_config_repeats_the_run(fit, lightning, recipe):
    fit(*RECIPES[recipe], "--out", "first")
    lightning("fit", "--config", "first/config.yaml", "--out", "again")
    assert samples.same_weights("first", "again")


@pytest.mark.parametrize("mode", [(), ("--finetune",)], ids=["frozen", "fine-tuned"])
def test_alpha_and_lambda_each_change_the_weights(fit, mode):
    for out, alpha, weight in (("base", 1, 0.1), ("alpha", 3, 0.1), ("lambda", 1, 1)):
        fit(
            "--model.loss",
            "TVLoss",
            "--model.loss.alpha",
            alpha,
            "--model.lambda_",
            weight,
            *SHORT,
            *mode,
            "--out",
            out,
        )
    assert not samples.same_weights("base", "alpha")
    assert not samples.same_weights("base", "lambda")


def test_test_gives_the_weighted_scores_of_scikit_learn(model, lightning):
    rows = [row | {"label": "fresh"} if n % 3 == 0 else row for n, row in enumerate(UNSEEN)]
    scores = lightning(
        "test", "--ckpt_path", "model", "--texts", samples.write_csv("test.csv", rows), "--precision=32-true"
    ).json
    predicted = TextClassifier.load("model", precision="32-true").predict([row["text"] for row in rows])
    expected = precision_recall_fscore_support([row["label"] for row in rows], predicted, average="weighted")[:3]
    assert [scores[f"test_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(expected)


def test_validate_gives_the_share_error_without_labels(model, lightning, reviews):
    # A model from a GPU has no precision of its own, and would run in another one in each of these.
    flags = ("--texts=texts.csv", "--proportions=shares.csv", "--precision=32-true")
    scores = lightning("validate", "--ckpt_path", "model", *flags).json
    fresh = (
        TextClassifier.load("model", precision="32-true")
        .predict_proba([row["text"] for row in reviews])[:, 0]
        .reshape(30, 8)
        .mean(1)
    )
    gaps = fresh - [row["fresh"] for row in samples.shares(reviews)]
    assert scores["val_share_error"] == pytest.approx(abs(gaps).mean(), abs=2e-3)
    assert scores["val_bag_brier"] == pytest.approx(2 * 8 * (gaps**2).mean(), rel=0.1)


def test_flags_override_a_checkpoint(fit, lightning):
    fit("--model.loss", "TVLoss", "--model.loss.alpha", 1, *SHORT)
    (checkpoint,) = Path("lightning_logs").rglob("*.ckpt")
    command = ("validate", "--ckpt_path", checkpoint, "--texts", "texts.csv", "--proportions", "shares.csv")
    stored, overridden = lightning(*command).json, lightning(*command, "--model.loss.alpha", 2).json
    assert stored["val_loss"] == pytest.approx(2 * overridden["val_loss"])
    assert "other vectors" in lightning(*command, "--model.pooling", "cls", code=2).err


def test_a_loss_of_ones_own_comes_by_class_path(fit):
    Path("my_losses.py").write_text(
        "from llp_lightning.losses import BagLoss\n"
        "class Constant(BagLoss):\n"
        "    def __init__(self, value: float = 1.0):\n"
        "        super().__init__()\n"
        "        self.value = value\n"
        "    def forward(self, bags):\n"
        "        return bags.predicted_shares.sum(-1) * self.value\n"
    )
    fit("--model.loss", "my_losses.Constant", "--model.loss.value", math.pi, *SHORT, "--out", "model")
    assert samples.record("model")["metrics"]["train_loss"] == pytest.approx(math.pi)


def test_print_config_shows_the_shortcuts_and_flags_override_them(fit, encoder):
    config = yaml.safe_load(fit("--finetune", "--model.lr", 0.5, "--classes", "yes", "007", "--print_config").out)
    model, data = config["model"]["init_args"], config["data"]["init_args"]
    assert (config["recipe"], model["encoder"], model["finetune"], model["lr"]) == ("select", encoder, True, 0.5)
    assert (data["proportions"], data["classes"]) == ("shares.csv", ["yes", "007"])
    assert yaml.safe_load(fit("--model.loss=TVLoss", "--print_config").out)["recipe"] == "single"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--recipe=select", "--trainer.max_epochs", 3), "--trainer.max_epochs has no effect in the recipe 'select'"),
        (("--select.folds=5", "--model.lambda_", 0.1), "--recipe single"),
        (("--model.loss", "TVLoss", "--select.folds", 5), "belongs to 'select'"),
        (("--model.activation_checkpointing", "true"), "needs --finetune"),
        (("--model.loss", "TVLoss", "--model.loss.alpha", -1), "alpha must be a number above 0"),
        (("--model.loss", "NoSuchLoss"), "NoSuchLoss"),
        (("--model.nonsense", 1), "no setting 'nonsense' in model"),
        (("--nonsense=1",), "no setting 'nonsense'"),
        (("--trainer.max_epocs=1",), "Is it --trainer.max_epochs?"),
        (("--trainer.max_epoch=1",), "Is it --trainer.max_epochs?"),
        (("--recipe", "other"), "no recipe 'other'"),
        (("--trainer.precision", "bf16-true"), "not supported"),
        (("--config", "missing.yaml"), "missing.yaml does not exist"),
        (("--texts", "missing.csv"), "missing.csv does not exist"),
        (("--encoder", "./missing"), "does not exist"),
        (("--out", "texts.csv"), "not a model folder"),
    ],
)
def test_a_mistake_exits_with_2_and_one_message(fit, flags, message):
    result = fit(*flags, code=2)
    assert message in result.err
    assert result.out == ""
    assert len(result.err.splitlines()) < 20


def test_a_model_is_replaced_only_with_overwrite_and_other_files_stay(fit):
    fit("--out", "model")
    Path("model/notes.txt").write_text("mine")
    before = json.loads(Path("model/model.json").read_text())
    assert "--overwrite" in fit("--out", "model", code=2).err
    fit("--out", "model", "--overwrite", "--select.strengths", "[5]")
    assert json.loads(Path("model/model.json").read_text()) != before
    assert Path("model/notes.txt").read_text() == "mine"


def test_unknown_test_labels_are_refused_before_any_work(fit):
    samples.write_csv("test.csv", [row | {"label": "pos"} for row in UNSEEN])
    assert "'pos' are not among the classes" in fit("--data.test_texts", "test.csv", code=2).err
    assert not Path("cache").exists()


def test_the_reported_error_is_that_of_the_saved_weights(fit, lightning):
    fit("--model.loss", "DLLPLoss", "--model.lr", 0.01, "--trainer.max_steps", 40, "--out", "model")
    scores = lightning("validate", "--config", "model/config.yaml", "--ckpt_path", "model").json
    assert samples.record("model")["metrics"]["held_out_share_error"] == pytest.approx(
        scores["val_share_error"], rel=0.01
    )


def test_fine_tuning_that_stops_within_an_epoch_is_still_judged(fit):
    flags = ("--select.strengths", "[300]", "--model.lr", 3e-3, "--trainer.max_steps", 20)
    assert "Kept the fine-tuned encoder" in fit("--finetune", *flags).out


def test_a_misspelt_argument_of_a_loss_gets_a_short_message(fit):
    message = fit("--model.loss=TVLoss", "--model.loss.alpah=2", code=2).err
    assert "'alpah'" in message
    assert "Union" not in message and "<class" not in message
