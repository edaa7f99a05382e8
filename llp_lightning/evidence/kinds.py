"""The list of the kinds of evidence, and of all the inputs of a fit."""

import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter
from typing import Any, TypeVar

from llp_lightning._utils.errors import listed
from llp_lightning.evidence.base import Evidence, Form, Option
from llp_lightning.evidence.signals import TEACHER_TEXTS
from llp_lightning.io.table import TableSource

#: Every kind of evidence. Of those that can name the classes, the first that is given does.
KINDS: list[type[Evidence]] = [
    pkgutil.resolve_name(f"llp_lightning.evidence.{path}")
    for path in (
        "proportions.Proportions",
        "class_names.ClassNames",
        "descriptions.Descriptions",
        "keywords.Keywords",
        "patterns.Patterns",
        "votes.VoteColumns",
        "labels.Labels",
        "other.Other",
        "teacher.Teacher",
    )
]

MAX_TEXTS = 100_000
TEXTS = Option(
    "texts", Form.TABLE, "The texts: CSV, TSV, JSONL, a workbook or Parquet, or a folder of those.", "files.md#texts"
)
#: The options that say how any table of texts is read.
TEXT_OPTIONS = (
    Option("text_column", Form.NAME, "The column of texts, if that is neither `text` nor the only prose."),
    Option("pair_column", Form.NAME, "The column of second texts, for pairs, if that is not `text_pair`."),
    Option(
        "encoding",
        Form.NAME,
        "That of the text files that are not Unicode, such as cp1251. By default it is detected.",
        "files.md#any-table",
    ),
)
#: The options that say what is known of the texts.
EVIDENCE_OPTIONS = (
    *(kind.option for kind in KINDS),
    Option(
        "teacher_url",
        Form.NAME,
        "An OpenAI-compatible server that has the teacher, such as http://localhost:11434/v1. It is sent some texts.",
        "teachers.md#a-language-model",
    ),
    Option("teacher_texts", Form.COUNT, f"How many texts the teacher labels, {TEACHER_TEXTS} by default."),
    Option("group_column", Form.COLUMNS, "The columns that name a group. By default, those that both tables have."),
    Option(
        "multi_label", Form.SWITCH, "A text may have several classes, or none.", "evidence.md#several-classes-a-text"
    ),
    Option(
        "scale",
        Form.ENDS,
        "The proportions are mean ratings on this scale, and the labels are single ratings.",
        "evidence.md#mean-ratings",
    ),
    Option(
        "max_texts",
        Form.COUNT,
        f"The most texts to learn from, {MAX_TEXTS:,} by default. More are sampled, by whole groups where that can be.",
        "lakes.md#learning-from-a-lake",
    ),
)
INPUTS = {option.name: option for option in (TEXTS, *EVIDENCE_OPTIONS, *TEXT_OPTIONS)}

_ANNOTATIONS = {
    Form.TABLE: TableSource | None,
    Form.TABLES: list[str] | TableSource | None,
    Form.NAME: str | None,
    Form.NAMES: list[str] | None,
    Form.COLUMNS: str | list[str] | None,
    Form.COLUMNS_OR_MATRIX: list[str] | str | Any | None,
    Form.MODEL: str | Any | None,
    Form.SWITCH: bool,
    Form.ENDS: list[float] | None,
    Form.COUNT: int | None,
}
_Function = TypeVar("_Function", bound=Callable[..., Any])


def takes_options(options: Iterable[Option], passes_on: bool = False) -> Callable[[_Function], _Function]:
    """Show these options as the arguments of a function that takes them as keywords, for its help and for the parser.

    The function's docstring must end in its ``Args``. If it ``passes_on`` other keywords, it keeps its ``**``.
    """

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        *parameters, keywords = signature.parameters.values()
        function.__doc__ = inspect.cleandoc(function.__doc__ or "")
        for option in options:
            function.__doc__ += f"\n    {option.name}: {option.meaning}"
            if option.name not in signature.parameters:
                default = False if option.form is Form.SWITCH else None
                parameters.append(
                    Parameter(
                        option.name, Parameter.KEYWORD_ONLY, default=default, annotation=_ANNOTATIONS[option.form]
                    )
                )
        function.__signature__ = signature.replace(parameters=[*parameters, keywords] if passes_on else parameters)
        return function

    return decorate


def checked_inputs(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the value of every input in its plain form, with None for those that are not given."""
    if unknown := [name for name in values if name not in INPUTS]:
        raise TypeError(f"Unexpected keyword argument {listed(unknown)}.")
    return {name: option.checked(values.get(name)) for name, option in INPUTS.items()}


def kinds_in(inputs: Mapping[str, Any]) -> list[type[Evidence]]:
    """Return the kinds of evidence that these inputs give."""
    return [kind for kind in KINDS if kind.is_used(inputs)]
