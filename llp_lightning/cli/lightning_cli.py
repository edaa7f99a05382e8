"""The LightningCLI behind ``fit``, ``validate``, ``test`` and ``predict``."""

import copy
import json
import os
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NoReturn, TextIO

import torch
import yaml
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from llp_lightning.cli import evaluation
from llp_lightning.cli.config_files import flag_name, flattened
from llp_lightning.cli.shortcuts import Invocation, parse_invocation
from llp_lightning.cli.stored import checkpoint_layer
from llp_lightning.cli.usable import check_usable
from llp_lightning.data import BagDataModule
from llp_lightning.errors import InputError, require
from llp_lightning.folder import check_model_path
from llp_lightning.messages import warn
from llp_lightning.modules import LLPModule
from llp_lightning.report.page import REPORT, attach_report
from llp_lightning.supervision import Selector
from llp_lightning.training import Run, Trainers, train
from llp_lightning.training.head_fit import SelectOptions
from llp_lightning.training.loggers import finish_logging, start_logging
from llp_lightning.training.quiet import quiet_lightning
from llp_lightning.training.round_loop import SelfTrainOptions

_PARSER_ADVICE = "See --help for how to list the flags, or --print_config."
_PARSER_NOISE = re.compile(
    r"Does not validate against|Subtypes:|Errors:|Given value|Expected a <class 'NoneType'>|"
    + re.escape(_PARSER_ADVICE)
)


def run_lightning(invocation: Invocation) -> "WeakSupervisionCLI":
    # They announce jsonargparse 5, which is not allowed here, and LightningCLI itself sets them off.
    os.environ.setdefault("JSONARGPARSE_DEPRECATION_WARNINGS", "off")
    with quiet_lightning():
        return WeakSupervisionCLI(invocation)


class _Parser(LightningArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        # In place of several pages of usage, and of every type that the value is not.
        lines = (line.strip(" -") for line in message.splitlines())
        kept = dict.fromkeys(line for line in lines if line and not _PARSER_NOISE.match(line))
        raise InputError("\n".join([*list(kept)[:8], _PARSER_ADVICE])) from None


class WeakSupervisionCLI(LightningCLI):
    """Runs a recipe where LightningCLI would call ``Trainer.fit``."""

    def __init__(self, invocation: Invocation) -> None:
        self.invocation = invocation
        self.results: TextIO = sys.stdout
        super().__init__(
            LLPModule,
            BagDataModule,
            subclass_mode_model=True,
            subclass_mode_data=True,
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            parser_class=_Parser,
            parser_kwargs={
                "prog": "lightning",
                "parser_mode": "omegaconf+",
                invocation.command: {"parser_mode": "omegaconf+"},
            },
        )

    def subcommands(self) -> dict[str, set[str]]:  # type: ignore[override]
        # Building the parsers of the other three would take seconds.
        command = self.invocation.command
        return {command: LightningCLI.subcommands()[command] | {"weights_only", "verbose", "return_predictions"}}

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--recipe", type=str, help="How many fits to make.")
        parser.add_argument("--out", type=str | None, help="The model folder. By default, `model` beside the logs.")
        parser.add_argument(
            "--save_model", type=bool, default=True, help="Whether to write it; a sweep may not want to."
        )
        parser.add_argument("--report_texts", type=bool, default=True, help="Whether the report quotes texts.")
        parser.add_argument("--tf32", type=bool, default=False, help="Whether a GPU multiplies float32 in TF32.")
        parser.add_argument("--wandb", type=str | None, help="A Weights & Biases project to log to.")
        parser.add_argument(
            "--select", type=SelectOptions, default=SelectOptions(), help="Options of the recipe select."
        )
        parser.add_class_arguments(SelfTrainOptions, "self_train", skip={"selector"}, instantiate=False)
        parser.add_subclass_arguments(
            Selector, "self_train.selector", default={"class_path": "llp_lightning.supervision.LOPS"}
        )

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        command, settings = self.invocation.command, self.invocation.settings
        if "model" in settings and "model.finetune" not in settings:
            # A class may fine-tune by default, and then needs the recipe's other defaults, such as a lower rate.
            flags = [flag for flag in self.invocation.flags if not flag.startswith("--print_config")]
            if flattened(self._parsed(parser, self._layers(), flags)[command].as_dict()).get("model.finetune"):
                self.invocation = parse_invocation(command, self.invocation.arguments, finetunes_by_default=True)
        self.config = self._parsed(parser, self._layers(), self.invocation.flags)
        if command == "fit":
            self._check_usable(parser)

    def _layers(self) -> list[dict[str, Any]]:
        stored = Path(str(self.invocation.settings.get("ckpt_path")))
        packaged, own = (
            [layer for _, layer in layers] for layers in (self.invocation.packaged, self.invocation.layers)
        )
        return [*packaged, *([checkpoint_layer(stored)] if stored.is_file() else []), *own]

    def _parsed(self, parser: LightningArgumentParser, layers: list[dict[str, Any]], flags: list[str]) -> Any:
        configs = [f"--config={json.dumps(layer)}" for layer in layers if layer]
        return parser.parse_args([self.invocation.command, *configs, *flags])

    def _check_usable(self, parser: LightningArgumentParser) -> None:
        invocation, command = self.invocation, self.invocation.command
        chosen = flattened(self.config[command].as_dict())
        plain = [
            {**layer, "data": {**layer.get("data", {}), "class_path": "BagDataModule"}}
            for _, layer in invocation.packaged
        ]
        defaults = flattened(self._parsed(parser, plain, [])[command].as_dict())
        typed = {flag_name(flag[2:].partition("=")[0]) for flag in invocation.flags if flag.startswith("--")}
        changed = [name for name in invocation.settings if name in typed or chosen.get(name) != defaults.get(name)]
        check_usable(invocation.recipe, chosen, changed)

    def _parse_ckpt_path(self) -> None:
        """LightningCLI would let a checkpoint's settings override the command line. Here they come first."""

    def instantiate_trainer(self, **kwargs: Any) -> Any:
        settings = {**self._get(self.config_init, "trainer")}
        if self.subcommand != "fit" and settings["logger"] is None:
            settings["logger"] = False
        torch.set_float32_matmul_precision("high" if self._get(self.config, "tf32") else "highest")
        self.trainers = Trainers(settings, self._get(self.config, "wandb"))
        return self.trainers.make()

    def _run_subcommand(self, subcommand: str) -> None:
        # Only results go to standard output, whatever a callback or a logger prints.
        with redirect_stdout(sys.stderr):
            if subcommand == "fit":
                self._fit()
            else:
                stored = self._get(self.config, "ckpt_path") or self._get(self.config, "out")
                evaluation.evaluate(self.invocation, self.model, self.datamodule, self.trainers, stored, self.results)

    def _resolved_config(self) -> dict[str, Any]:
        config = yaml.safe_load(self._parser("fit").dump(self.config["fit"], skip_none=False))
        unused = {"ckpt_path", *({"select", "self_train"} - {self.invocation.recipe})}
        return {key: value for key, value in config.items() if key not in unused}

    def _fit(self) -> None:
        trainers, recipe = self.trainers, self.invocation.recipe
        given, saves, ckpt_path = (self._get(self.config, key) for key in ("out", "save_model", "ckpt_path"))
        require(saves or not given, "--out has no effect with --save_model false. Remove one of them.")
        require(ckpt_path is None or Path(ckpt_path).is_file(), f"There is no checkpoint file {ckpt_path}.")
        if given:
            check_model_path(Path(given).expanduser(), self.invocation.overwrite)
        trainers.start_processes()
        self.datamodule.training_bags(0)
        config = self._resolved_config()
        config_text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        out = Path(given).expanduser() if given else trainers.log_folder / "model"
        if trainers.is_first_process:
            if saves:
                check_model_path(out, self.invocation.overwrite)
            start_logging(trainers.loggers, flattened(config))
            if trainers.log_folder != trainers.root:
                trainers.log_folder.mkdir(parents=True, exist_ok=True)
                (trainers.log_folder / "config.yaml").write_text(config_text, encoding="utf-8")
        run = Run(self.datamodule, lambda: copy.deepcopy(self.model), trainers, ckpt_path, config_text)
        options = self._get(self.config_init, recipe)
        try:
            self.classifier, findings = train(
                recipe, run, SelfTrainOptions(**options) if recipe == "self_train" else options
            )
        finally:
            if trainers.is_first_process:
                finish_logging(trainers.loggers, failed=sys.exception() is not None)
        if not trainers.is_first_process:
            return
        record = self.classifier.record
        warn(*(line for line in record["warnings"] if line not in self.datamodule.corpus.warnings))
        if saves:
            attach_report(self.classifier, findings, self._get(self.config, "report_texts"))
            self.classifier.save(out, self.invocation.overwrite)
        print(
            *[f"Saved the model in {out}. Open {out / REPORT} to see whether to trust it."] * saves,
            *record["summary"],
            sep="\n",
            file=self.results,
        )
