"""The packaged configs: every recipe's defaults. Nothing here imports torch."""

from pathlib import Path

_FOLDER = Path(__file__).parent


def packaged_configs(recipe: str, finetune: bool) -> list[Path]:
    """The files that a recipe starts from; a later one overrides an earlier one."""
    names = ["base", recipe, *[f"{recipe}_finetune"] * finetune]
    return [path for name in names if (path := _FOLDER / f"{name}.yaml").is_file()]
