"""Put an audit's result into a report that was written before it."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from llp_lightning.answers.report.templating import excerpt, render
from llp_lightning.common.texts import Text

_MISTAKES_SHOWN = 200


class Mistake(NamedTuple):
    row: str
    text: Text
    label: str
    predicted: str
    confidence: float


def with_audit(
    page: str | None, audit: Any, mistakes: Sequence[Mistake], expected: float | None, with_texts: bool
) -> str:
    """Return the page with this audit in place of any earlier one.

    Comments in the page mark the places. Users' text is escaped, so it cannot pass for such a mark.
    """
    surest = sorted(mistakes, key=lambda mistake: -mistake.confidence)[:_MISTAKES_SHOWN]
    shown = [mistake._replace(text=excerpt(mistake.text) if with_texts else "") for mistake in surest]
    page = page or render("base.html")
    if "<!--audit-->" not in page:
        # A model from a plain Trainer has no report, and format 1's has no marks.
        before, end, after = page.partition("</section>" if "</section>" in page else "<main>")
        page = f"{before}{end}\n<!--accuracy--><!--/accuracy--><!--audit--><!--/audit-->{after}"
    parts = {
        "accuracy": render("audit_figure.html", audit=audit, expected=expected),
        "audit": render("audit.html", audit=audit, mistakes=shown),
        "unaudited": "",
    }
    return re.sub(r"(?s)<!--(\w+)-->.*?<!--/\1-->", lambda mark: _marked(mark[1], parts.get(mark[1], "")), page)


def _marked(name: str, content: str) -> str:
    return f"<!--{name}-->{content}<!--/{name}-->"
