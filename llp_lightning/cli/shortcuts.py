"""The flags of ``fit``, ``validate``, ``test`` and ``predict``, as a request to resolve. Nothing here imports torch."""

import os
import re
from argparse import BooleanOptionalAction
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from llp_lightning.cli.options import Parser, add_inputs, check_one_value, files_named, split_names
from llp_lightning.common.errors import require
from llp_lightning.common.precisions import PRECISIONS
from llp_lightning.recipes import RECIPES
from llp_lightning.recipes.config.files import config_files, flattened, short_key
from llp_lightning.recipes.config.resolve import INPUTS, Plan, Request, resolve
from llp_lightning.tables.formats.reading import FORMATS, file_format

_DESCRIPTIONS = {
    "fit": "Train a classifier, and save it as a model folder.",
    "validate": "Score a model on groups, without labels. Prints JSON.",
    "test": "Score a model on texts with true labels, in a column `label` (or --data.label_column). Prints JSON.",
    "predict": "Label a config's texts. Prints CSV, or writes the table that --out names.",
}
_READ = "the model folder that `fit` wrote, if there is no --ckpt_path"
_OUT = {"fit": "the model folder to write", "predict": f"the table to write, or else {_READ}"}
_EPILOG = """Every other flag is a config key, as in LightningCLI, and overrides the shortcuts and configs.{}

--print_config shows the resolved config. These list the other flags:
  --model.help LLPModule               the module's, each as --model.NAME
  --model.loss.help TVLoss             a loss's, each as --model.loss.NAME
  --data.help ProportionsDataModule    a data module's, each as --data.NAME
  --help-all                           the Trainer's and the recipes'"""
_EXAMPLES = """ For example:
  --model.loss TVLoss --model.loss.alpha 2 --model.lambda_ 0.01
  --model.max_length 512 --trainer.max_epochs 5 --seed_everything 1"""
_SHORTCUTS = (*INPUTS, "encoder", "finetune", "out", "wandb", "recipe", "ckpt_path", "precision", "wandb_texts")
_REPEATABLE = {"config", "c", "labels", "classes", "group-column"}
_ONLY_FOR_FIT = ("recipe", "select", "self_train", "save_model", "report_texts", "wandb_texts")


@dataclass(frozen=True)
class Invocation:
    """``table`` is where ``predict`` writes."""

    plan: Plan
    overwrite: bool
    table: Path | None


def parse_invocation(command: str, arguments: list[str]) -> Invocation:
    if os.environ.get("WANDB_SWEEP_ID"):
        arguments = with_nulls(arguments, "None")
    flags, overrides = _parser(command).parse_known_args(arguments)
    table = None
    if command == "predict" and flags.out and file_format(Path(flags.out)) and not Path(flags.out).is_dir():
        table, flags.out = Path(flags.out), None
    require(
        command == "fit" or not (flags.out and flags.ckpt_path),
        f"--out {flags.out} would not be written. "
        + (f"End it in {FORMATS}." if command == "predict" else "Remove it; the scores are printed."),
    )
    typed = _typed(overrides)
    for name in typed if command != "fit" else ():
        require(name.partition(".")[0] not in _ONLY_FOR_FIT, f"--{name} is for `fit`, not `{command}`. Remove it.")
    require(
        not (flags.labels and "data.labels" in typed), "--data.labels would replace --labels. Repeat --labels instead."
    )
    options = {name: getattr(flags, name) or None for name in _SHORTCUTS}
    options["other"] = flags.other
    options |= {name: split_names(options[name]) for name in ("group_column", "classes")}
    options["report_texts"] = flags.report_texts
    if flags.labels and len(flags.labels) == 1:
        options["labels"] = flags.labels[0]
    overrides = ["--help" if word == "--help-all" else word for word in overrides]
    return Invocation(resolve(Request(command, flags.config, options, {}, overrides, typed)), flags.overwrite, table)


def with_nulls(arguments: list[str], null: str) -> list[str]:
    """For a sweep's flags, in which the word ``null`` is no value. A shortcut would take it for a name, so it goes."""
    names = [
        word[2:].removesuffix(f"={null}") if re.fullmatch(rf"--[\w.-]+={null}", word) else "" for word in arguments
    ]
    kept = (
        (word, name) for word, name in zip(arguments, names, strict=True) if name.replace("-", "_") not in _SHORTCUTS
    )
    return [f"--{name}=null" if name else word for word, name in kept]


def _parser(command: str) -> Parser:
    parser = Parser(command, _DESCRIPTIONS[command], _EPILOG.format(_EXAMPLES * (command == "fit")))
    add_inputs(parser, required=False)
    fits = command == "fit"
    parser.set_defaults(overwrite=False, report_texts=None, wandb_texts=None, recipe=None)
    parser.add_argument("--out", metavar="PATH" if command == "predict" else "DIR", help=_OUT.get(command, _READ))
    if command in _OUT:
        parser.add_argument("--overwrite", action="store_true", help="replace what is at --out")
    parser.add_argument(
        "--encoder",
        metavar="NAME",
        help="a Hugging Face encoder or its folder; intfloat/e5-small-v2 by default"
        if fits
        else "where a checkpoint's encoder is, if it has moved",
    )
    parser.add_argument(
        "--finetune",
        action="store_true",
        help="train the encoder too: slower, and often more accurate"
        if fits
        else "as given to `fit`; a checkpoint or a model folder knows it",
    )
    parser.add_argument("--precision", choices=PRECISIONS, help="on a CPU, new fits are int8; 32-true is the exact one")
    parser.add_argument("--wandb", metavar="PROJECT", help="log to this Weights & Biases project")
    if fits:
        parser.add_argument("--wandb-texts", action="store_true", help="also send W&B 200 texts with their predictions")
        parser.add_argument(
            "--report-texts",
            action=BooleanOptionalAction,
            help="quote texts and their words in the model's report.html",
        )
        parser.add_argument("--recipe", metavar="NAME", help=f"how many fits to make: {', '.join(RECIPES)}")
    parser.add_argument(
        "--config", "-c", metavar="FILE", action="append", default=[], help="a YAML config; may be repeated"
    )
    parser.add_argument(
        "--ckpt_path", metavar="PATH", help="where to resume" if fits else "a checkpoint or a model folder"
    )
    return parser


def _typed(words: list[str]) -> dict[str, Any]:
    """The values of the flags that are config keys."""
    found: dict[str, Any] = {}
    lists = tuple(short_key(name) for name, *_ in _flags_in(words) if name.endswith("+"))
    for name, value, _ in _flags_in(words):
        # A flag that ends in + adds an item to a list, and each item has flags of its own.
        if (key := short_key(name)) in found and not key.startswith(lists):
            check_one_value(f"--{key}", found[key], value)
        found[key] = value
    return found


def _flags_in(words: Sequence[str]) -> Iterator[tuple[str, str, Sequence[str]]]:
    """Each flag's name, its value, and the words that it takes up."""
    starts = [place for place, word in enumerate(words) if re.match("--|-c$", word)]
    for start, end in pairwise([*starts, len(words)]):
        name, equals, value = words[start].lstrip("-").partition("=")
        yield name, value if equals else " ".join(words[start + 1 : end]), words[start:end]


def overridden(flags: Sequence[str], by: Sequence[str]) -> list[str]:
    """A study's own flags, without those that the later ones replace, and then the later ones."""
    later = {short_key(name) for name, *_ in _flags_in(by) if not name.endswith("+")} - _REPEATABLE
    return [word for name, _, words in _flags_in(flags) if short_key(name) not in later for word in words] + list(by)


def files_read(plan: Plan, config: dict[str, Any]) -> list[Path]:
    """The configs of a run, and the files that its resolved ``config`` names as data, encoder or checkpoint."""
    values = [value for key, value in flattened(config).items() if key.startswith("data.") or key == "model.encoder"]
    return files_named([*values, config_files(plan.request.configs), plan.settings.get("ckpt_path")])
