"""How the learning rate changes over a fit."""

import math
from typing import Any, Literal

from lightning import Trainer
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from llp_lightning.common.errors import require

Schedule = Literal["linear", "linear_per_epoch", "cyclical"]


def scheduler(schedule: Schedule, warmup_fraction: float, optimizer: Optimizer, trainer: Trainer) -> dict[str, Any]:
    """The ``lr_scheduler`` entry for ``configure_optimizers``."""
    steps = trainer.estimated_stepping_batches
    require(0 <= steps < math.inf, "The rate's schedule needs an end. Set trainer.max_epochs or trainer.max_steps.")
    warmup = int(warmup_fraction * steps)
    steps_an_epoch = max(1, steps // max(1, trainer.max_epochs or 1))

    def factor(step: int) -> float:
        if schedule == "cyclical":
            return 1 - 0.9 * (step % steps_an_epoch) / steps_an_epoch
        return step / warmup if step < warmup else max(0.0, (steps - step) / max(1, steps - warmup))

    return {"scheduler": LambdaLR(optimizer, factor), "interval": "epoch" if schedule == "linear_per_epoch" else "step"}
