"""From a plan to a run, through Lightning's parser, which checks each setting against its constructor."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import torch
import yaml
from jsonargparse import Namespace
from lightning import Trainer, seed_everything
from lightning.pytorch.cli import LightningArgumentParser
from lightning.pytorch.utilities.seed import isolate_rng

from llp_lightning.common.class_paths import build, describe
from llp_lightning.common.errors import InputError, mistake_behind, option, require
from llp_lightning.common.messages import muted
from llp_lightning.common.model_folders import is_model_folder
from llp_lightning.common.precisions import INT8, Precision, is_cpu
from llp_lightning.data import BagDataModule
from llp_lightning.model import folder
from llp_lightning.modules import LLPModule
from llp_lightning.modules.stored import module_in, read_checkpoint
from llp_lightning.recipes import RECIPES
from llp_lightning.recipes.config.files import Layer, flattened, full_key, nested
from llp_lightning.recipes.config.resolve import KEYS, TABLE_KEYS, Plan
from llp_lightning.recipes.config.usable import check_usable
from llp_lightning.recipes.run import Run
from llp_lightning.recipes.runtime.quiet import quiet_lightning
from llp_lightning.recipes.runtime.trainers import Trainers
from llp_lightning.recipes.select import SelectOptions
from llp_lightning.recipes.self_train import SelfTrainOptions
from llp_lightning.supervision import Selector

_NOISE = re.compile(r"Does not validate against|Subtypes:|Errors:|Given value|Expected a <class 'NoneType'>")


class _Parser(LightningArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        if cause := mistake_behind(ex):
            raise cause from None
        # In place of several pages of usage, and of every type that the value is not.
        lines = (line.strip(" -") for line in message.splitlines())
        kept = dict.fromkeys(line for line in lines if line and not _NOISE.match(line))
        raise InputError(
            "\n".join([*list(kept)[:8], f"The reference and {option('help')} list the settings."])
        ) from None


def _new_parser(command: str = "fit") -> _Parser:
    parser = _Parser(prog=f"lightning {command}")
    parser.add_argument("-c", "--config", action="config", help="A YAML config.")
    parser.add_argument("--seed_everything", type=bool | int, default=True, help="One seed gives one result.")
    parser.add_lightning_class_args(Trainer, "trainer")
    parser.add_lightning_class_args(LLPModule, "model", subclass_mode=True)
    parser.add_lightning_class_args(BagDataModule, "data", subclass_mode=True)
    parser.add_argument("--recipe", type=str, help="How many fits to make.")
    parser.add_argument("--out", type=str | None, help="The model folder. By default, `model` beside the logs.")
    parser.add_argument("--save_model", type=bool, default=True, help="Whether to write it; a sweep may not want to.")
    parser.add_argument("--report_texts", type=bool, default=False, help="Whether the report quotes texts.")
    parser.add_argument("--precision", type=Precision | None, help="By default int8 on a CPU, and else the fastest.")
    parser.add_argument("--tf32", type=bool, default=False, help="Whether a GPU multiplies float32 in TF32.")
    parser.add_argument("--wandb", type=str | None, help="A Weights & Biases project to log to.")
    parser.add_argument("--wandb_texts", type=bool, default=False, help="Whether W&B also gets some texts.")
    parser.add_argument("--select", type=SelectOptions, default=SelectOptions(), help="Options of the recipe select.")
    parser.add_class_arguments(SelfTrainOptions, "self_train", skip={"selector"}, instantiate=False)
    parser.add_subclass_arguments(
        Selector, "self_train.selector", default={"class_path": "llp_lightning.supervision.LOPS"}
    )
    parser.add_argument(
        "--ckpt_path", type=str | None, help="A checkpoint to resume from or to score, or a model folder."
    )
    return parser


_parser = cache(_new_parser)


def parse(plan: Plan) -> tuple[Plan, Namespace]:
    """The checked config, and the plan that it follows."""
    request = plan.request
    if "model" in plan.settings and "model.finetune" not in plan.settings and not request.finetunes_by_default:
        # A class may fine-tune by default, and then needs the recipe's other defaults, such as a lower rate.
        words = [word for word in request.overrides if not word.startswith("--print_config")]
        if _parsed(_parser(), _layers(plan), words).get("model.init_args.finetune"):
            return parse(plan.finetuning_by_default())
    # One that prints and exits keeps a note of that.
    parser = _new_parser(request.command) if request.only_looks else _parser()
    config = _parsed(parser, _layers(plan), request.overrides)
    if request.command == "fit":
        chosen, usual = flattened(config.as_dict()), _defaults(json.dumps(plan.defaults))
        given = {*request.typed, *plan.objects, *(KEYS.get(k, k) for k, v in request.options.items() if v is not None)}
        check_usable(
            plan.recipe.name, chosen, [k for k in plan.settings if k in given or chosen.get(k) != usual.get(k)]
        )
    return plan, config


@cache
def _defaults(layers: str) -> dict[str, Any]:
    plain = [
        {**layer, "data": {**layer.get("data", {}), "class_path": "BagDataModule"}} for layer in json.loads(layers)
    ]
    return flattened(_parsed(_parser(), plain, []).as_dict())


def _parsed(parser: _Parser, layers: Sequence[Layer], words: Sequence[str]) -> Namespace:
    return parser.parse_args(
        [*(f"--config={json.dumps(layer, ensure_ascii=False)}" for layer in layers if layer), *words]
    )


def _layers(plan: Plan) -> list[Layer]:
    """What a checkpoint or a folder says of its module comes before the user's settings, which so override it."""
    path, module = Path(str(plan.settings.get("ckpt_path"))).expanduser(), None
    if path.is_file():
        module = module_in(read_checkpoint(path))
    elif plan.request.command != "fit":
        path = Path(str(plan.settings.get("ckpt_path") or plan.settings.get("out"))).expanduser()
        module = folder.read_description(path).get("module") if is_model_folder(path) else None
    return [*plan.defaults, *([{"model": module}] if module else []), *plan.layers]


@contextmanager
def started(plan: Plan, writes_logs: bool) -> Iterator[tuple[Plan, Run]]:
    """The run, within its seed and its settings for torch. Afterwards those are the caller's again."""
    with quiet_lightning(), isolate_rng(), _own_settings():
        plan, config = parse(plan)
        if config.seed_everything is not False:
            seed = None if config.seed_everything is True else config.seed_everything
            require(seed is None or seed >= 0, f"{option('seed_everything')} must be 0 or more, not {seed}.")
            drawn = seed_everything(seed and seed % 2**32, workers=True, verbose=False)
            config.seed_everything = seed or drawn
            os.environ["PL_GLOBAL_SEED"] = str(config.seed_everything)
        if config.tf32:
            torch.set_float32_matmul_precision("high")
        run = _run(plan, config, writes_logs)
        run.trainers.start_processes()
        with muted(not run.trainers.is_first_process):
            yield plan, run


@contextmanager
def _own_settings() -> Iterator[None]:
    before = {name: os.environ.get(name) for name in ("PL_GLOBAL_SEED", "PL_SEED_WORKERS", "CUBLAS_WORKSPACE_CONFIG")}
    precision, benchmark = torch.get_float32_matmul_precision(), torch.backends.cudnn.benchmark
    determinism = torch.get_deterministic_debug_mode()
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(precision)
        torch.set_deterministic_debug_mode(determinism)
        torch.backends.cudnn.benchmark = benchmark
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


def instantiate(config: Namespace) -> Namespace:
    try:
        return _parser().instantiate(config)
    except ValueError as error:
        raise mistake_behind(error) or error from None


def _precision(plan: Plan, config: Namespace) -> str | None:
    """Of ``precision`` and ``trainer.precision``, one that was typed overrides one from a file."""
    if "trainer.precision" not in plan.request.typed:
        return config.precision
    if not (plan.request.options.get("precision") or "precision" in plan.request.typed):
        return None
    # Lightning also takes 32 for 32-true, and bf16 for bf16-mixed.
    require(
        config.precision in (None, INT8) or config.precision.startswith(str(config.trainer.precision)),
        f"{option('precision')} and {option('trainer.precision')} differ. Remove one of them.",
    )
    return config.precision


def dumped(plan: Plan, config: Namespace) -> dict[str, Any]:
    """The resolved config as plain values, without the other recipes' options."""
    stored = yaml.safe_load(_parser().dump(config, skip_unset=False, skip_validation=True))
    # The parser's own dump turns a name such as 1e3 into a number.
    for name, value in vars(config.data.get("init_args", Namespace())).items():
        if isinstance(value, str) or (isinstance(value, list) and all(isinstance(item, str) for item in value)):
            stored["data"]["init_args"][name] = value
    return {key: value for key, value in stored.items() if key not in {"ckpt_path", *RECIPES} - {plan.recipe.name}}


def _names_files(name: str, value: Any) -> bool:
    """Only the labels may be a list of files. Any other list is a table."""
    values = value if name == "labels" and isinstance(value, list | tuple) else [value]
    return all(isinstance(one, str | os.PathLike) for one in values)


def _spelled(value: Any) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else repr(value)


def _run(plan: Plan, config: Namespace, writes_logs: bool) -> Run:
    stored = dumped(plan, config)
    tables = {key.removeprefix("data."): value for key, value in plan.objects.items() if key.startswith("data.")}
    for key, value in plan.objects.items():
        # A table that was passed as an object stays out of the config, and so out of the model folder.
        is_table = key in TABLE_KEYS and not _names_files(key.removeprefix("data."), value)
        nested({key: None if is_table else json.loads(json.dumps(describe(value), default=_spelled))}, into=stored)
        if not key.startswith("data."):
            config[full_key(key)] = value
    if tables:
        # The parser would copy and compare them.
        del config["data"]
    made = instantiate(config)
    data = build(stored["data"], BagDataModule, **tables) if tables else made.data
    settings = dict(vars(made.trainer))
    for name in () if writes_logs else ("logger", "enable_checkpointing"):
        settings[name] = settings[name] or False
    options = SelfTrainOptions(**vars(made.self_train)) if plan.recipe.name == "self_train" else made.select
    trainers = Trainers(settings, config.wandb, _precision(plan, config))
    require(
        not config.wandb_texts or trainers.wandb_loggers or plan.request.command != "fit",
        f"{option('wandb_texts')} has no effect without {option('wandb')}. Add that, or remove it.",
    )
    # A stored model brings its own precision.
    is_new = plan.request.command == "fit" and not config.ckpt_path
    made.model.vector_precision = trainers.asked_precision or (INT8 if is_new and is_cpu(trainers.device) else None)
    return Run(data, made.model, trainers, options, stored, config.ckpt_path)
