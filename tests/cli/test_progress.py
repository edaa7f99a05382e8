"""Long work shows how far it has come."""

import re

import pytest
from tqdm import tqdm

from llp_lightning._utils import messages
from tests import samples

ONE_STEP = ("--recipe=single", "--finetune", "--trainer.max_steps=1")


@pytest.fixture(autouse=True)
def _bars_show_at_once(monkeypatch):
    monkeypatch.setattr(messages, "tqdm", lambda **options: tqdm(**options | {"delay": 0}))


def last_count(title, err):
    return tuple(map(int, re.findall(rf"{title}: .*?\| (\d+)/(\d+) \[", err)[-1]))


@pytest.mark.parametrize(("pairs", "apart"), [(False, False), (True, False), (True, True)])
def test_the_pass_after_fine_tuning_counts_every_text_that_it_reads(fit, reviews, pairs, apart):
    if pairs:
        rows = samples.read_csv("texts.csv")
        samples.write_csv("texts.csv", [row | {"text_pair": "the film"} for row in rows])
    flags = ("--data.validation_fraction=0", f"--model.pairs_apart={apart}")
    texts = len(reviews) * (2 if apart else 1)
    assert last_count("Checking the model", fit(*ONE_STEP, *flags).err) == (texts, texts)


def test_that_pass_counts_the_held_out_texts_too(fit, reviews):
    err = fit(*ONE_STEP, "--data.validation_fraction=0.2").err
    # Six of the 30 groups of eight are read again.
    assert last_count("Checking the model", err) == (len(reviews) + 48,) * 2
