"""Proportions and keywords together."""

from pathlib import Path

import pytest

from llp_lightning import TextClassifier
from llp_lightning.models.encoders.encoder import TextEncoder
from tests import samples


def accuracy(folder):
    return samples.accuracy(TextClassifier.load(folder), samples.reviews(seed=1))


@pytest.mark.parametrize(
    "keywords", ["FRESH: [great, lovely]\nRotten: [dull, awful]", "rotten: [dull, awful]"], ids=["all", "one"]
)
def test_keywords_rescue_a_table_that_says_nothing(fit, reviews, keywords):
    samples.write_csv(
        "shares.csv", [{"film": row["film"], "fresh": 0.5, "rotten": 0.5} for row in samples.shares(reviews)[:4]]
    )
    Path("k.yaml").write_text(keywords)
    result = fit("--keywords", "k.yaml", "--out", "model")
    assert accuracy("model") > 0.85
    assert "Learnt from 4 groups and the keywords." in result.out and "A fixed rule" in samples.details("model")
    assert len(samples.read_csv("model/pseudo_labels.csv")) == 240


def test_held_out_groups_distrust_swapped_keywords(fit):
    Path("swapped.yaml").write_text("rotten: [great, lovely]\nfresh: [dull, awful]")
    fit("--keywords", "swapped.yaml", "--select.strengths", "[10]", "--out", "swapped")
    assert samples.record("swapped")["metrics"]["keyword_trust"] < 0.05
    assert accuracy("swapped") > 0.95


def test_the_encoder_is_still_fine_tuned_after_the_keywords_borrowed_it(fit, encoder):
    flags = ("--finetune", "--select.strengths", "[300]", "--model.lr", 3e-3)
    Path("k.yaml").write_text("fresh: [film]")
    assert "Kept the fine-tuned encoder" in fit("--keywords", "k.yaml", *flags, "--out", "model").out
    assert TextClassifier.load("model").encoder.fingerprint() != TextEncoder(encoder).fingerprint()
