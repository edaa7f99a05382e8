"""Start a run from its config, and afterwards leave the process as it was found."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from jsonargparse import Namespace
from lightning import seed_everything
from lightning.pytorch.utilities.seed import isolate_rng

from llp_lightning._utils.environment import environment
from llp_lightning._utils.errors import option, require
from llp_lightning._utils.hardware import at_most_threads
from llp_lightning._utils.messages import log, muted, say
from llp_lightning._utils.precisions import INT8, is_cpu
from llp_lightning.inference.classifier import TextClassifier
from llp_lightning.modules.building import choose_encoder
from llp_lightning.training.checks import check_inputs, try_saving
from llp_lightning.training.config.config import Config
from llp_lightning.training.config.files import as_yaml, escape_interpolations, flattened
from llp_lightning.training.config.request import Request
from llp_lightning.training.examine import examine
from llp_lightning.training.inputs import FitInputs
from llp_lightning.training.recipes import SINGLE
from llp_lightning.training.runtime.loggers import logging_to
from llp_lightning.training.runtime.quiet import quiet_lightning
from llp_lightning.training.runtime.trainers import Trainers

_ENVIRONMENT = ("PL_GLOBAL_SEED", "PL_SEED_WORKERS", "CUBLAS_WORKSPACE_CONFIG")


@contextmanager
def started(request: Request, writes_logs: bool) -> Iterator[tuple[Config, FitInputs]]:
    """Give a request's config and the objects that it describes, within their seed and their settings for torch."""
    with quiet_lightning(), isolate_rng(), _restoring_settings(), at_most_threads():
        config = Config.of(request)
        for flag in request.flags:
            if flag.startswith("--print_config"):
                config.show(flag)
        _seed(config.values)
        inputs = _instantiate(config, writes_logs)
        if inputs.settings.tf32:
            torch.set_float32_matmul_precision("high")
        inputs.trainers.start_processes()
        with muted(not inputs.trainers.is_first_process):
            yield config, inputs


def train(config: Config, inputs: FitInputs, will_be_saved: bool = False) -> TextClassifier:
    """Fit a model, as one run of each logger. The command and Python both come here."""
    check_inputs(inputs)
    # The usual recipes need no explaining. One that a setting has picked may be a surprise.
    (say if config.recipe is SINGLE else log)(config.announcement)
    choose_encoder(inputs.template, inputs.corpus.texts)
    say(f"Loading the encoder {inputs.template.encoder_name}.")
    try_saving(inputs, will_be_saved)
    loggers = inputs.trainers.loggers if inputs.trainers.is_first_process else []
    with logging_to(loggers, flattened(config.as_dict())):
        return examine(config.recipe.run(inputs), inputs, config.recipe.name)


@contextmanager
def _restoring_settings() -> Iterator[None]:
    precision = torch.get_float32_matmul_precision()
    benchmark = torch.backends.cudnn.benchmark
    determinism = torch.get_deterministic_debug_mode()
    try:
        with environment(**{name: os.environ.get(name) for name in _ENVIRONMENT}):
            yield
    finally:
        torch.set_float32_matmul_precision(precision)
        torch.set_deterministic_debug_mode(determinism)
        torch.backends.cudnn.benchmark = benchmark


def _seed(values: Namespace) -> None:
    """Set the seed. One that had to be drawn is written into the config, so that the run can be repeated."""
    seed = values.seed_everything
    if seed is False:
        return
    require(seed >= 0, f"{option('seed_everything')} must be 0 or more, not {seed}.")
    # Lightning takes 32 bits. Our own generators take the whole seed, from the environment.
    drawn = seed_everything(None if seed is True else seed % 2**32, workers=True, verbose=False)
    values.seed_everything = drawn if seed is True else seed
    os.environ["PL_GLOBAL_SEED"] = str(values.seed_everything)


def _instantiate(config: Config, writes_logs: bool) -> FitInputs:
    settings, module, data, trainer = config.instantiate()
    is_fit = config.request.command == "fit"
    if not writes_logs:
        trainer |= {name: trainer[name] or False for name in ("logger", "enable_checkpointing")}
    trainers = Trainers(trainer, settings.wandb, _named_precision(config))
    require(
        not (is_fit and settings.wandb_texts) or trainers.wandb_loggers,
        f"{option('wandb_texts')} has no effect without {option('wandb')}. Add that, or remove it.",
    )
    # A new model is int8 on a CPU. A stored one brings its own precision.
    usual = INT8 if is_fit and not settings.ckpt_path and is_cpu(trainers.device) else None
    module.vector_precision = trainers.asked_precision or usual
    return FitInputs(data, module, trainers, settings, as_yaml(escape_interpolations(config.as_dict())))


def _named_precision(config: Config) -> str | None:
    """Return ``precision``, unless it is only in a file and ``trainer.precision`` was typed to override it."""
    precision, direct = config.values.precision, config.request.direct_keys
    if "trainer.precision" not in direct:
        return precision
    if "precision" not in direct:
        return None
    # Lightning also takes 32 for 32-true, and bf16 for bf16-mixed.
    require(
        precision in (None, INT8) or precision.startswith(str(config.values.trainer.precision)),
        f"{option('precision')} and {option('trainer.precision')} differ. Remove one of them.",
    )
    return precision
