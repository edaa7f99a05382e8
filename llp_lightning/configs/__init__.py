"""The packaged configs: every recipe's defaults. Nothing here imports torch."""

from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

_FOLDER = Path(__file__).parent

#: The Trainer's settings that still matter where no ``Trainer.fit`` runs: the hardware and the logging.
WITHOUT_FIT = frozenset(
    {"accelerator", "strategy", "devices", "num_nodes", "precision", "deterministic", "benchmark"}
    | {"logger", "default_root_dir", "enable_progress_bar"}
)


def packaged_configs(recipe: str, finetune: bool) -> list[Path]:
    """The files that a recipe starts from; a later one overrides an earlier one."""
    names = ["base", recipe, *[f"{recipe}_finetune"] * finetune]
    return [path for name in names if (path := _FOLDER / f"{name}.yaml").is_file()]


def recipe_defaults(recipe: str, finetune: bool) -> Any:
    """Those files, merged."""
    return OmegaConf.to_container(OmegaConf.merge(*map(OmegaConf.load, packaged_configs(recipe, finetune))))
