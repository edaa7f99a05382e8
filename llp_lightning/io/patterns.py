"""Read a user's regular expressions, and find them in the texts. No pattern can hang a fit."""

from collections.abc import Sequence
from itertools import chain
from unicodedata import normalize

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

# A pattern gets this much time on a text, and for each of its characters.
_SECONDS = 0.25
_SECONDS_A_CHARACTER = 1e-5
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
    strings = [normalize("NFC", joined(text)) for text in texts]
    found, slow = zip(*(_rows_matching(compiled[rule], strings, place) for rule, place in places.items()), strict=True)
    warnings = [*warnings, *chain.from_iterable(slow)]
    numbers, patterns = zip(*places, strict=True)
    sources = np.repeat(range(len(found)), list(map(len, found)))
    votes = Votes.of(patterns, len(texts), np.concatenate(found), sources, np.array(numbers)[sources])
    require(len(sources), f"{name}: no text matches any of its patterns. Write some that the texts have.")
    if dead := [pattern for pattern, rows in zip(patterns, found, strict=True) if not len(rows)]:
        warnings.append(f"No text matches {listed(dead)}. A pattern with a capital letter minds the case.")
    return FoundVotes.of(f"{name}: {counted(len(patterns), 'pattern')}", classes, votes, warnings)


def _compiled(pattern: str, place: str) -> regex.Pattern[str]:
    """Compile a pattern. It ignores the letters' case, unless it has a capital."""
    require(
        "\b" not in pattern, f"{place}: the \\b in {pattern[:100]!r} is a backspace. Write \\\\b, or use single quotes."
    )
    letters = _ESCAPES_AND_NAMES.sub("", pattern)
    minds_case = letters != letters.lower() or r"\p{Lu}" in pattern
    try:
        return regex.compile(normalize("NFC", pattern), 0 if minds_case else regex.IGNORECASE)
    except (regex.error, RecursionError, OverflowError) as error:
        raise InputError(f"{place}: {pattern[:100]!r} is no regular expression: {error}. Correct it.") from None


def _rows_matching(pattern: regex.Pattern[str], texts: list[str], place: str) -> tuple[Integers, list[str]]:
    """Return the texts in which a pattern is found, and a warning if it had to be searched another way."""
    found: list[bool] = []
    try:
        for text in texts:
            found.append(bool(pattern.search(text, timeout=_SECONDS + _SECONDS_A_CHARACTER * len(text))))
    except TimeoutError:
        slow = f"{place}: {pattern.pattern[:100]!r} takes too long on some texts."
        advice = "Write it without a repeat inside a repeat, as in (a+)+."
        linear = _found_by_re2(pattern, texts)
        require(linear and linear[: len(found)] == found, f"{slow} {advice}")
        warning = f"{slow} It was searched by RE2, whose \\w and \\b know only ASCII. {advice}"
        return np.flatnonzero(linear), [warning]
    return np.flatnonzero(found), []


def _found_by_re2(pattern: regex.Pattern[str], texts: list[str]) -> list[bool]:
    """Search in linear time. Return nothing if the pattern looks around or refers back, which RE2 cannot."""
    import pyarrow.compute

    strings = pyarrow.array([text.encode(errors="replace").decode() for text in texts], pyarrow.large_string())
    ignores_case = bool(pattern.flags & regex.IGNORECASE)
    try:
        return pyarrow.compute.match_substring_regex(strings, pattern.pattern, ignore_case=ignores_case).to_pylist()
    except pyarrow.ArrowInvalid:
        return []
