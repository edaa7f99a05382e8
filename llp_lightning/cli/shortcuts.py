"""Turn the shortcuts of ``fit``, ``validate``, ``test`` and ``predict`` into configs. Nothing here imports torch."""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from llp_lightning.cli.config_files import Layer, flag_name, flattened, read_layers
from llp_lightning.cli.options import Parser, add_inputs, split_names
from llp_lightning.cli.usable import check_usable_without_fit
from llp_lightning.configs import packaged_configs
from llp_lightning.errors import listed, require
from llp_lightning.messages import say
from llp_lightning.tables.reading import FORMATS, file_format

RECIPE_NAMES = ("single", "select", "self_train")

_DESCRIPTIONS = {
    "fit": "Train a classifier, and save it as a model folder.",
    "validate": "Score a model on groups, without labels. Prints JSON.",
    "test": "Score a model on texts with true labels, in a column `label` (or --data.label_column). Prints JSON.",
    "predict": "Label a config's texts. Prints CSV, or writes the table that --out names.",
}
_READ = "the model folder that `fit` wrote, if there is no --ckpt_path"
_OUT = {"fit": "the model folder to write", "predict": f"the table to write, or else {_READ}"}
_EPILOG = """Every other flag is LightningCLI's, and overrides the shortcuts and configs.{}

--print_config shows the resolved config. These list the other flags:
  --model.help LLPModule               the module's, each as --model.NAME
  --model.loss.help TVLoss             a loss's, each as --model.loss.NAME
  --data.help ProportionsDataModule    a data module's, each as --data.NAME
  --help-all                           the Trainer's and the recipes'"""
_EXAMPLES = """ For example:
  --model.loss TVLoss --model.loss.alpha 2 --model.lambda_ 0.01
  --model.max_length 512 --trainer.max_epochs 5 --seed_everything 1"""


@dataclass(frozen=True)
class Invocation:
    """A command line, taken apart.

    Attributes:
        packaged: The recipe's own configs.
        layers: The user's configs, then the shortcuts' values.
        flags: What is left for LightningCLI.
        settings: Everything that the user set, by flag name.
        table: Where ``predict`` writes.
        arguments: The command line as it was typed.
    """

    command: str
    recipe: str
    packaged: list[tuple[Path, Layer]]
    layers: list[tuple[Path | None, Layer]]
    flags: list[str]
    settings: dict[str, Any]
    overwrite: bool
    table: Path | None
    arguments: list[str]


def parse_invocation(command: str, arguments: list[str], finetunes_by_default: bool = False) -> Invocation:
    """``finetunes_by_default`` is what the chosen module class does, which only Lightning's parser can find out."""
    shortcuts, flags = _parser(command).parse_known_args(arguments)
    table = None
    if command == "predict" and shortcuts.out and file_format(Path(shortcuts.out)):
        table, shortcuts.out = (None, shortcuts.out) if Path(shortcuts.out).is_dir() else (Path(shortcuts.out), None)
    require(
        command == "fit" or not (shortcuts.out and shortcuts.ckpt_path),
        f"--out {shortcuts.out} would not be written. "
        + (f"End it in {FORMATS}." if command == "predict" else "Remove it; the scores are printed."),
    )
    typed = _typed(flags)
    if command != "fit":
        check_usable_without_fit(command, typed)
    layers: list[tuple[Path | None, Layer]] = [*read_layers(shortcuts.config), (None, _filled_in(shortcuts))]
    settings = {name: value for _, layer in layers for name, value in flattened(layer).items()} | typed
    if command == "test" and shortcuts.texts and not settings.get("data.test_texts"):
        layers[-1][1]["data"]["init_args"]["test_texts"] = shortcuts.texts
    recipe = settings.get("recipe") or _default_recipe(command, settings, bool(shortcuts.config))
    require(recipe in RECIPE_NAMES, f"There is no recipe {recipe!r}. Choose one of {listed(RECIPE_NAMES)}.")
    if command == "fit" and (shortcuts.proportions or shortcuts.keywords) and not finetunes_by_default:
        usual = _usual_recipe(settings)
        if "recipe" not in settings and usual != recipe:
            cause = "--config" if shortcuts.config else "--model.loss"
            say(f"With {cause}, the recipe is 'single': one plain fit. For the usual one, add --recipe {usual}.")
    finetune = str(settings.get("model.finetune", finetunes_by_default)).lower() == "true"
    packaged = read_layers([str(path) for path in packaged_configs(recipe, finetune)])
    for name in ("model", "data"):
        # Chosen from the start, so that it does not inherit the defaults of the packaged class.
        if (
            isinstance(settings.get(name), str)
            and re.fullmatch(r"[\w.]+", settings[name])
            and not settings[name].endswith((".yaml", ".yml", ".json"))
        ):
            packaged[0][1][name]["class_path"] = settings[name]
    if "data" not in settings:
        packaged[0][1]["data"]["class_path"] = _data_class(command, settings, flags)
    if command != "fit" and not shortcuts.config:
        # A model that is given new groups is scored on all of them.
        for _, layer in packaged:
            layer.get("data", {}).pop("init_args", None)
    flags = ["--help" if flag == "--help-all" else flag for flag in flags]
    return Invocation(command, recipe, packaged, layers, flags, settings, shortcuts.overwrite, table, arguments)


def _parser(command: str) -> Parser:
    parser = Parser(command, _DESCRIPTIONS[command], _EPILOG.format(_EXAMPLES * (command == "fit")))
    add_inputs(parser, required=False)
    fits = command == "fit"
    parser.set_defaults(overwrite=False, no_report_texts=False, recipe=None)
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
    parser.add_argument("--wandb", metavar="PROJECT", help="log to this Weights & Biases project")
    if fits:
        parser.add_argument("--no-report-texts", action="store_true", help="leave the texts out of report.html")
        parser.add_argument("--recipe", metavar="NAME", help=f"how many fits to make: {', '.join(RECIPE_NAMES)}")
    parser.add_argument(
        "--config", "-c", metavar="FILE", action="append", default=[], help="a YAML config; may be repeated"
    )
    parser.add_argument(
        "--ckpt_path", metavar="PATH", help="where to resume" if fits else "a checkpoint or a model folder"
    )
    return parser


def _filled_in(shortcuts: argparse.Namespace) -> Layer:
    def given(**values: Any) -> dict[str, Any]:
        return {name: value for name, value in values.items() if value}

    data = given(
        texts=shortcuts.texts,
        proportions=shortcuts.proportions,
        keywords=shortcuts.keywords,
        text_column=shortcuts.text_column,
        pair_column=shortcuts.pair_column,
        group_column=split_names(shortcuts.group_column),
        classes=split_names(shortcuts.classes),
    )
    model = given(encoder=shortcuts.encoder, finetune=shortcuts.finetune)
    top = given(out=shortcuts.out, wandb=shortcuts.wandb, recipe=shortcuts.recipe, ckpt_path=shortcuts.ckpt_path)
    top |= {"report_texts": False} if shortcuts.no_report_texts else {}
    return given(data=given(init_args=data), model=given(init_args=model)) | top


def _typed(flags: list[str]) -> dict[str, Any]:
    found = {}
    for flag, following in zip(flags, [*flags[1:], ""], strict=False):
        if flag.startswith("--"):
            name, equals, value = flag[2:].partition("=")
            found[flag_name(name)] = value if equals else following
    return found


def _default_recipe(command: str, settings: dict[str, Any], has_config: bool) -> str:
    names_loss = any(name == "model.loss" or name.startswith("model.loss.") for name in settings)
    if has_config or names_loss or command != "fit":
        return "single"
    return _usual_recipe(settings)


def _usual_recipe(settings: dict[str, Any]) -> str:
    has_bags = any(settings.get(f"data.{name}") for name in ("proportions", "bag_size", "group_column"))
    return "self_train" if settings.get("data.keywords") and not has_bags else "select"


def _data_class(command: str, settings: dict[str, Any], flags: list[str]) -> str:
    if settings.get("data.source"):
        return "llp_lightning.data.SimulatedDataModule"
    only_looks = any(flag.startswith("--print_config") or "help" in flag for flag in flags)
    require(
        settings.get("data.texts") or only_looks,
        f"Name the table of texts with --texts, or pass a --config. See `lightning {command} --help`.",
    )
    if not settings.get("data.proportions"):
        grouping = settings.get("data.group_column") or settings.get("data.classes")
        require(not grouping, "--group-column and --classes need --proportions.")
        if settings.get("data.keywords"):
            return "llp_lightning.data.KeywordsDataModule"
        if command in ("test", "predict"):
            return "llp_lightning.data.TextsDataModule"
        require(only_looks, "There is nothing to learn from. Pass --proportions, --keywords or both.")
    return "llp_lightning.data.ProportionsDataModule"
