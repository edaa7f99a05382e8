"""A setting that the chosen recipe cannot use is an error."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from llp_lightning.common.errors import InputError, option

#: The Trainer's settings that still matter where no ``Trainer.fit`` runs: the hardware and the logging.
WITHOUT_FIT = frozenset(
    {"accelerator", "strategy", "devices", "num_nodes", "precision", "deterministic", "benchmark"}
    | {"logger", "default_root_dir", "enable_progress_bar"}
)
_FOR_FIT = {"data.batch_size"} | {
    f"model.{name}" for name in ("lr", "weight_decay", "warmup_fraction", "schedule", "dropout", "lambda_")
}


def check_usable(recipe: str, chosen: Mapping[str, Any], changed: Iterable[str]) -> None:
    """Of all the ``chosen`` settings, ``changed`` are those that were typed, or that differ from the defaults."""
    for name in changed:
        for reason in _reasons(recipe, chosen, name):
            raise InputError(f"{option(name)} has no effect in the recipe '{recipe}': {reason}")


def _reasons(recipe: str, chosen: Mapping[str, Any], name: str) -> Iterator[str]:
    (group, member, *_), single = [*name.split("."), ""], option("recipe", "single")
    if group in ("select", "self_train") and group != recipe:
        yield f"it belongs to '{group}'. Remove it, or pass {option('recipe', group)}."
    if recipe == "self_train" and name == "model.lambda_":
        yield "SSC compares the texts of a bag, and a pseudo-labelled text is a bag of one. Remove it."
    if recipe == "self_train" and name == "ckpt_path":
        yield "it resumes by itself at the last finished round. Run the same command again."
    if recipe == "self_train" and name == "trainer.val_check_interval":
        yield "there are no groups to hold out. Remove it."
    if name in ("self_train.threshold", "self_train.neighbours") and chosen["self_train.rounds"] == 1:
        yield "it acts between rounds. Remove it, or allow a second round."
    if recipe != "select":
        return
    if name == "ckpt_path":
        yield f"only a single fit resumes from a checkpoint. Remove it, or pass {single}."
    if name in ("trainer.limit_val_batches", "trainer.fast_dev_run", "trainer.overfit_batches"):
        yield f"it needs all of the held-out groups. Remove it, or pass {single}."
    if not chosen.get("model.finetune") and ((group == "trainer" and member not in WITHOUT_FIT) or name in _FOR_FIT):
        yield f"it fits the head without a Trainer. Remove it, or pass {option('finetune', True)} or {single}."
