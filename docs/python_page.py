"""Write `python.md` from the docstrings of the public names. `update_reference.py` runs this.

A class's public attributes are those under `Attributes` in its docstring. Its public methods and properties are those
that `SECTIONS` and `MEMBERS` name.
"""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import griffe

from llp_lightning.evidence.kinds import INPUTS

INTRODUCTION = """\
<!-- Do not edit this page. `python docs/update_reference.py` writes it from the docstrings. -->

# Python reference

What this page names is public, as the [reference](reference.md) defines it. A subclass also takes its parent's
arguments, by keyword. In a signature, the arguments after `*` are given by keyword.

A *table* is a path or a URL, a folder, a glob, a list of paths, a pandas, polars or Arrow frame, an Arrow dataset
or record batch, a `Dataset`, a dict of columns, or a list of texts or of dicts. A *text* is a string, or a tuple of two
for a pair. In a shape, N counts texts, B bags, C classes and D dimensions."""

#: Each module's headings, with the names under each. Links point at the headings, so add new ones and change none.
SECTIONS = {
    "llp_lightning": [
        "fit",
        "check",
        "TextClassifier",
        "TextClassifier.load",
        "TextClassifier.save TextClassifier.export",
        "TextClassifier.predict TextClassifier.predict_proba",
        "TextClassifier.label TextClassifier.shares TextClassifier.changes TextClassifier.audit_sample",
        "TextClassifier.labeller TextClassifier.distil",
        "TextClassifier.audit",
        "BagClassifier",
        "BagClassifier.fit",
        "BagClassifier.predict",
        "BagClassifier.predict_proba",
        "BagClassifier.score",
        "InputError",
    ],
    "llp_lightning.losses": [
        "BagLoss",
        "CountLoss DLLPLoss MeanLoss OracleLoss",
        "TVLoss SSCLoss LLPSelfCLRLoss",
        "PredictedBags",
        "CountRanges",
        "generalization_bound",
    ],
    "llp_lightning.losses.testing": ["check_loss"],
    "llp_lightning.modules": ["LLPModule", "BertModule RobertaModule DistilBertModule LongformerModule"],
    "llp_lightning.data": [
        "BagDataModule",
        "TextsDataModule EvidenceDataModule KeywordsDataModule ProportionsDataModule",
        "SimulatedDataModule",
        "RottenTomatoes IMDB FinancialPhraseBank Hyperpartisan MedicalQuestionPairs AGNews NewsgroupsCoarse "
        "NewsgroupsFine",
        "Corpus",
        "LabelledTexts",
        "BagBatch",
        "TextBatch",
    ],
    "llp_lightning.supervision": [
        "Bags",
        "Bags.from_counts Bags.from_labels",
        "Selector",
        "Standard OptimalFilter",
        "LOPS Random Probability Entropy MCDropout Stability O2UNet RankingSelector",
        "ProbeRecord",
        "match_keywords",
        "Matches",
    ],
    "llp_lightning.callbacks": ["LOPSCallback"],
}

#: The properties and methods that are shown within their class's section.
MEMBERS = {
    "TextClassifier": "classes",
    "BagLoss": "forward",
    "PredictedBags": "sizes probabilities predicted_counts predicted_shares log_predicted_shares target_counts "
    "target_shares sum mean",
    "LLPModule": "dimension forward embed build_head predict_bags bag_losses probe_step predict_step configure_model "
    "to_classifier load_from_checkpoint",
    "BagDataModule": "corpus classes load_corpus load_test",
    "SimulatedDataModule": "load_splits class_of",
    "Corpus": "with_keywords",
    "Selector": "select has_seen_enough",
    "RankingSelector": "scores",
    "ProbeRecord": "first_correct learning_order",
    "Matches": "keywords_in",
    "LOPSCallback": "record learning_order kept",
}

#: The classes that are named as parents. Any other inheritance may change.
BASE_CLASSES = {
    "BagLoss",
    "LLPModule",
    "BagDataModule",
    "TextsDataModule",
    "EvidenceDataModule",
    "SimulatedDataModule",
    "Selector",
    "RankingSelector",
}

#: What a reader is shown for the type aliases that are not public.
PLAIN_TYPES = {
    "TableSource": "table",
    "Text": "text",
    "os.PathLike[str]": "Path",
    "Pooling": "str",
    "Precision": "str",
    "Schedule": "str",
    "Basis": "str",
    "BagProtocol": "str",
}


def python_page() -> str:
    """Return the whole page."""
    blocks = [INTRODUCTION]
    for module, sections in SECTIONS.items():
        blocks += [f"## `{module}`", inspect.getdoc(pkgutil.resolve_name(module)) or ""]
        for names in map(str.split, sections):
            if len(names) > 1:
                blocks.append("### " + ", ".join(f"`{name}`" for name in names))
            for name in names:
                blocks += entry(module, name, level=4 if len(names) > 1 else 3)
    return "\n\n".join(blocks) + "\n"


def entry(module: str, name: str, level: int) -> Iterator[str]:
    """Give the Markdown blocks of a function, a method or a class, and then those of a class's methods."""
    thing = pkgutil.resolve_name(f"{module}:{name}")
    yield f"{'#' * level} `{name}`"
    arguments = documented_arguments(thing)
    if arguments or not inspect.isclass(thing):
        yield signature(name, thing)
    for text in parsed(thing, "text"):
        yield text.strip()
    if parent := public_parent(thing):
        ending = "" if arguments else ", and adds no arguments"
        yield f"It is a subclass of [`{parent}`](#{parent.lower()}){ending}."
    yield from argument_blocks(thing)
    for result in parsed(thing, "returns"):
        # Griffe takes what comes before a colon for a type.
        yield "**Returns:** " + one_line(": ".join(filter(None, [result.annotation, result.description])))
    members = {member: getattr(thing, member) for member in MEMBERS.get(name, "").split()}
    methods = [member for member, value in members.items() if callable(value)]
    rows = [[f"`{attribute.name}`", attribute.description] for attribute in parsed(thing, "attributes")]
    rows += [[f"`{member}`", value.__doc__] for member, value in members.items() if member not in methods]
    if rows:
        yield table(["member", "meaning"], rows)
    for _, example in parsed(thing, "examples"):
        yield f"```pycon\n{example}\n```"
    for method in methods:
        yield from entry(module, f"{name}.{method}", level + 1)


def parsed(thing: Any, kind: str) -> list[Any]:
    """Return the items in one kind of section of a docstring. It is read at run time, when it has the inputs too."""
    sections = griffe.Docstring(thing.__doc__ or "").parse(
        "google", warnings=False, returns_multiple_items=False, returns_named_value=False
    )
    values = [section.value for section in sections if section.kind.value == kind]
    return values if kind == "text" else [item for value in values for item in value]


def ancestors(kind: type) -> list[type]:
    """Return a class, and then its ancestors within the package."""
    return [ancestor for ancestor in kind.__mro__ if ancestor.__module__.startswith("llp_lightning")]


def public_parent(thing: Any) -> str | None:
    parents = ancestors(thing)[1:] if inspect.isclass(thing) else []
    return next((parent.__name__ for parent in parents if parent.__name__ in BASE_CLASSES), None)


def function_of(thing: Any) -> Any:
    """Return the function that takes a thing's arguments, or None for a class that adds none to a public parent's."""
    if not inspect.isclass(thing):
        return thing
    for kind in ancestors(thing):
        if kind is not thing and kind.__name__ in BASE_CLASSES:
            break
        if "__init__" in vars(kind):
            return vars(kind)["__init__"]
    return None


def parameters(thing: Any) -> dict[str, inspect.Parameter]:
    function = function_of(thing)
    found = inspect.signature(function).parameters if function else {}
    return {name: parameter for name, parameter in found.items() if name != "self"}


def documented_arguments(thing: Any) -> dict[str, griffe.DocstringParameter]:
    """Return what the docstrings say of each argument, in order. A class may leave that to one of its ancestors."""
    holders = [thing]
    if inspect.isclass(thing):
        holders = [holder for kind in ancestors(thing) for holder in (kind, vars(kind).get("__init__"))]
    found = {item.name.lstrip("*"): item for holder in reversed(holders) for item in parsed(holder, "parameters")}
    return {name: found[name] for name in parameters(thing) if name in found}


def signature(name: str, thing: Any) -> str:
    """Write a call with the names of the public arguments."""
    documented = documented_arguments(thing)
    bare = [
        inspect.Parameter(argument, parameter.kind)
        for argument, parameter in parameters(thing).items()
        if argument in documented or parameter.kind is parameter.VAR_KEYWORD
    ]
    return f"`{name.rpartition('.')[2]}{inspect.Signature(bare)}`"


def argument_blocks(thing: Any) -> Iterator[str]:
    """Give the table of arguments. The inputs are only named, as `reference.md` has their table."""
    rows, inputs = [], []
    for name, documented in documented_arguments(thing).items():
        if name in INPUTS and documented.description == INPUTS[name].meaning:
            inputs.append(f"`{name}`")
            continue
        parameter = parameters(thing)[name]
        default = "" if parameter.default is parameter.empty else f"`{parameter.default!r}`"
        kind = documented.annotation or written_type(function_of(thing), name)
        rows.append([f"`{documented.name}`", f"`{kind}`", default, documented.description])
    if inputs:
        yield f"These arguments are among the [inputs](reference.md#inputs): {', '.join(inputs)}."
    if rows:
        yield table(["argument", "type", "default", "meaning"], rows)


@cache
def source_tree() -> Any:
    return griffe.load("llp_lightning", search_paths=[Path(__file__).parents[1]])


def written_type(function: Any, argument: str) -> str:
    """Return an argument's type as the source has it, which is the same under every version of Python."""
    path = f"{function.__module__}.{function.__qualname__}".removeprefix("llp_lightning.")
    annotation = str(source_tree()[path].parameters[argument].annotation)
    for alias, plain in PLAIN_TYPES.items():
        annotation = re.sub(rf"\b{re.escape(alias)}(?!\w)", plain, annotation)
    return annotation


def one_line(text: str) -> str:
    return " ".join(text.split())


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(one_line(cell).replace("|", r"\|") for cell in row) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
