"""Check a user's keywords, and match them to the texts."""

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from llp_lightning._utils.arrays import NO_LABEL
from llp_lightning._utils.errors import InputError, counted, listed, require
from llp_lightning._utils.texts import Text, joined
from llp_lightning.io.keyword_files import Entry, read_entries
from llp_lightning.io.limits import MAX_CLASSES
from llp_lightning.io.table import TableSource, folded
from llp_lightning.supervision.matching import Matches, match_keywords, normalized, words_in

_CHARACTERS_SEARCHED = 5_000_000
_FEW_TEXTS = 5
_CLASSES_SHOWN = 8
# A warning is saved with the model, and must not give away a rare word.
_TEXTS_FOR_A_STORED_WORD = 10


@dataclass(frozen=True)
class FoundKeywords:
    """The keywords' classes and matches. ``notes`` say how the file was read, and ``warnings`` what is weak in it."""

    classes: list[str]
    matches: Matches
    notes: list[str]
    warnings: list[str]


def read_keywords(
    source: TableSource,
    texts: Sequence[Text],
    classes: Sequence[str] | None = None,
    encoding: str | None = None,
    least_classes: int = 2,
    one_class_a_text: bool = True,
) -> FoundKeywords:
    """Read keywords and find them in ``texts``. If ``classes`` are known already, they may cover only some.

    >>> read_keywords({"fresh": ["fine"], "rotten": ["dull*"]}, ["Dullest.", "Fine.", "Hm."]).matches.labels
    array([ 1,  0, -1])
    """
    name, entries, warnings = read_entries(source, encoding)
    words = _by_class(name, entries, classes)
    require(len(words) >= least_classes, f"{name} has only the class {listed(words)}. Add keywords for a second one.")
    matches = match_keywords(texts, list(words.values()))
    labelled = np.bincount(matches.labels[matches.labels != NO_LABEL], minlength=len(words))
    labelled_texts = labelled.sum()
    if not one_class_a_text:
        holds = matches.by_class(len(words))
        labelled, labelled_texts = holds.sum(0), holds.any(1).sum()
    for number, (class_name, keywords) in enumerate(words.items()):
        if keywords and not labelled[number]:
            raise InputError(f"{name}: {_why_none(class_name, keywords, matches, number, texts)}")
    shares = [f"{count:,} {c!r}" for c, count in zip(words, labelled, strict=True) if count]
    if len(shares) > _CLASSES_SHOWN:
        shares = [*shares[:_CLASSES_SHOWN], "and so on"]
    notes = [
        f"{name}: {counted(len(matches.keywords), 'keyword')} label {labelled_texts:,} of "
        f"{counted(len(texts), 'text')} ({labelled_texts / len(texts):.0%}): {', '.join(shares)}."
    ]
    if len(matches.tied_rows) and one_class_a_text:
        notes.append(f"  Not labelled: {counted(len(matches.tied_rows), 'text')} with a tie between classes.")
    if not all(words.values()):
        notes.append(f"  Without keywords: {listed(c for c, keywords in words.items() if not keywords)}.")
    scarce = [c for c, count in zip(words, labelled, strict=True) if 0 < count < _FEW_TEXTS]
    warnings = warnings + _keyword_warnings(matches, texts)
    if scarce:
        warnings.append(f"Keywords label fewer than {_FEW_TEXTS} texts of {listed(scarce)}. Add more common words.")
    return FoundKeywords(list(words), matches, notes, warnings)


def _by_class(name: str, entries: list[Entry], classes: Sequence[str] | None) -> dict[str, list[str]]:
    spelling = {folded(known): known for known in classes or ()}
    words: dict[str, dict[str, str]] = {known: {} for known in classes or ()}
    for class_name, keyword, place in entries:
        require(class_name.strip(), f"{place} names no class. Fill it in.")
        if classes is not None and folded(class_name) not in spelling:
            raise InputError(f"{place}: there is no class {class_name!r}. Use the names {listed(classes)}.")
        known = class_name if class_name in words else spelling.setdefault(folded(class_name), class_name.strip())
        by_form = words.setdefault(known, {})
        form = normalized(keyword or "")
        require(form.strip("* ") or not form, f"{place}: {keyword!r} would match everything. Put a word before the *.")
        if keyword and form:
            by_form.setdefault(form, keyword.strip())
    require(len(words) <= MAX_CLASSES, f"{name} has over {MAX_CLASSES:,} classes. Remove some.")
    require(any(words.values()), f"{name} holds no keywords. Add a few words for each class.")
    bare = [known for known, by_form in words.items() if not by_form]
    require(classes is not None or not bare, f"{name} has no keywords for {listed(bare)}. Add some, or remove it.")
    return {known: list(by_form.values()) for known, by_form in words.items()}


def _keyword_warnings(matches: Matches, texts: Sequence[Text]) -> list[str]:
    warnings = []
    shared = [form for form, count in Counter(map(normalized, matches.keywords)).items() if count > 1]
    if shared:
        warnings.append(f"Under several classes, and so counted for each: {listed(shared)}.")
    dead = [word for word, count in zip(matches.keywords, matches.texts_per_keyword, strict=True) if not count]
    if dead:
        warnings.append(f"No text matches {listed(dead)}. Keywords match whole words; end one in * for any ending.")
        if near := near_words(dead[:10], texts, _TEXTS_FOR_A_STORED_WORD):
            warnings[-1] += f" The texts have the near words {listed(near)}."
    return warnings


def _why_none(class_name: str, keywords: list[str], matches: Matches, number: int, texts: Sequence[Text]) -> str:
    if matches.texts_per_keyword[matches.owners == number].any():
        return f"wherever a keyword of {class_name!r} occurs, another class has as many. Give it words of its own."
    near = near_words([*keywords[:10], class_name], texts)
    advice = f"The texts have the near words {listed(near)}." if near else "Choose words that the texts use."
    return f"no text matches a keyword of {class_name!r} ({listed(keywords, 5)}). {advice}"


def near_words(keywords: Sequence[str], texts: Sequence[Text], fewest_texts: int = 1) -> list[str]:
    """Return the words that are spelled like one of the keywords, and that at least ``fewest_texts`` have."""
    counts: Counter[str] = Counter()
    left = _CHARACTERS_SEARCHED
    for text in map(joined, dict.fromkeys(texts)):
        counts.update(set(words_in(text[:left])))
        left = max(0, left - len(text))
    vocabulary = [word for word, count in counts.most_common(20_000) if len(word) < 40 and count >= fewest_texts]
    parts = [part for keyword in keywords for part in words_in(keyword)[:3]]
    return list(dict.fromkeys(w for part in parts for w in difflib.get_close_matches(part[:40], vocabulary, 2, 0.7)))
