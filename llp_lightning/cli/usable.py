"""A setting that the chosen recipe cannot use is an error."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from llp_lightning.configs import WITHOUT_FIT
from llp_lightning.errors import InputError, require

_TRAINER_WITHOUT_FIT = {f"trainer.{name}" for name in WITHOUT_FIT}
_FOR_FIT = {f"model.{name}" for name in ("lr", "weight_decay", "warmup_fraction", "schedule", "dropout", "lambda_")} | {
    "data.batch_size"
}
_ONLY_FOR_FIT = ("recipe", "select", "self_train", "save_model", "report_texts")


def check_usable_without_fit(command: str, typed: Iterable[str]) -> None:
    for name in typed:
        require(name.partition(".")[0] not in _ONLY_FOR_FIT, f"--{name} is for `fit`, not `{command}`. Remove it.")


def check_usable(recipe: str, chosen: Mapping[str, Any], changed: Iterable[str]) -> None:
    """Of all the ``chosen`` settings, ``changed`` are those that were typed, or that differ from the defaults."""
    for name in changed:
        for reason in _reasons(recipe, chosen, name):
            raise InputError(f"--{name} has no effect in the recipe '{recipe}': {reason}")


def _reasons(recipe: str, chosen: Mapping[str, Any], name: str) -> Iterator[str]:
    group = name.partition(".")[0]
    if group in ("select", "self_train") and group != recipe:
        yield f"it belongs to '{group}'. Remove it, or pass --recipe {group}."
    if recipe == "self_train" and name == "model.lambda_":
        yield "SSC compares the texts of a bag, and a pseudo-labelled text is a bag of one. Remove it."
    if recipe == "self_train" and name == "ckpt_path":
        yield "it resumes by itself at the last finished round. Run the same command again."
    if recipe == "self_train" and name in ("data.validation_fraction", "trainer.val_check_interval"):
        yield "there are no groups to hold out. Remove it."
    if name in ("self_train.threshold", "self_train.neighbours") and chosen["self_train.rounds"] == 1:
        yield "it acts between rounds. Remove it, or allow a second round."
    if recipe != "select":
        return
    if name == "ckpt_path":
        yield "only a single fit resumes from a checkpoint. Remove it, or pass --recipe single."
    if name in ("trainer.limit_val_batches", "trainer.fast_dev_run", "trainer.overfit_batches"):
        yield "it needs all of the held-out groups. Remove it, or pass --recipe single."
    is_trainer = group == "trainer" and ".".join(name.split(".")[:2]) not in _TRAINER_WITHOUT_FIT
    if not chosen.get("model.finetune") and (is_trainer or name in _FOR_FIT):
        yield "it fits the head without a Trainer. Remove it, or pass --finetune or --recipe single."
