"""The texts of a table that are unlike those of training, and their themes."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from llp_lightning._utils.arrays import NO_LABEL, Floats, Integers, Mask
from llp_lightning._utils.errors import option
from llp_lightning._utils.texts import Text
from llp_lightning.inference.statistics.profile import BEYOND_REACH, Profile
from llp_lightning.inference.statistics.topics import Topics
from llp_lightning.supervision.words import first_words

#: The theme of the unlike texts that have little in common.
SCATTERED = "(scattered)"
_WORDLESS = "(no words)"
# New topics are sought in a random sample of the table. A larger one shows which of its groups have them.
_SAMPLE, _SAMPLE_FOR_GROUPS = 2000, 20_000
# A group is unlike if this share of it is. The table's own share counts as so many more of its texts.
_MOST_UNLIKE, _TEXTS_OF_THE_TABLE = 0.15, 5
# So many copies of one text may be a theme.
_FEWEST_COPIES = 5
# A table is far off if this share of it lies beyond the reach, and more than chance gives by so many standard errors.
_MOST_BEYOND = 0.2
_STANDARD_ERRORS = 3.5
_WORDS_A_THEME = 4
_TEXTS_READ = 20_000


class Novelty:
    """Watches a table's vectors go by, and keeps a sample of them in which to seek what is new."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._generator = np.random.default_rng(0)
        self._vectors = np.zeros((0, len(profile.center)), np.float32)
        self._lots, self._cells = np.zeros(0), np.zeros(0, np.int64)
        self._probabilities = np.zeros((0, len(profile.shares)))

    def add(self, vectors: np.ndarray, probabilities: Floats, cells: Integers | None = None) -> None:
        """See some more texts. If they are being counted, ``cells`` has a number for each, or −1."""
        lots = np.concatenate([self._lots, self._generator.random(len(vectors))])
        kept = lots.argsort()[: _SAMPLE if cells is None else _SAMPLE_FOR_GROUPS]
        self._vectors, self._lots = np.concatenate([self._vectors, vectors])[kept], lots[kept]
        self._probabilities = np.concatenate([self._probabilities, probabilities])[kept]
        if cells is not None:
            self._cells = np.concatenate([self._cells, cells])[kept]

    @property
    def sample(self) -> np.ndarray:
        """The vectors of some random texts."""
        return self._vectors[:_SAMPLE]

    @property
    def probabilities(self) -> Floats:
        """Those of the same texts."""
        return self._probabilities[:_SAMPLE]

    @cached_property
    def _new_topics(self) -> list[tuple[Topics, np.ndarray]]:
        """Each new topic's centre, after the known topics that it was found beside. Ask once all texts are added."""
        # Copies would make a topic of any text, so they count once. The order of the rows has no say either.
        sample, copies = np.unique(self._profile.directions(self.sample), axis=0, return_counts=True)
        is_repeated = copies >= _FEWEST_COPIES
        repeated = list(zip(sample[is_repeated], copies[is_repeated] / copies.sum(), strict=True))
        found = []
        for topics in self._profile.topics:
            for center in topics.new_among(sample):
                found.append((topics, center))
                sample = sample[~topics.belong_to(center, sample)]
        for finest in self._profile.topics[-1:]:
            found += [(finest, text) for text, share in repeated if finest.is_new(text, share)]
        return found

    def themes_of(self, vectors: np.ndarray) -> Integers:
        """Return the number of each text's new topic. It is 0 for other unlike texts, and NO_LABEL for the rest."""
        profile = self._profile
        themes = np.full(len(vectors), NO_LABEL)
        directions = profile.directions(vectors)
        for number, (topics, center) in enumerate(self._new_topics, 1):
            themes[(themes == NO_LABEL) & topics.belong_to(center, directions)] = number
        is_far = profile.lie_beyond(vectors) if self._is_far_off() else profile.lie_far_off(vectors)
        themes[(themes == NO_LABEL) & is_far] = 0
        return themes

    def unlike_groups(self, group_of_cell: Integers) -> Mask:
        """Tell for each group whether too many of its texts are unlike those of training."""
        is_counted = self._cells >= 0
        groups, count = group_of_cell[self._cells[is_counted]], group_of_cell.max() + 1
        are_unlike = self.themes_of(self._vectors[is_counted]) != NO_LABEL
        unlike = np.bincount(groups, are_unlike, count) + _TEXTS_OF_THE_TABLE * are_unlike.sum() / max(1, len(groups))
        return unlike > _MOST_UNLIKE * (np.bincount(groups, minlength=count) + _TEXTS_OF_THE_TABLE)

    def _is_far_off(self) -> bool:
        # A new group may well have twice the usual share, and a few texts may have any.
        usual, count = 2 * BEYOND_REACH, max(len(self.sample), 1)
        limit = max(_MOST_BEYOND, usual + _STANDARD_ERRORS * math.sqrt(usual * (1 - usual) / count))
        return bool(self._profile.lie_beyond(self.sample).sum() > limit * count)

    def warnings(self, name: str, is_marked: bool) -> list[str]:
        """Warn if clearly more texts are unlike than chance gives. ``is_marked`` says that the user sees which."""
        themes = self.themes_of(self.sample)
        if not ((themes > 0).any() or self._is_far_off()):
            return []
        advice = "Read some" if is_marked else f"To see them and their themes, label with {option('unlike', True)}"
        return [
            f"{name}: {max(0.01, (themes != NO_LABEL).mean()):.0%} of the texts are unlike those that the model "
            f"was trained on. Its own accuracy and intervals do not hold for them. {advice}. They may need a class "
            "of their own, or another model."
        ]


def with_themes_of_copies(texts: Sequence[Text], themes: Integers) -> Integers:
    """Give a theme of its own to each unlike text that has none, but has many copies."""
    scattered = np.flatnonzero(themes == 0).tolist()
    copies = Counter(texts[place] for place in scattered)
    repeated = [text for text, count in copies.items() if count >= _FEWEST_COPIES]
    numbers = {text: number for number, text in enumerate(repeated, themes.max() + 1)}
    themes = themes.copy()
    themes[scattered] = [numbers.get(texts[place], 0) for place in scattered]
    return themes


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
        names[theme] = ", ".join(sorted(tells, key=lambda word: (-tells[word], word))[:_WORDS_A_THEME]) or _WORDLESS
    return names


def _words(text: Text) -> set[str]:
    """Return a text's words. A single letter is as often the stem of a verb, and tells a reader nothing."""
    return {word for word in first_words(text) if not (word.isdigit() or (len(word) == 1 and word.isalpha()))}
