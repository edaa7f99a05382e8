"""``report.html``: one page that needs no network and runs no script."""

from typing import Any

import numpy as np

from llp_lightning.io.keys import without_keys
from llp_lightning.models.description import KnownModel
from llp_lightning.reporting.expected_accuracy import Point
from llp_lightning.reporting.findings import Excerpts, Findings
from llp_lightning.reporting.groups import group_section
from llp_lightning.reporting.keywords import keyword_section
from llp_lightning.reporting.templating import render
from llp_lightning.reporting.verdict import Verdict
from llp_lightning.reporting.wording import wording_of
from llp_lightning.reporting.words import TellingWord, suspects_among

_CLASSES_SHOWN = 20
_EXAMPLES = 3
# A threshold is suggested if it keeps this share of the texts.
_WORTH_KEEPING = 0.6


def shown_classes(findings: Findings) -> list[int]:
    """Return the numbers of the classes that the report has room for."""
    return np.sort(np.argsort(-findings.class_shares, kind="stable")[:_CLASSES_SHOWN]).tolist()


def report_page(
    findings: Findings, words: dict[int, list[TellingWord]], model: KnownModel, encoder: str, with_texts: bool
) -> str:
    excerpts = Excerpts(findings.corpus, with_texts)
    shown = shown_classes(findings)
    keywords = keyword_section(findings, shown, excerpts)
    sources = [source for source in findings.sources if not (keywords and source["kind"] == "keyword")]
    return render(
        "report.html",
        findings=findings,
        corpus=findings.corpus,
        wording=wording_of(findings.corpus.task),
        record=model.record,
        verdict=Verdict.of(model),
        notes=findings.corpus.notes if with_texts else list(map(without_keys, findings.corpus.notes)),
        encoder=encoder,
        with_texts=with_texts,
        classes=[_class_section(findings, n, excerpts) | {"words": words[n] if with_texts else []} for n in shown],
        suspects=suspects_among(words),
        curve=_curve(findings.accuracy.curve),
        groups=group_section(findings.held_out, findings.corpus, shown, with_texts) if findings.held_out else None,
        keywords=keywords,
        sources=sorted(sources, key=lambda source: -source["coverage"]),
    )


def _curve(points: tuple[Point, ...]) -> dict[str, Any] | None:
    """Lay out the curve of accuracy. Places are in percent of a square, whose accuracy runs from ``low`` to 1."""
    if len(points) < 2:
        return None
    low = min(0.9, np.floor(10 * min(point.accuracy for point in points)) / 10)
    useful = [p for p in points if p.kept >= _WORTH_KEEPING and p.accuracy >= points[0].accuracy + 0.02]
    return {
        "ticks": [low, (low + 1) / 2, 1],
        "places": [(round(100 * p.kept, 1), round(100 * (1 - p.accuracy) / (1 - low), 1)) for p in points],
        "points": points,
        "suggested": useful[-1] if useful else None,
    }


def _class_section(findings: Findings, number: int, excerpts: Excerpts) -> dict[str, Any]:
    wording = wording_of(findings.corpus.task)
    members = np.flatnonzero(findings.chosen[:, number])
    ranked = members[np.argsort(-findings.probabilities[members, number], kind="stable")]

    def examples(places: Any) -> list[dict[str, Any]]:
        return excerpts.of(
            (findings.rows[place], wording.shown_answer(findings.probabilities[place], number)) for place in places
        )

    return {
        "name": findings.corpus.classes[number],
        "share": findings.class_shares[number],
        "surest": examples(ranked[:_EXAMPLES]),
        "least_sure": examples(ranked[_EXAMPLES:][::-1][:_EXAMPLES]),
    }
