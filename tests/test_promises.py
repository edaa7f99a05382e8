"""The benchmark's promises, on made-up vectors. Each text is one word, whose vector a static encoder holds."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from model2vec import StaticModel
from tokenizers import Tokenizer, models, pre_tokenizers

from experiments.benchmark.promises import PROMISES, measure, summary
from experiments.benchmark.promises.checks import TOLERANCES
from experiments.benchmark.promises.corpora import Corpus
from experiments.benchmark.settings import Settings

WIDTH, GROUPS, SIZE = 32, 96, 40
CLASSES = ["negative", "neutral", "positive"]


def made_up(name, generator):
    """Classes lie along the first axes. A group has its own shares and topic, and new texts a topic in common."""
    group = np.arange(GROUPS).repeat(SIZE)
    shares = generator.dirichlet([2, 2, 2], GROUPS)[group]
    if name == "tags":
        counts = generator.random(shares.shape) < shares
        labels = ["; ".join(np.array(CLASSES)[row]) or "none" for row in counts]
    else:
        counts = generator.multinomial(1, shares)
        labels = np.array(["1", "3", "5"] if name == "stars" else CLASSES)[counts.argmax(1)]
    vectors = generator.normal(size=(len(group), WIDTH)) + 0.15 * generator.normal(size=(GROUPS, WIDTH))[group]
    vectors[:, :3] += 2.0 * counts
    if name == "new":
        vectors[:, [0, 10, 11]] += [1.5, 3, 3]
    texts = [f"{name}{number}" for number in range(len(group))]
    return pd.DataFrame({"group": group, "text": texts, "label": labels}), vectors


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    generator, folder = np.random.default_rng(0), tmp_path_factory.mktemp("promises")
    parts = {name: made_up(name, generator) for name in ("usual", "new", "tags", "stars")}
    others = {"[UNK]": np.zeros(WIDTH), "Nothing.": generator.normal(size=WIDTH), "N/A": generator.normal(size=WIDTH)}
    others |= {"no": generator.normal(size=WIDTH)} | dict(zip(CLASSES, 3 * np.eye(3, WIDTH), strict=True))
    words = [*others, *(text for table, _ in parts.values() for text in table["text"])]
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    vectors = np.vstack([*others.values(), *(own for _, own in parts.values())]).astype(np.float32)
    StaticModel(vectors, tokenizer).save_pretrained(folder / "encoder")

    def corpora(name, seed):
        table, task = parts[name][0], {"tags": {"multi_label": True}, "stars": {"scale": (1, 5)}}.get(name, {})
        return Corpus(table[table["group"] < 60], table[table["group"] >= 60].reset_index(drop=True), task)

    return Settings(folder, out=Path(folder), encoder=str(folder / "encoder")), corpora


@pytest.mark.real_defaults
@pytest.mark.parametrize(
    ("case", "name", "least_made", "most_made"),
    [
        ("familiar groups", "usual", 0.9, 1),
        ("tags", "tags", 0.9, 1),
        ("ratings", "stars", 0.9, 1),
        ("a rare class", "usual", 0.9, 1),
        ("changed shares", "usual", 0.9, 1),
        ("steady sites", "usual", 0.9, 1),
        ("tiny cells", "usual", 0.9, 1),
        ("a new topic", "usual>new", 0, 0),
        ("partly a new topic", "usual>new", 0.45, 0.9),
        ("a sample of each group", "usual", 0.9, 1),
        ("repeated non-answers", "usual", 0.9, 1),
        ("a shuffled table", "usual", 0, 0),
        ("names", "usual", 0, 0),
        ("100 labels", "usual", 0, 0),
    ],
)
def test_a_promise_that_is_made_holds(world, case, name, least_made, most_made):
    tally = measure(*world, case, name, 0)
    assert least_made <= tally["share: made"] / tally["share: asked"] <= most_made
    assert tally["audited share: made"] >= 0.9 * tally["audited share: asked"]
    for promise in PROMISES:
        made, held = (tally.get(f"{promise}: {kind}", 0) for kind in ("made", "held"))
        if promise in TOLERANCES:
            # These allow for how much too sure a model is of real texts. Of made-up ones, they may be too modest.
            assert -2.5 * TOLERANCES[promise] <= tally.get(f"{promise}: gap", 0) <= TOLERANCES[promise], promise
        else:
            assert held >= 0.85 * made - (made > 1), promise
    if case == "steady sites":
        assert not tally["tables with marks"]


def test_a_cell_weighs_each_fit_alike():
    tallies = pd.DataFrame(
        {"case": "one", "share: asked": [10, 1000], "share: made": [10, 500], "share: held": [6, 450]}
    )
    assert "70 (25)" in str(summary(tallies))
