"""``report.html``: one page that needs no network and runs no script."""

from typing import Any

import jinja2
import numpy as np

from llp_lightning.inference.classifier import TextClassifier
from llp_lightning.report.findings import Excerpts, Findings
from llp_lightning.report.groups import group_section
from llp_lightning.report.keywords import keyword_section

REPORT = "report.html"

_CLASSES_SHOWN, _EXAMPLES = 20, 3
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("llp_lightning.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    percent=lambda share: f"{share:.0%}",
    points=lambda share: f"{100 * share:.1f}".replace("-", "−"),
    number="{:,}".format,
)


def attach_report(model: TextClassifier, findings: Findings, with_texts: bool) -> None:
    """Add the page to the files that are saved with ``model``."""
    excerpts = Excerpts(findings.corpus, with_texts)
    shown = np.sort(np.argsort(-findings.class_shares, kind="stable")[:_CLASSES_SHOWN]).tolist()
    model.attachments[REPORT] = _TEMPLATES.get_template(REPORT).render(
        findings=findings,
        corpus=findings.corpus,
        record=model.record,
        encoder=model.encoder.name,
        with_texts=with_texts,
        classes=[_class_section(findings, number, excerpts) for number in shown],
        groups=group_section(findings.held_out, findings.corpus, shown) if findings.held_out else None,
        keywords=keyword_section(findings, shown, excerpts),
    )


def _class_section(findings: Findings, number: int, excerpts: Excerpts) -> dict[str, Any]:
    own = np.flatnonzero(findings.probabilities.argmax(1) == number)
    ranked = own[np.argsort(-findings.probabilities[own, number], kind="stable")]

    def examples(places: Any) -> list[dict[str, Any]]:
        return excerpts.of((findings.rows[p], f"{findings.probabilities[p, number]:.0%} sure") for p in places)

    return {
        "name": findings.corpus.classes[number],
        "share": findings.class_shares[number],
        "surest": examples(ranked[:_EXAMPLES]),
        "least_sure": examples(ranked[_EXAMPLES:][::-1][:_EXAMPLES]),
    }
