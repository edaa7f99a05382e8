"""Each class's telling words, and those among them that belong to a few groups rather than to the class."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import ridge_regression

from llp_lightning._utils.arrays import Integers
from llp_lightning.io.keys import key_text
from llp_lightning.reporting.findings import Findings
from llp_lightning.supervision.words import first_words

# Only the most common words are considered, and only those that several texts have.
_VOCABULARY = 5000
_FEWEST_TEXTS = 5
_WORDS_SHOWN = 12
# The ridge penalty of the linear model of words.
_PENALTY = 10.0
# A telling word adds at least this to its class's probability.
_LEAST_EFFECT = 0.03
# A word is the topic of some groups if it is in this share of their texts,
_IN_ITS_GROUPS = 0.25
# if that is this many times its share elsewhere,
_TIMES_ELSEWHERE = 10
# and if those groups have this share of all its uses.
_OF_ITS_USES = 0.5


@dataclass(frozen=True)
class TellingWord:
    """A word that tells a class. If it is only the name or the topic of a ``group``, ``suspect`` says which."""

    word: str
    suspect: Literal["name", "topic"] | None = None
    group: str = ""


def telling_words(findings: Findings, classes: list[int]) -> dict[int, list[TellingWord]]:
    """Return the words that tell each of these classes best.

    A linear model of the words is fitted to imitate the model. A word tells by its weight there, and by being common.
    """
    places = findings.places_to_read
    rows = findings.rows[places]
    counter = CountVectorizer(
        analyzer=first_words, binary=True, min_df=_FEWEST_TEXTS, max_features=_VOCABULARY, dtype=float
    )
    try:
        present = counter.fit_transform([findings.corpus.texts[row] for row in rows]).tocsc()
    except ValueError:
        # No word is common enough.
        return {number: [] for number in classes}
    targets = findings.probabilities[places][:, classes]
    effects = ridge_regression(present, targets - targets.mean(0), _PENALTY, solver="lsqr").reshape(len(classes), -1)
    words = counter.get_feature_names_out()
    weights = effects * np.diff(present.indptr) ** 0.25
    group_of, names = _groups(findings)
    groups = group_of[rows]
    return {
        number: [
            _judge_word(words[w], groups[present[:, [w]].indices], groups, names)
            for w in np.argsort(-class_weights, kind="stable")[:_WORDS_SHOWN]
            if effect[w] >= _LEAST_EFFECT
        ]
        for number, class_weights, effect in zip(classes, weights, effects, strict=True)
    }


def suspects_among(words: dict[int, list[TellingWord]]) -> list[TellingWord]:
    return list({word.word: word for class_words in words.values() for word in class_words if word.suspect}.values())


def _groups(findings: Findings) -> tuple[Integers, list[str]]:
    """Return each text's group, or −1 for none, and the groups' names."""
    corpus = findings.corpus
    bags = corpus.groups.bags if corpus.groups else corpus.train if corpus.group_count else None
    group_of = np.full(len(corpus.texts), -1)
    if bags is None:
        return group_of, []
    group_of[bags.rows] = bags.index
    return group_of, list(map(key_text, corpus.groups.keys)) if corpus.groups else [""] * len(bags)


def _judge_word(word: str, its_groups: Integers, groups: Integers, names: list[str]) -> TellingWord:
    """Judge whether a word belongs to a few groups rather than to its class.

    ``its_groups`` are the groups of the texts that have the word, and ``groups`` those of all the texts.
    """
    uses, sizes = (np.bincount(numbers[numbers >= 0], minlength=len(names)) for numbers in (its_groups, groups))
    bare = word.lstrip("@#")
    named = [bare in (*first_words(name.replace("_", " ")), "".join(name.lower().split())) for name in names]
    suspects: dict[Literal["name", "topic"], tuple[np.ndarray, float, float]] = {
        "name": (np.array(named, bool), _TIMES_ELSEWHERE / 2, _OF_ITS_USES / 2),
        "topic": ((uses >= _FEWEST_TEXTS) & (uses >= _IN_ITS_GROUPS * sizes), _TIMES_ELSEWHERE, _OF_ITS_USES),
    }
    for kind, (is_suspect, times, share) in suspects.items():
        inside = uses[is_suspect].sum()
        outside = uses[~is_suspect].sum()
        stands_out = inside * sizes[~is_suspect].sum() > times * outside * sizes[is_suspect].sum()
        if stands_out and inside >= max(_FEWEST_TEXTS, share * uses.sum()):
            return TellingWord(word, kind, names[int((uses * is_suspect).argmax())])
    return TellingWord(word)
