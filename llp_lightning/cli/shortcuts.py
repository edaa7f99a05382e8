"""The flags of ``fit``, ``validate``, ``test`` and ``predict``, as a request. Nothing here imports torch."""

import os
import re
from argparse import BooleanOptionalAction
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from llp_lightning._utils.errors import require
from llp_lightning._utils.precisions import PRECISIONS
from llp_lightning.cli.options import Parser, add_options, files_named, inputs_in
from llp_lightning.evidence.base import Form
from llp_lightning.evidence.kinds import INPUTS
from llp_lightning.io.formats.paths import FORMATS, file_format
from llp_lightning.training.config.files import config_files, flattened, short_key
from llp_lightning.training.config.request import KEYS, Request, flags_in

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
# The flags that stand for a config key, beside those of the inputs.
_SHORTCUTS = ("encoder", "finetune", "out", "wandb", "recipe", "ckpt_path", "precision", "wandb_texts")
_REPEATABLE = {"config", "c"} | {
    name.replace("_", "-") for name, option in INPUTS.items() if option.form is Form.TABLES or option.takes_names
}
_ONLY_FOR_FIT = ("recipe", "select", "self_train", "save_model", "report_texts", "wandb_texts")


@dataclass(frozen=True)
class Invocation:
    """A command line.

    Attributes:
        request: The config that it asks for.
        overwrite: Whether what is at ``--out`` may be replaced.
        table: Where ``predict`` writes, if not to standard output.
    """

    request: Request
    overwrite: bool
    table: Path | None


def parse_invocation(command: str, arguments: list[str]) -> Invocation:
    if os.environ.get("WANDB_SWEEP_ID"):
        arguments = with_nulls(arguments, "None")
    flags, others = _parser(command).parse_known_args(arguments)
    table = None
    if command == "predict" and flags.out and file_format(Path(flags.out)) and not Path(flags.out).is_dir():
        table = Path(flags.out)
        flags.out = None
    require(
        command == "fit" or not flags.out or flags.ckpt_path in (None, "", "null"),
        f"--out {flags.out} would not be written. "
        + (f"End it in {FORMATS}." if command == "predict" else "Remove it; the scores are printed."),
    )
    options = inputs_in(flags) | {name: getattr(flags, name) or None for name in _SHORTCUTS}
    options["report_texts"] = flags.report_texts
    values = {KEYS.get(name, name): value for name, value in options.items() if value is not None}
    # These flags are spelled as their config keys are, so `null` takes back a value, as in LightningCLI.
    values |= {key: None for key in ("recipe", "ckpt_path", "wandb") if values.get(key) == "null"}
    request = Request(command, flags.config, values, ["--help" if word == "--help-all" else word for word in others])
    for key in request.flag_values:
        is_for_fit = key.partition(".")[0] in _ONLY_FOR_FIT
        require(command == "fit" or not is_for_fit, f"--{key} is for `fit`, not `{command}`. Remove it.")
    require(
        not (flags.labels and "data.labels" in request.flag_values),
        "--data.labels would replace --labels. Repeat --labels instead.",
    )
    return Invocation(request, flags.overwrite, table)


def with_nulls(arguments: list[str], null: str) -> list[str]:
    """Read a sweep's flags, in which the word ``null`` is no value. A shortcut would take it for a name, so it goes."""
    words = []
    for word in arguments:
        name = word[2:].removesuffix(f"={null}")
        if not re.fullmatch(rf"--[\w.-]+={null}", word):
            words.append(word)
        elif name.replace("-", "_") not in (*INPUTS, *_SHORTCUTS):
            words.append(f"--{name}=null")
    return words


def _parser(command: str) -> Parser:
    fits = command == "fit"
    parser = Parser(command, _DESCRIPTIONS[command], _EPILOG.format(_EXAMPLES if fits else ""))
    add_options(parser, INPUTS.values())
    parser.set_defaults(overwrite=False, report_texts=None, wandb_texts=None, recipe=None)
    parser.add_argument("--out", metavar="PATH" if command == "predict" else "DIR", help=_OUT.get(command, _READ))
    if command in _OUT:
        parser.add_argument("--overwrite", action="store_true", help="replace what is at --out")
    parser.add_argument(
        "--encoder",
        metavar="NAME",
        help="a Hugging Face encoder or its folder; by default, one for the texts' language"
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
            help="quote texts, their words and the groups' keys in the model's report.html",
        )
        parser.add_argument(
            "--recipe", metavar="NAME", help="select, self_train or single; by default, by the evidence"
        )
    parser.add_argument(
        "--config", "-c", metavar="FILE", action="append", default=[], help="a YAML config; may be repeated"
    )
    parser.add_argument(
        "--ckpt_path", metavar="PATH", help="where to resume" if fits else "a checkpoint or a model folder"
    )
    return parser


def overridden(words: Sequence[str], by: Sequence[str]) -> list[str]:
    """Return a study's own flags, without those that the later ones replace, and then the later ones."""
    later = {short_key(flag.name) for flag in flags_in(by) if not flag.name.endswith("+")} - _REPEATABLE
    kept = [flag for flag in flags_in(words) if short_key(flag.name) not in later]
    return [*(word for flag in kept for word in flag.words), *by]


def files_read(request: Request, config: dict[str, Any]) -> list[Path]:
    """List a run's config files, and the files that its resolved ``config`` names as data, encoder or checkpoint."""
    values = [value for key, value in flattened(config).items() if key.startswith("data.") or key == "model.encoder"]
    return files_named([*values, config_files(request.configs), request.given.get("ckpt_path")])
