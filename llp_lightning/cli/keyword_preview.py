"""What ``lightning check`` shows of keywords."""

from typing import Any

import numpy as np

from llp_lightning.supervision.matching import NO_LABEL, normalized
from llp_lightning.tables import Keywords, TextTable
from llp_lightning.texts import joined

_KEYWORDS_SHOWN, _SAMPLES, _CONTEXT = 20, 2, 40


def describe_keywords(keywords: Keywords, texts: TextTable) -> dict[str, Any]:
    """Coverage, conflicts, dead keywords and sample matches, for JSON."""
    matches, generator = keywords.matches, np.random.default_rng(0)

    def samples(rows: Any, class_number: int | None = None) -> list[dict[str, Any]]:
        found = []
        for row in np.sort(generator.permutation(rows)[:_SAMPLES]):
            words = matches.keywords_in(row, class_number)
            excerpt = _around(joined(texts.texts[row]), words[0])
            found.append({"row": texts.table.row_numbers[row], "keywords": words, "excerpt": excerpt})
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
            for number, name in enumerate(keywords.classes)
        },
    }


def preview_lines(description: dict[str, Any], text_count: int) -> list[str]:
    def sample_lines(samples: list[dict[str, Any]]) -> list[str]:
        return [f"  row {s['row']} ({', '.join(s['keywords'][:4])}): {s['excerpt']}" for s in samples]

    lines = []
    for name, own in description["by_class"].items():
        ranked = sorted(own["keywords"].items(), key=lambda item: -item[1])
        shown = [f"{word} {count:,}" for word, count in ranked[:_KEYWORDS_SHOWN]]
        more = f" and {len(ranked) - len(shown):,} more" if len(ranked) > len(shown) else ""
        lines += ["", f"{name}: {own['labelled_texts']:,} labelled ({own['labelled_texts'] / text_count:.1%})"]
        lines += [
            f"  texts with each keyword: {', '.join(shown) or 'it has none'}{more}",
            *sample_lines(own["samples"]),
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
    start, end = max(0, place - _CONTEXT), place + len(stem) + _CONTEXT
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
