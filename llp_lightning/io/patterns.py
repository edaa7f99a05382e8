"""Read a user's regular expressions, and find them in the texts. No pattern can hang a fit."""

import time
from collections.abc import Sequence

import numpy as np
import regex

from llp_lightning._utils.arrays import Integers
from llp_lightning._utils.errors import InputError, counted, listed, require
from llp_lightning._utils.texts import Text, joined
from llp_lightning.io.descriptions import class_named
from llp_lightning.io.keyword_files import read_entries
from llp_lightning.io.limits import MAX_CLASSES
from llp_lightning.io.table import TableSource, folded
from llp_lightning.io.votes import FoundVotes
from llp_lightning.supervision.votes import Votes

# A pattern gets this much time, in all and for each character, which is a hundred times what a usual one needs.
_SECONDS = 1.0
_SECONDS_A_CHARACTER = 2e-6
# Their capitals are no letters to look for.
_ESCAPES_AND_NAMES = regex.compile(r"\\[pPN]\{[^}]*\}|\\x..|\\u.{4}|\\U.{8}|\\.|\(\?P?<\w+>|\(\?P=\w+")


def read_patterns(
    source: TableSource, texts: Sequence[Text], classes: Sequence[str], encoding: str | None
) -> FoundVotes:
    """Let each pattern vote for its class wherever it is found. Without ``classes``, the file names them.

    >>> found = read_patterns({"spam": ["win+"], "ham": ["^Hi"]}, ["WINNN", "hi", "Hi"], [], None)
    >>> found.votes.tallies(2).tolist()
    [[1.0, 0.0], [0.0, 0.0], [0.0, 1.0]]
    """
    name, entries, warnings = read_entries(source, encoding, "pattern")
    for entry in entries:
        require(entry.class_name.strip(), f"{entry.place} names no class. Fill it in.")
    spellings = {folded(entry.class_name): entry.class_name.strip() for entry in reversed(entries)}
    classes = list(classes or dict.fromkeys(spellings[folded(entry.class_name)] for entry in entries))
    require(len(classes) <= MAX_CLASSES, f"{name} has over {MAX_CLASSES:,} classes. Remove some.")
    places = {
        (classes.index(class_named(class_name, classes, place)), pattern): place
        for class_name, pattern, place in entries
        if pattern and pattern.strip()
    }
    require(places, f"{name} holds no patterns. Add some.")
    compiled = {(number, pattern): _compiled(pattern, place) for (number, pattern), place in places.items()}
    strings = list(map(joined, texts))
    found = [_rows_matching(pattern, strings, places[rule]) for rule, pattern in compiled.items()]
    numbers, patterns = zip(*places, strict=True)
    sources = np.repeat(range(len(found)), list(map(len, found)))
    votes = Votes.of(patterns, len(texts), np.concatenate(found), sources, np.array(numbers)[sources])
    require(len(sources), f"{name}: no text matches any of its patterns. Write some that the texts have.")
    if dead := [pattern for pattern, rows in zip(patterns, found, strict=True) if not len(rows)]:
        warnings = [*warnings, f"No text matches {listed(dead)}. A pattern with a capital letter minds the case."]
    return FoundVotes.of(f"{name}: {counted(len(patterns), 'pattern')}", classes, votes, warnings)


def _compiled(pattern: str, place: str) -> regex.Pattern[str]:
    """Compile a pattern. It ignores the letters' case, unless it has a capital."""
    letters = _ESCAPES_AND_NAMES.sub("", pattern)
    minds_case = letters != letters.lower() or r"\p{Lu}" in pattern
    try:
        return regex.compile(pattern, 0 if minds_case else regex.IGNORECASE)
    except (regex.error, RecursionError, OverflowError) as error:
        raise InputError(f"{place}: {pattern[:100]!r} is no regular expression: {error}. Correct it.") from None


def _rows_matching(pattern: regex.Pattern[str], texts: list[str], place: str) -> Integers:
    deadline = time.monotonic() + _SECONDS + _SECONDS_A_CHARACTER * sum(map(len, texts))
    try:
        found = [bool(pattern.search(text, timeout=max(1e-3, deadline - time.monotonic()))) for text in texts]
    except TimeoutError:
        found = _found_in_linear_time(pattern, texts, place)
    return np.flatnonzero(found)


def _found_in_linear_time(pattern: regex.Pattern[str], texts: list[str], place: str) -> list[bool]:
    """Search by RE2, which never backtracks. It comes second, as its words are ASCII and it cannot look around."""
    import pyarrow.compute

    strings = pyarrow.array([text.encode(errors="replace").decode() for text in texts], pyarrow.large_string())
    ignores_case = bool(pattern.flags & regex.IGNORECASE)
    try:
        return pyarrow.compute.match_substring_regex(strings, pattern.pattern, ignore_case=ignores_case).to_pylist()
    except pyarrow.ArrowInvalid:
        raise InputError(
            f"{place}: {pattern.pattern[:100]!r} takes too long on these texts. Write it without a repeat inside a "
            "repeat, as in (a+)+, or without look-arounds and back-references."
        ) from None
