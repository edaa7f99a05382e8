"""The report's part on keywords."""

from collections import Counter
from typing import Any

import numpy as np

from llp_lightning._utils.arrays import NO_LABEL
from llp_lightning._utils.texts import joined
from llp_lightning.reporting.findings import Excerpts, Findings
from llp_lightning.supervision import Matches
from llp_lightning.supervision.matching import normalized, words_in

# How many keywords, rejected texts and suggested words a class shows.
_KEYWORDS_SHOWN = 15
_EXAMPLES = 3
_SUGGESTIONS = 8
# Suggestions come from the starts of a sample of the texts.
_CHARACTERS_READ = 2000
# A word is worth adding if this many texts without a keyword hold it.
_FEWEST_NEW_TEXTS = 5
# The model must also give this share of the word's texts one class.
_AGREEMENT = 0.9


def keyword_section(findings: Findings, classes: list[int], excerpts: Excerpts) -> dict[str, Any] | None:
    matches = findings.corpus.matches
    if matches is None or not findings.rounds:
        return None
    first = findings.corpus.fate_of_votes(findings.rounds[0])
    rejected = (first.labels != NO_LABEL) & (first.kept_labels == NO_LABEL)
    decided = matches.owners[matches.found] == first.labels[matches.rows]
    labelled, lost = (
        np.bincount(matches.found[m], minlength=len(matches.keywords))
        for m in (decided, decided & rejected[matches.rows])
    )
    precisions = [source["precision"] for source in findings.sources if source["kind"] == "keyword"]
    suggestions = suggest_keywords(findings, matches) if excerpts.allowed else {}

    def of_class(number: int) -> dict[str, Any]:
        class_keywords = sorted(np.flatnonzero(matches.owners == number), key=lambda k: -matches.texts_per_keyword[k])
        rows = np.random.default_rng(0).permutation(np.flatnonzero(rejected & (first.labels == number)))[:_EXAMPLES]
        return {
            "name": findings.corpus.classes[number],
            "keywords": [
                {
                    "word": matches.keywords[k],
                    "texts": int(matches.texts_per_keyword[k]),
                    "precision": precisions[k],
                    "rejected": lost[k] / labelled[k] if labelled[k] else None,
                }
                for k in class_keywords[:_KEYWORDS_SHOWN]
            ],
            "more": len(class_keywords[_KEYWORDS_SHOWN:]),
            "rejected": excerpts.of((row, ", ".join(matches.keywords_in(row, number)[:4])) for row in rows),
            "suggestions": suggestions.get(number, []),
        }

    orders = first.learning_order[first.labels != NO_LABEL]
    values, counts = np.unique(orders[~np.isnan(orders)], return_counts=True)
    return {
        "classes": [of_class(number) for number in classes],
        "learning_order": list(zip(values[::-1].tolist(), counts[::-1].tolist(), strict=True)),
        "not_learnt": int(np.isnan(orders).sum()),
        "labelled": len(orders),
    }


def suggest_keywords(findings: Findings, matches: Matches) -> dict[int, list[str]]:
    """Return for each class the words that would label the most new texts as the model does."""
    places = findings.places_to_read
    anywhere: Counter[str] = Counter()
    in_class: Counter[tuple[str, int]] = Counter()
    new: Counter[tuple[str, int]] = Counter()
    for row, number in zip(
        findings.rows[places].tolist(), findings.probabilities[places].argmax(1).tolist(), strict=True
    ):
        words = {word for word in words_in(joined(findings.corpus.texts[row])[:_CHARACTERS_READ]) if word[0].isalpha()}
        anywhere.update(words)
        in_class.update((word, number) for word in words)
        new.update((word, number) for word in words if matches.labels[row] == NO_LABEL)
    known = [normalized(keyword) for keyword in matches.keywords]
    taken = set(known)
    stems = tuple(word[:-1] for word in known if word.endswith("*"))
    usual = findings.class_shares
    found: dict[int, list[str]] = {}
    for (word, number), count in sorted(new.items(), key=lambda item: (-item[1], item[0])):
        # A class that holds most texts must still beat its own share.
        agrees = in_class[word, number] >= max(_AGREEMENT, (2 + usual[number]) / 3) * (anywhere[word] + 0.5)
        if count >= _FEWEST_NEW_TEXTS and agrees and len(word) > 2 and word not in taken and not word.startswith(stems):
            found.setdefault(number, []).append(word)
    return {number: words[:_SUGGESTIONS] for number, words in found.items()}
