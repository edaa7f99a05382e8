from pathlib import Path

import numpy as np
import pytest
import yaml
from sklearn.neighbors import NearestNeighbors

import llp_lightning as llp
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.text_model import new_store
from llp_lightning.training.self_training.steps import Steps
from tests import samples

UNSEEN = samples.reviews(seed=1)
QUICK = ("--self_train.rounds", 2, "--model.lr", 0.02)


@pytest.fixture
def fit(lightning, reviews, encoder):
    def run(*arguments, source=("--texts", "texts.csv"), code=0):
        return lightning(
            "fit", *source, "--keywords", samples.write_keywords(), "--encoder", encoder, *arguments, code=code
        )

    return run


def simulated(path="labelled.csv"):
    return ("--data.source", path, "--data.test_split", "train")


@pytest.mark.real_defaults
def test_keywords_alone_give_a_model_a_line_a_round_and_each_texts_fate(fit, reviews):
    fit("--out", "model", "--self_train.rounds", 2)
    assert samples.accuracy(llp.TextClassifier.load("model"), UNSEEN) > 0.95
    assert [
        line[:12] for line in Path("lightning_logs/version_0/fit.log").read_text().splitlines() if ": kept" in line
    ] == ["Round 1 of 2", "Round 2 of 2"]
    assert len(list(Path("lightning_logs").iterdir())) == 1
    fates = samples.read_csv("model/pseudo_labels.csv")
    assert [int(fate["row"]) for fate in fates] == list(range(2, 242))
    for fate, row in zip(fates, reviews, strict=True):
        words = row["text"].split()
        fresh, rotten = (sum(map(words.count, own)) for own in (["great", "lovely"], ["dull", "awful", "plot"]))
        assert fate["pseudo_label"] == ("fresh" if fresh > rotten else "rotten" if rotten > fresh else "")
        assert fate["fate"] in (("kept", "rejected") if fresh != rotten else ("tie",) if fresh else ("no match",))
        assert set(filter(None, fate["keywords"].split("; "))) == set(words) & {
            "great",
            "lovely",
            "dull",
            "awful",
            "plot",
        }
        assert fate["learning_order"] in ("0.75", "0.5", "0.25", "0") or fate["fate"] != "kept"
    wrong = [
        fate["fate"] for fate, row in zip(fates, reviews, strict=True) if fate["pseudo_label"] not in ("", row["label"])
    ]
    assert wrong.count("rejected") > 0.8 * len(wrong) > 4


def test_python_the_command_line_and_the_saved_config_give_one_model(fit, lightning, encoder):
    fit("--out", "command")
    llp.fit("texts.csv", keywords=yaml.safe_load(Path("keywords.yaml").read_text()), encoder=encoder).save("python")
    lightning("fit", "--config", "command/config.yaml", "--out", "config")
    assert samples.same_weights("command", "python")
    assert samples.same_weights("command", "config")


def test_the_papers_recipe_on_a_fine_tuned_bert_under_bf16(fit, encoder):
    paper = samples.REPOSITORY / "experiments/lops/encoders/bert.yaml"
    small = ("--model.max_length", 32, "--model.lr", 3e-3, "--self_train.rounds", 2)
    fit("--config", paper, *small, "--trainer.precision", "bf16-mixed", "--out", "model", source=simulated())
    metrics = samples.record("model")["metrics"]
    assert metrics["test_accuracy"] > 0.9
    assert metrics["noise_after"] < metrics["noise_before"]
    assert llp.TextClassifier.load("model").encoder.fingerprint() != TextEncoder(encoder, "cls", 32).fingerprint()


@pytest.mark.parametrize(
    "selector", ["Standard", "Random", "Probability", "Entropy", "MCDropout", "Stability", "O2UNet", "OptimalFilter"]
)
def test_every_selector_runs_frozen(fit, selector):
    fit(
        "--self_train.selector",
        selector,
        "--self_train.rounds",
        1,
        "--model.lr",
        0.02,
        "--out",
        "model",
        source=simulated(),
    )
    metrics = samples.record("model")["metrics"]
    assert metrics["test_accuracy"] > 0.8
    assert (metrics["kept_first"] == metrics["matched"]) == (selector == "Standard")
    assert metrics["noise_after"] == 0 or selector != "OptimalFilter"


def test_true_labels_change_no_weight(fit, reviews):
    samples.write_csv(
        "other.csv", [row | {"label": other["label"]} for row, other in zip(reviews, UNSEEN, strict=True)]
    )
    fit(*QUICK, "--out", "true", source=simulated())
    fit(*QUICK, "--out", "other", source=simulated("other.csv"))
    assert samples.same_weights("true", "other")


def test_the_same_command_resumes_after_the_last_finished_round(fit, monkeypatch):
    flags = ("--self_train.rounds", 3, "--finetune", "--model.lr", 1e-3, "--trainer.max_epochs", 1)
    fit(*flags, "--out", "whole")
    train = Steps.train

    def interrupted(self, labels, title):
        if title.startswith("Round 3"):
            raise KeyboardInterrupt
        return train(self, labels, title)

    with monkeypatch.context() as patch:
        patch.setattr(Steps, "train", interrupted)
        fit(*flags, "--out", "resumed", code=130)
    result = fit(*flags, "--out", "resumed")
    assert "Resuming after round 2" in result.err
    assert "Round 1" not in max(Path("lightning_logs").glob("*/fit.log")).read_text()
    assert samples.same_weights("whole", "resumed")
    assert samples.read_csv("whole/pseudo_labels.csv") == samples.read_csv("resumed/pseudo_labels.csv")
    assert not list(Path("cache").glob("rounds*"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--self_train.selector", "OptimalFilter"), "only simulated data"),
        (("--self_train.selector.tau", 2), "tau must be"),
        (("--select.folds", 5), "belongs to 'select'"),
        (("--ckpt_path", "x.ckpt"), "resumes by itself"),
        (("--recipe", "select"), "needs --proportions"),
        (("--recipe", "self_train", "--proportions", "shares.csv"), "cannot use proportions"),
        (("--model.loss", "TVLoss", "--proportions", "shares.csv"), "cannot use keywords beside"),
        (("--group-column", "film"), "--group-column says how to read --proportions"),
    ],
)
def test_a_mistake_exits_with_2(fit, flags, message):
    assert message in fit(*flags, code=2).err


def test_a_class_that_fine_tunes_by_default_gets_the_rate_for_that(fit):
    config = yaml.safe_load(fit("--recipe=self_train", "--model", "DistilBertModule", "--print_config").out)
    assert (config["model"]["init_args"]["lr"], config["self_train"]["neighbours"]) == (2e-5, 0)


def test_check_previews_the_keywords(lightning):
    samples.write_csv("t.csv", [{"text": text} for text in ("great plot", "so great", "dull, dull, great", "hm")])
    command = ("check", "--texts", "t.csv", "--keywords", samples.write_keywords())
    found = lightning(*command, "--json").json
    assert found["classes"] == ["fresh", "rotten"]
    preview = found["keywords"]
    assert (preview["labelled_texts"], preview["conflicting_texts"], preview["tied_texts"]) == (2, 2, 1)
    assert preview["dead_keywords"] == ["lovely", "awful"]
    assert preview["by_class"]["fresh"]["keywords"] == {"great": 3, "lovely": 0}
    assert "row 3 (great): so great" in lightning(*command).out


def test_held_out_texts_score_a_run_without_their_keywords(fit, reviews):
    said = fit("--data.validation_fraction", 0.25, "--out", "model", *QUICK).out
    fates, model = samples.read_csv("model/pseudo_labels.csv"), llp.TextClassifier.load("model")
    held = [row["text"].split() for row, fate in zip(reviews, fates, strict=True) if fate["fate"] == "held out"]
    assert len(held) == round((len(held) + model.record["metrics"]["matched"]) / 4)
    assert f"On {len(held)} held-out texts" in said
    fresh, rotten, agreements = {"great", "lovely"}, {"dull", "awful", "plot"}, {"fresh": [], "rotten": []}
    for words in held:
        label = "fresh" if sum(w in fresh for w in words) > sum(w in rotten for w in words) else "rotten"
        agreements[label].append(model.predict([" ".join(w for w in words if w not in fresh | rotten)]) == [label])
    expected = sum(sum(own) / len(own) for own in agreements.values()) / 2
    assert 0.5 < model.record["metrics"]["val_keyword_agreement"] == pytest.approx(expected)


def test_the_score_also_asks_that_neighbours_get_the_same_class(reviews, encoder):
    crossed = {"fresh": ["great", "dull"], "rotten": ["lovely", "awful"]}
    settings = {"data.validation_fraction": 0.25, "self_train.label_model": False}
    model = llp.fit("texts.csv", keywords=crossed, encoder=encoder, settings=settings)
    # In 240 texts of two classes, a text has six neighbours.
    texts = [row["text"] for row in reviews]
    vectors = new_store(model.model)(texts).numpy()
    near = NearestNeighbors(n_neighbors=6, metric="cosine").fit(vectors - vectors.mean(0)).kneighbors()[1]
    own = np.array(model.predict(texts)) == "fresh"
    chance = own.mean() * own[near].mean() + (1 - own.mean()) * (1 - own[near].mean())
    kappa = ((own[near] == own[:, None]).mean() - chance) / (1 - chance)
    metrics = model.record["metrics"]
    assert 0.1 < kappa < 0.9
    assert metrics["val_keyword_score"] / metrics["val_keyword_agreement"] == pytest.approx(kappa, abs=0.01)


@pytest.mark.parametrize(
    ("flags", "message"),
    [((0.001,), "too few texts to hold out"), ((0.2, "--teacher", "some/model"), "keywords alone")],
)
def test_texts_that_cannot_be_held_out_are_refused(fit, flags, message):
    assert message in fit("--data.validation_fraction", *flags, code=2).err


def test_the_copies_of_a_held_out_text_are_not_learnt_from(reviews, encoder):
    settings = {"data.validation_fraction": 0.2}
    model = llp.fit([row["text"] for row in reviews] * 2, keywords=samples.WORDS, encoder=encoder, settings=settings)
    model.save("model")
    held_out = [fate for fate in samples.read_csv("model/pseudo_labels.csv") if fate["fate"] == "held out"]
    assert len(held_out) > 90 and {fate["last_fate"] for fate in held_out} == {"not labelled"}


def test_names_that_the_encoder_cannot_tell_apart_are_refused(reviews, encoder):
    with pytest.raises(llp.InputError, match="tie on every text"):
        llp.fit("texts.csv", classes=["c1", "c2"], teacher="none", encoder=encoder)
