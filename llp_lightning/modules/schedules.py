"""How the learning rate changes over a fit."""

import math
from collections.abc import Callable
from typing import Any, Literal

from lightning import Trainer
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from llp_lightning.common.errors import require

Schedule = Literal["linear", "linear_per_epoch", "cyclical"]


class _Rate(LambdaLR):
    """A checkpoint gives it its place. The rate and the weight decay stay those that this run was given."""

    def __init__(self, optimizer: Optimizer, factor: Callable[[int], float], steps_an_epoch: int | None) -> None:
        self.steps_an_epoch, self.weight_decays = steps_an_epoch, [g["weight_decay"] for g in optimizer.param_groups]
        super().__init__(optimizer, factor)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        before = state_dict.get("steps_an_epoch")
        stretch = self.steps_an_epoch / before if self.steps_an_epoch and before else 1
        self.last_epoch = round(state_dict["last_epoch"] * stretch)
        factor = self.lr_lambdas[0](self.last_epoch)
        for group, peak, decay in zip(self.optimizer.param_groups, self.base_lrs, self.weight_decays, strict=True):
            group.update(initial_lr=peak, lr=peak * factor, weight_decay=decay)


def scheduler(schedule: Schedule, warmup_fraction: float, optimizer: Optimizer, trainer: Trainer) -> dict[str, Any]:
    """The ``lr_scheduler`` entry for ``configure_optimizers``."""
    steps = trainer.estimated_stepping_batches
    require(0 <= steps < math.inf, "The rate's schedule needs an end. Set trainer.max_epochs or trainer.max_steps.")
    warmup = int(warmup_fraction * steps)
    steps_an_epoch = max(1, int(steps) // max(1, trainer.max_epochs or 1))

    def factor(step: int) -> float:
        if schedule == "cyclical":
            return 1 - 0.9 * (step % steps_an_epoch) / steps_an_epoch
        return step / warmup if step < warmup else max(0.0, (steps - step) / max(1, steps - warmup))

    if schedule == "linear_per_epoch":
        return {"scheduler": _Rate(optimizer, factor, 1), "interval": "epoch"}
    # Under max_steps, a place in the schedule is a number of steps, however long an epoch is.
    return {
        "scheduler": _Rate(optimizer, factor, steps_an_epoch if trainer.max_steps < 0 else None),
        "interval": "step",
    }
