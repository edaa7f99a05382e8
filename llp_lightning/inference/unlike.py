"""The texts of a table that are unlike those of training, and their themes."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from llp_lightning._utils.arrays import NO_LABEL, Integers
from llp_lightning._utils.errors import option
from llp_lightning._utils.texts import Text
from llp_lightning.inference.statistics.profile import BEYOND_REACH, Profile
from llp_lightning.inference.statistics.topics import Topics, distinct
from llp_lightning.supervision.words import first_words

#: The theme of the unlike texts that have little in common.
SCATTERED = "(scattered)"
# New topics are sought in a random sample of the table.
_SAMPLE = 2000
# A table is far off if this share of it lies beyond the reach, and more than chance gives by so many standard errors.
_MOST_BEYOND = 0.2
_STANDARD_ERRORS = 3.5
# Elsewhere, a text is unlike by itself only from this many times the reach.
_FAR = 1.15
_WORDS_A_THEME = 4
_TEXTS_READ = 20_000


class Novelty:
    """Watches a table's vectors go by, and keeps a sample of them in which to seek what is new."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._generator = np.random.default_rng(0)
        self._sample = np.zeros((0, len(profile.center)), np.float32)
        self._lots = np.zeros(0)

    def add(self, vectors: np.ndarray) -> None:
        lots = np.concatenate([self._lots, self._generator.random(len(vectors))])
        kept = lots.argsort()[:_SAMPLE]
        self._sample, self._lots = np.concatenate([self._sample, vectors])[kept], lots[kept]

    @cached_property
    def _new_topics(self) -> list[tuple[Topics, np.ndarray]]:
        """Each new topic's centre, after the known topics that it was found beside. Ask once all texts are added."""
        sample = distinct(self._profile.directions(self._sample))
        found = []
        for topics in self._profile.topics:
            for center in topics.new_among(sample):
                found.append((topics, center))
                sample = sample[~topics.belong_to(center, sample)]
        return found

    def themes_of(self, vectors: np.ndarray) -> Integers:
        """Return the number of each text's new topic. It is 0 for other unlike texts, and NO_LABEL for the rest."""
        profile = self._profile
        themes = np.full(len(vectors), NO_LABEL)
        directions = profile.directions(vectors)
        for number, (topics, center) in enumerate(self._new_topics, 1):
            themes[(themes == NO_LABEL) & topics.belong_to(center, directions)] = number
        is_far = profile.lie_beyond(vectors) if self._is_far_off() else profile.lie_beyond(vectors, _FAR)
        themes[(themes == NO_LABEL) & is_far] = 0
        return themes

    def _is_far_off(self) -> bool:
        # A new group may well have twice the usual share, and a few texts may have any.
        usual, count = 2 * BEYOND_REACH, max(len(self._sample), 1)
        limit = max(_MOST_BEYOND, usual + _STANDARD_ERRORS * math.sqrt(usual * (1 - usual) / count))
        return bool(self._profile.lie_beyond(self._sample).sum() > limit * count)

    def warnings(self, name: str, is_marked: bool) -> list[str]:
        """Warn if clearly more texts are unlike than chance gives. ``is_marked`` says that the user sees which."""
        themes = self.themes_of(self._sample)
        if not ((themes > 0).any() or self._is_far_off()):
            return []
        advice = "Read some" if is_marked else f"To see them and their themes, label with {option('unlike', True)}"
        return [
            f"{name}: {max(0.01, (themes != NO_LABEL).mean()):.0%} of the texts are unlike those that the model "
            f"was trained on. Its accuracy and its intervals do not hold for them. {advice}. They may need a class "
            "of their own, or another model."
        ]


def theme_names(texts: Sequence[Text], themes: Integers) -> dict[int, str]:
    """Name each theme by the words that are common in its texts, and rare in the table's others."""
    step = math.ceil(len(texts) / _TEXTS_READ)
    anywhere = Counter(word for text in texts[::step] for word in _words(text))
    names = {0: SCATTERED}
    for theme in np.unique(themes[themes > 0]).tolist():
        members = np.flatnonzero(themes == theme)[:_TEXTS_READ]
        uses = Counter(word for place in members for word in _words(texts[place]))
        # With the smoothing, a theme that fills the table is named by its commonest words.
        tells = {
            word: count * math.log((count / len(members) + 0.02) / (step * anywhere[word] / len(texts) / 2 + 0.02))
            for word, count in uses.items()
        }
        names[theme] = ", ".join(sorted(tells, key=lambda word: (-tells[word], word))[:_WORDS_A_THEME]) or SCATTERED
    return names


def _words(text: Text) -> set[str]:
    return {word for word in first_words(text) if not word.isdigit()}
