"""True labels' names as class numbers."""

from collections.abc import Sequence

from llp_lightning.errors import listed, require


def class_numbers(labels: Sequence[str], classes: Sequence[str]) -> list[int]:
    """Letter case counts only between classes that differ in nothing else."""
    numbers = {name.casefold(): n for n, name in enumerate(classes)} | {name: n for n, name in enumerate(classes)}
    unknown = sorted({label for label in labels if label not in numbers and label.casefold() not in numbers})
    require(not unknown, f"The test labels {listed(unknown)} are not among the classes {listed(classes)}. Rename them.")
    return [numbers[label if label in numbers else label.casefold()] for label in labels]
