"""Find keywords in texts, in time linear in the texts, and turn the hits into pseudo-labels."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import regex
from ahocorasick_rs import AhoCorasick

from llp_lightning._utils.arrays import NO_LABEL, Integers, Mask
from llp_lightning._utils.errors import require
from llp_lightning._utils.texts import Text, as_texts, cell_text, joined
from llp_lightning.supervision.votes import Votes
from llp_lightning.supervision.words import WORD_CHARACTER

_WORD = regex.compile(f"{WORD_CHARACTER}+", regex.V1)
_INVISIBLE = regex.compile("[\u00ad\u200b\u2060\ufeff\ufe0e\ufe0f\ud800-\udfff]")
_PLAIN_PUNCTUATION = str.maketrans("’‘ʼ‐‑", "'''--")


def normalized(text: str) -> str:
    """Return a text without letter case, Unicode form, invisible characters and spare spaces.

    >>> normalized(" Don’t  STRAßE ")
    "don't strasse"
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold()
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION)
    return " ".join(text.lower().split())


def plain_form(text: Text) -> str:
    """Return what a text's copies have in common. They may differ in letter case, in spaces and in a last full stop."""
    return normalized(joined(text)).rstrip(". ")


def words_in(text: str) -> list[str]:
    """Return the normalized words of a text."""
    return _WORD.findall(normalized(text))


@cache
def _is_word(character: str) -> bool:
    return bool(_WORD.match(character))


@dataclass(frozen=True)
class _Pattern:
    stem: str
    starts_word: bool
    ends_word: bool

    @classmethod
    def of(cls, keyword: str) -> "_Pattern":
        whole = normalized(keyword)
        stem = whole.removesuffix("*").rstrip() or whole
        # An emoji or a Chinese word may touch its neighbours. The symbols of c++ and .net belong to their word.
        has_word = any(map(_is_word, stem))
        starts, ends = (_is_word(edge) or (has_word and not edge.isalpha()) for edge in (stem[0], stem[-1]))
        return cls(stem, starts, ends and stem == whole)

    def fits(self, text: str, start: int, end: int) -> bool:
        if self.starts_word and start and _is_word(text[start - 1]):
            return False
        # The language c is neither c++ nor c#.
        is_other_name = len(self.stem) == 1 and text.startswith(("++", "#"), end)
        return not (self.ends_word and (is_other_name or _is_word(text[end : end + 1])))


def without_keywords(text: str, keywords: Iterable[str]) -> str:
    """Return the normalized text, with a gap for each keyword.

    >>> without_keywords("Warm war, Refunded!", ["war", "refund*"])
    'warm , !'
    """
    text = normalized(text)
    patterns = list(map(_Pattern.of, keywords))
    hidden = np.zeros(len(text), bool)
    for number, start, end in AhoCorasick([p.stem for p in patterns]).find_matches_as_indexes(text, overlapping=True):
        if patterns[number].fits(text, start, end):
            rest = _is_word(text[end - 1]) and _WORD.match(text, end)
            hidden[start : rest.end() if rest else end] = True
    kept = [character for character, is_hidden in zip(text, hidden, strict=True) if not is_hidden]
    return " ".join("".join(kept).split())


@dataclass(frozen=True)
class Matches:
    """Says where keywords occur in N texts. `match_keywords` returns one.

    Attributes:
        labels: Each text's class with the most hits, or −1 for none or a tie, with shape [N].
    """

    #: The K keywords as they were written.
    keywords: list[str]
    #: Each keyword's class, with shape [K].
    owners: Integers
    #: These three have the shape [M]. Text `rows[m]` holds keyword `found[m]`, `hits[m]` times. The rows ascend.
    rows: Integers
    found: Integers
    hits: Integers
    labels: Integers

    @cached_property
    def texts_per_keyword(self) -> Integers:
        return np.bincount(self.found, minlength=len(self.keywords))

    @cached_property
    def tied_rows(self) -> Integers:
        return np.unique(self.rows[self.labels[self.rows] == NO_LABEL])

    @cached_property
    def conflicting_rows(self) -> Integers:
        """The texts that hold keywords of several classes, ties included."""
        return np.unique(self.rows[self.owners[self.found] != self.labels[self.rows]])

    def by_class(self, class_count: int) -> Mask:
        """Tell whether each text holds a keyword of each class."""
        holds = np.zeros((len(self.labels), class_count), bool)
        holds[self.rows, self.owners[self.found]] = True
        return holds

    def as_votes(self) -> Votes:
        """Return each keyword as a source, which votes for its class as often as it occurs."""
        return Votes.of(self.keywords, len(self.labels), self.rows, self.found, self.owners[self.found], self.hits)

    def keywords_in(self, row: int, class_number: int | None = None) -> list[str]:
        """List the keywords that a text holds.

        Args:
            row: The text's place, from 0.
            class_number: The class whose keywords are listed. None lists those of all classes.

        Returns:
            The keywords as they were written, each once.
        """
        start, end = np.searchsorted(self.rows, [row, row + 1])
        numbers = (number for number in self.found[start:end] if class_number in (None, self.owners[number]))
        return list(dict.fromkeys(self.keywords[number] for number in numbers))


def match_keywords(texts: Iterable[Text], keywords: Sequence[Sequence[str]] | Mapping[Any, Sequence[str]]) -> Matches:
    """Find keywords in texts, and label each text by the class with the most hits.

    Where two keywords overlap in a text, the first and longest one counts.

    Args:
        texts: The N texts or pairs to look in.
        keywords: A list of words for each class, or a dict of such lists. A label is a class's place in this order, or
            −1.

    Returns:
        The `Matches`, whose `labels` have the shape [N].

    Examples:
        >>> texts = ["Good.", "Not good.", "Goodness!", "Bad, or good?"]
        >>> match_keywords(texts, [["good"], ["bad*", "not good"]]).labels
        array([ 0,  1, -1, -1])
    """
    require(not isinstance(keywords, str), "keywords needs a list of words for each class, not one string.")
    lists = [
        [w] if isinstance(w, str) else w for w in (keywords.values() if isinstance(keywords, Mapping) else keywords)
    ]
    written = [cell_text(keyword) for words in lists for keyword in words]
    owners = [number for number, words in enumerate(lists) for _ in words]
    require(all(map(normalized, written)), "One of the keywords is empty. Remove it.")
    patterns = [_Pattern.of(keyword) for keyword in written]
    by_stem: dict[str, list[int]] = {}
    for number, pattern in enumerate(patterns):
        by_stem.setdefault(pattern.stem, []).append(number)
    automaton = AhoCorasick(list(by_stem))
    sharing = list(by_stem.values())

    def occurrences(text: str) -> Iterator[list[int]]:
        spans: dict[tuple[int, int], list[int]] = {}
        for stem, start, end in automaton.find_matches_as_indexes(text, overlapping=True):
            for number in sharing[stem]:
                if patterns[number].fits(text, start, end):
                    spans.setdefault((start, -end), []).append(number)
        reached = 0
        for (start, minus_end), numbers in sorted(spans.items()):
            if start >= reached:
                reached = -minus_end
                yield numbers

    entries, labels = [], []
    for row, text in enumerate(as_texts(texts)):
        hits: Counter[int] = Counter()
        votes: Counter[int] = Counter()
        for numbers in occurrences(normalized(joined(text))):
            hits.update(numbers)
            votes.update({owners[number] for number in numbers})
        entries += [(row, number, count) for number, count in hits.items()]
        best = votes.most_common(2)
        labels.append(best[0][0] if len(best) == 1 or (best and best[0][1] > best[1][1]) else NO_LABEL)
    rows, found, counts = np.array(entries, dtype=np.int64).reshape(-1, 3).T
    return Matches(written, np.array(owners, dtype=np.int64), rows, found, counts, np.array(labels, dtype=np.int64))
