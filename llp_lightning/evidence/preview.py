"""``check``: how a user's files were read, as data and as lines for a person."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from llp_lightning._utils.arrays import NO_LABEL
from llp_lightning._utils.errors import listed
from llp_lightning._utils.texts import is_empty, joined
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.kinds import INPUTS, takes_options
from llp_lightning.evidence.reading import read_corpus
from llp_lightning.evidence.signals import WeakLabels, pooled
from llp_lightning.io.proportions.groups import Groups
from llp_lightning.io.table import TableSource
from llp_lightning.supervision.matching import Matches, normalized

_KEYWORDS_SHOWN = 20
_SAMPLES = 2
# The characters that are shown on either side of a keyword.
_CONTEXT = 40


@takes_options(INPUTS.values())
def check(
    texts: TableSource, proportions: TableSource | None = None, keywords: TableSource | None = None, **inputs: Any
) -> dict[str, Any]:
    """Read the inputs as `fit` would, without loading a model.

    Returns:
        The dict that `lightning check --json` prints, which says how the inputs were read.

    Args:
    """
    return preview(read_corpus({"texts": texts, "proportions": proportions, "keywords": keywords, **inputs}))


def preview(corpus: Corpus, with_groups: bool = True) -> dict[str, Any]:
    task = corpus.task.stored()
    result: dict[str, Any] = {
        "texts": len(corpus.texts),
        "empty_texts": sum(map(is_empty, corpus.texts)),
        "text_columns": corpus.columns,
        "classes": corpus.classes,
        "groups": [],
        "notes": corpus.notes,
        "warnings": corpus.warnings,
        "descriptions": corpus.descriptions,
        "other": corpus.other,
        "labels": len(corpus.labelled_rows),
        "multi_label": task["multi_label"],
        "scale": task["scale"] and tuple(task["scale"]),
    }
    if corpus.groups and with_groups:
        result |= {"group_columns": corpus.groups.key_columns, "groups": _groups(corpus.groups)}
    if corpus.matches:
        result["keywords"] = _keywords(corpus, corpus.matches)
    if corpus.weak_labels:
        result["sources"] = describe_sources(corpus.weak_labels, corpus)
    return result


def describe_sources(signals: Sequence[WeakLabels], corpus: Corpus) -> list[dict[str, Any]]:
    """Give each source's classes, the share of the texts that it votes on, and that on which another disagrees."""
    votes = pooled(signals, len(corpus.texts))
    kinds = [signal.name for signal in signals for _ in signal.votes.names]
    classes: list[list[str]] = [[] for _ in kinds]
    for source, answer in zip(votes.sources, votes.answers, strict=True):
        classes[source] += [corpus.classes[answer]] if answer >= 0 else []
    conflicts = votes.conflicts(corpus.task)
    return [
        {"name": name, "kind": kind, "classes": voted, "coverage": float(coverage), "conflicts": float(conflicting)}
        for name, kind, voted, coverage, conflicting in zip(
            votes.names, kinds, classes, votes.coverage(), conflicts, strict=True
        )
    ]


def _groups(groups: Groups) -> list[dict[str, Any]]:
    columns = (groups.bags.sizes, groups.shares, groups.bags.lower, groups.bags.upper)
    return [
        {
            "key": [part.strip() for part in key],
            "texts": size,
            "shares": {c: None if math.isnan(s) else s for c, s in zip(groups.classes, shares, strict=True)},
            "counts": {name: ends for name, *ends in zip(groups.classes, lower, upper, strict=True)},
        }
        for key, size, shares, lower, upper in zip(groups.keys, *(c.tolist() for c in columns), strict=True)
    ]


def _keywords(corpus: Corpus, matches: Matches) -> dict[str, Any]:
    """Describe the keywords' coverage, their conflicts, those that match nothing, and some sample matches."""
    generator = np.random.default_rng(0)

    def samples(rows: Any, class_number: int | None = None) -> list[dict[str, Any]]:
        found = []
        for row in np.sort(generator.permutation(rows)[:_SAMPLES]):
            words = matches.keywords_in(row, class_number)
            excerpt = _around(joined(corpus.texts[row]), words[0])
            found.append({"row": corpus.row_number(row), "keywords": words, "excerpt": excerpt})
        return found

    counts = matches.texts_per_keyword.tolist()
    return {
        "labelled_texts": int((matches.labels != NO_LABEL).sum()),
        "conflicting_texts": len(matches.conflicting_rows),
        "tied_texts": len(matches.tied_rows),
        "conflict_samples": samples(matches.conflicting_rows),
        "dead_keywords": [word for word, count in zip(matches.keywords, counts, strict=True) if not count],
        "by_class": {
            name: {
                "labelled_texts": int((matches.labels == number).sum()),
                "keywords": {matches.keywords[k]: counts[k] for k in np.flatnonzero(matches.owners == number)},
                "samples": samples(np.flatnonzero(matches.labels == number), number),
            }
            for number, name in enumerate(corpus.classes)
        },
    }


def preview_lines(result: dict[str, Any]) -> list[str]:
    """Write the keywords and the other sources in a result of :func:`check` for a person."""
    lines = _keyword_lines(result["keywords"], result["texts"]) if "keywords" in result else []
    sources = [source for source in result.get("sources", ()) if source["kind"] != "keyword"]
    if sources:
        lines += ["", "coverage  conflicts  source"]
    for source in sources:
        classes = listed(source["classes"], 4) or "no votes"
        lines.append(f"{source['coverage']:8.1%}  {source['conflicts']:9.1%}  {source['name']}  ({classes})")
    return lines


def _keyword_lines(description: dict[str, Any], text_count: int) -> list[str]:
    def sample_lines(samples: list[dict[str, Any]]) -> list[str]:
        return [f"  row {s['row']} ({', '.join(s['keywords'][:4])}): {s['excerpt']}" for s in samples]

    lines = []
    for name, of_class in description["by_class"].items():
        ranked = sorted(of_class["keywords"].items(), key=lambda item: -item[1])
        shown = [f"{word} {count:,}" for word, count in ranked[:_KEYWORDS_SHOWN]]
        more = f" and {len(ranked) - len(shown):,} more" if len(ranked) > len(shown) else ""
        lines += [
            "",
            f"{name}: {of_class['labelled_texts']:,} labelled ({of_class['labelled_texts'] / text_count:.1%})",
        ]
        lines += [
            f"  texts with each keyword: {', '.join(shown) or 'it has none'}{more}",
            *sample_lines(of_class["samples"]),
        ]
    conflicts = f"{description['conflicting_texts']:,}, of which {description['tied_texts']:,} are ties"
    return [
        *lines,
        "",
        f"Texts with keywords of several classes: {conflicts}.",
        *sample_lines(description["conflict_samples"]),
    ]


def _around(text: str, keyword: str) -> str:
    text = "".join(character for character in " ".join(text.split()) if character.isprintable())
    stem = normalized(keyword).rstrip("*")
    place = max(0, text.lower().find(f" {stem}"), text.lower().find(stem))
    start = max(0, place - _CONTEXT)
    end = place + len(stem) + _CONTEXT
    before = "…" if start else ""
    after = "…" if end < len(text) else ""
    return before + text[start:end] + after
