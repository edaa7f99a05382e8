"""Put an audit's result into a report that was written before it."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from llp_lightning._utils.texts import Text
from llp_lightning.reporting.templating import excerpt, render
from llp_lightning.reporting.wording import wording_of
from llp_lightning.supervision.tasks.task import Task

_MISTAKES_SHOWN = 200
# Users' text is escaped, so it can pass for none of these. The top of format 1's report is only its verdict.
_TOP = re.compile(r'(?s)<div class="answers">.*?</ol>|<section class="verdict.*?</section>|(?<=<main>)(?=\s*</main>)')
_EARLIER_AUDIT = re.compile(r"(?s)<!--audit-->.*?<!--/audit-->")


class Mistake(NamedTuple):
    row: str
    text: Text
    label: str
    predicted: str
    confidence: float


def with_audit(
    page: str | None, audit: Any, task: Task, mistakes: Sequence[Mistake], expected: float | None, with_texts: bool
) -> str:
    """Return the page with a verdict that follows this audit, in place of any other. The surest mistakes come first."""
    shown = [
        mistake._replace(text=excerpt(mistake.text) if with_texts else "") for mistake in mistakes[:_MISTAKES_SHOWN]
    ]
    top = render("audit.html", audit=audit, wording=wording_of(task), mistakes=shown, expected=expected)
    # A model from a plain Trainer has no report.
    return _TOP.sub(lambda _: top, _EARLIER_AUDIT.sub("", page or render("base.html")), count=1)
