"""An audit from the sheet to the report. The command ``audit`` and ``TextClassifier`` both score by this."""

import re
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import yaml

from llp_lightning._utils.errors import counted
from llp_lightning._utils.messages import warn
from llp_lightning.inference.audits.scores import Audit, Comparison, Gain, check_comparable, right_by_names
from llp_lightning.inference.audits.sheets import read_sample
from llp_lightning.inference.predictor import Predictor
from llp_lightning.io.table import TableSource
from llp_lightning.models import folder
from llp_lightning.models.description import KnownModel
from llp_lightning.reporting.templating import REPORT, excerpt, render
from llp_lightning.reporting.verdict import AuditResult, Verdict

_MISTAKES_SHOWN = 200
# Users' text is escaped, so it can pass for none of these. The top of format 1's report is only its verdict.
_TOP = re.compile(r'(?s)<div class="answers">.*?</ol>|<section class="verdict.*?</section>|(?<=<main>)(?=\s*</main>)')
_EARLIER_AUDIT = re.compile(r"(?s)<!--audit-->.*?<!--/audit-->")


class Audited(NamedTuple):
    """What is known of a model, and what runs it."""

    known: KnownModel
    predictor: Predictor


class Scored(NamedTuple):
    """An audit's scores, and the model's report and record with them added."""

    audit: Audit
    report: str
    record: dict[str, Any]


def score_sheet(source: TableSource, model: Audited, against: Audited | None, encoding: str | None) -> Scored:
    """Score a model on a filled sheet."""
    description = model.known.description
    task, classes = description.task, description.classes
    if against:
        check_comparable(description, against.known.description)
    sample = read_sample(source, [audited.known for audited in (model, against) if audited], encoding)
    texts = [row.text for row in sample.rows]
    probabilities = model.predictor.predict_proba(texts)
    are_right = task.are_right(probabilities, sample.labels)
    audit = Audit.of(sample, probabilities, description)
    if against:
        were_right = right_by_names(sample, classes, against.predictor.predict_proba(texts), against.known.description)
        audit = Comparison(**vars(audit), gain=Gain.paired(are_right, were_right, sample.weights))
    if audit.skipped:
        warn(
            f"Left out: {counted(audit.skipped, 'skipped row')}. If those are the hard ones, the scores are "
            f"too high: were they all wrong, the accuracy would be {audit.accuracy_if_skipped_are_wrong:.0%}."
        )
    before = Verdict.of(model.known)
    result = before.after(AuditResult(audit.outcome, audit.guessing))
    verdict, wording = replace(before, audit=result), before.wording
    confidences = task.confidences(probabilities)
    with_texts = stored_config(model.known).get("report_texts", False)
    mistakes = [
        {
            "row": sample.rows[place].source_row,
            "text": excerpt(texts[place]) if with_texts else "",
            "label": wording.shown_label(sample.labels[place], classes),
            "predicted": wording.shown_label(probabilities[place], classes),
            "confidence": confidences[place],
        }
        for place in sorted(np.flatnonzero(~are_right), key=lambda place: -confidences[place])[:_MISTAKES_SHOWN]
    ]
    top = render("audit.html", audit=audit, verdict=verdict, wording=wording, mistakes=mistakes)
    return Scored(audit, _report_with(top, model.known), {**model.known.record, "audit": asdict(result)})


def _report_with(top: str, model: KnownModel) -> str:
    """Return a model's report with an audit's verdict at its top, in place of any other."""
    # A model from a plain Trainer has no report.
    page = model.attachment(REPORT) or render("base.html")
    return _TOP.sub(lambda _: top, _EARLIER_AUDIT.sub("", page), count=1)


def stored_config(model: KnownModel) -> dict[str, Any]:
    """Return the config that a model was fitted with. It is empty for one from a plain Trainer."""
    return yaml.safe_load(model.attachment(folder.CONFIG) or "") or {}
