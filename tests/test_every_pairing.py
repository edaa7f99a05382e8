"""Every kind of evidence with every task, on the real defaults. Each pairing learns, or is refused with its reason."""

import numpy as np
import pytest

import llp_lightning as llp
from llp_lightning.evidence.kinds import KINDS
from tests import samples

pytestmark = pytest.mark.real_defaults

SENTENCES = {"fresh": "the film is very lovely and funny", "rotten": "the film is very boring and flat"}
TASKS = {"one class": {}, "several classes": {"multi_label": True}, "rating": {"scale": (1, 5)}}
LEARNS = None
ONLY_THE_ENDS = "words can tell a scale's ends, but not where a text lies between them"
#: For each evidence, what becomes of one class a text, of several, and of a rating.
TABLE = {
    "proportions": (LEARNS, LEARNS, LEARNS),
    "overall": (LEARNS, LEARNS, "one mean rating, which says nothing of single texts"),
    "labels": (LEARNS, LEARNS, LEARNS),
    "proportions + labels": (LEARNS, LEARNS, LEARNS),
    "classes": (LEARNS, LEARNS, ONLY_THE_ENDS),
    "descriptions": (LEARNS, LEARNS, ONLY_THE_ENDS),
    "keywords": (LEARNS, LEARNS, ONLY_THE_ENDS),
    "patterns": (LEARNS, LEARNS, ONLY_THE_ENDS),
    "votes": (LEARNS, LEARNS, ONLY_THE_ENDS),
    "keywords + patterns + votes + teacher": (LEARNS, LEARNS, ONLY_THE_ENDS),
    "overall + votes": (LEARNS, LEARNS, "a rating has no classes to match"),
    "labels + patterns": (LEARNS, LEARNS, "a rating has no classes to match"),
    "proportions + votes + labels": (LEARNS, LEARNS, "a rating has no classes to match"),
    "classes + teacher": (LEARNS, LEARNS, ONLY_THE_ENDS),
    "descriptions + keywords": (LEARNS, LEARNS, ONLY_THE_ENDS),
    "labels + keywords": (LEARNS, LEARNS, "a rating has no classes to match"),
    "proportions + teacher": (LEARNS, LEARNS, "a rating has no classes to describe"),
    "labels + classes": (LEARNS, LEARNS, "a rating has no classes to describe"),
    "proportions + descriptions": (LEARNS, LEARNS, "a rating has no classes to describe"),
    "proportions + keywords": (LEARNS, LEARNS, "a rating has no classes to match"),
    "proportions + other": (LEARNS, "then simply gets none", "every text has a rating"),
}


def rows_for(task, seed=0):
    rows = samples.tagged(seed=seed) if task == "several classes" else samples.reviews(seed=seed)
    stars = {"fresh": 5, "rotten": 1}
    return [row | {"answer": stars[row["label"]] if task == "rating" else row["label"]} for row in rows]


def evidence_for(task, rows):
    shares = {name: round(np.mean([name in row["label"] for row in rows]), 2) for name in samples.WORDS}
    is_rating = task == "rating"
    return {
        "proportions": {"proportions": samples.mean_stars(rows) if is_rating else samples.tag_counts(rows)},
        "overall": {"proportions": [{"stars": 3.1}] if is_rating else shares},
        "labels": {"labels": [{"text": row["text"], "label": row["answer"] or "none"} for row in rows[::6]]},
        "classes": {"classes": list(samples.WORDS)},
        "descriptions": {"descriptions": SENTENCES},
        "keywords": {"keywords": {name: words[:2] for name, words in samples.WORDS.items()}},
        "patterns": {"patterns": {"fresh": ["gr.at", "lov+e"], "rotten": [r"\bdul", "awful$|awful "]}},
        "votes": {"votes": ["rule"]},
        "teacher": {"teacher": samples.teacher},
        "other": {"other": "neither"},
    }


def share_right(model, rows, task):
    if task != "rating":
        return samples.accuracy(model, rows)
    ratings = model.label([row["text"] for row in rows])["predicted_rating"]
    return np.mean(np.abs(ratings - [row["answer"] for row in rows]) < 1)


def test_the_table_has_every_kind():
    assert {kind.option.name for kind in KINDS} <= {name for cell in TABLE for name in cell.split(" + ")}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("evidence", TABLE)
def test_a_pairing_learns_or_is_refused(naming_encoder, evidence, task):
    rows = rows_for(task)
    known = {name: value for kind in evidence.split(" + ") for name, value in evidence_for(task, rows)[kind].items()}
    texts = [{"film": row["film"], "text": row["text"], "rule": row["label"] * (n % 2)} for n, row in enumerate(rows)]
    if reason := dict(zip(TASKS, TABLE[evidence], strict=True))[task]:
        with pytest.raises(llp.InputError, match=reason):
            llp.fit(texts, encoder=naming_encoder, **known, **TASKS[task])
    else:
        model = llp.fit(texts, encoder=naming_encoder, **known, **TASKS[task])
        # Always giving the commonest answer is right about half of the time.
        assert share_right(model, rows_for(task, seed=1), task) > 0.8
