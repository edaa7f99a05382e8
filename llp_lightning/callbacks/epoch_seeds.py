"""Make dropout depend on the epoch alone, so that a run which is resumed ends as one that never stopped."""

import torch
from lightning import LightningModule, Trainer

from llp_lightning._utils.randomness import RandomState, seeded_state, swap_state
from llp_lightning.callbacks.base import ModuleCallback


class EpochSeeds(ModuleCallback):
    """Seeds torch for each epoch and process, counting from ``first``, and restores its state afterwards."""

    def __init__(self) -> None:
        self.first = 0
        self._outer_state: RandomState | None = None

    def draw(self) -> None:
        self.first = int(torch.randint(2**31, ()))

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        seed = self.first + trainer.current_epoch * trainer.world_size + trainer.global_rank
        replaced = swap_state(seeded_state(seed, pl_module.device))
        self._outer_state = self._outer_state or replaced

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._outer_state:
            swap_state(self._outer_state)
        self._outer_state = None
