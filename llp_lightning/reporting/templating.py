"""The report's templates. They escape all that they are given."""

from typing import Any

import jinja2

from llp_lightning._utils.texts import Text, parts_of

REPORT = "report.html"

_CHARACTERS = 260
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("llp_lightning.reporting"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    percent=lambda share: f"{share:.0%}",
    distance=lambda share, wording: wording.shown_gap(share).replace("-", "−"),
    number="{:,}".format,
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def excerpt(text: Text) -> str:
    """Return the start of a text, on one line."""
    parts = [" ".join(part[: 4 * _CHARACTERS].split()) for part in parts_of(text)]
    return " ‖ ".join(part if len(part) <= _CHARACTERS else f"{part[:_CHARACTERS]}…" for part in parts)
