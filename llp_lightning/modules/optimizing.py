"""The optimizer's groups of weights, and how their learning rate changes over a fit."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

from lightning import Trainer
from torch import nn
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LRScheduler

from llp_lightning._utils.errors import option
from llp_lightning._utils.messages import warn
from llp_lightning.callbacks.unfreezing import parameter_groups
from llp_lightning.models.encoders.adapting import weights_by_depth
from llp_lightning.models.text_model import TextModel

Schedule = Literal["linear", "cosine", "constant", "linear_per_epoch", "cyclical"]

# What an epoch counts as at most, where a fit has no end.
_STEPS_IF_UNKNOWN = 10_000


def adamw(module: Any) -> Optimizer:
    """Return an ``LLPModule``'s optimizer, with a group of weights for each rate and weight decay."""
    unfreezing = module.unfreezing
    # Weights that were unfrozen in an earlier part of this run keep their own groups, as in its checkpoint.
    later = {name for names in unfreezing.added for name in names}
    trained = [weight for name, weight in module.named_parameters() if weight.requires_grad and name not in later]
    head_lr = module.head_lr if module.finetune else None
    groups = [
        group | {"lr": rate}
        for weights, rate in _weights_by_rate(module, trained, module.lr, head_lr, module.layer_decay)
        for group in parameter_groups(weights, module.weight_decay)
    ]
    # Lightning cannot clip the gradients of a fused optimizer that also unscales them, as in 16-mixed.
    fused = module.device.type in ("cpu", "cuda") and module.trainer.precision != "16-mixed"
    optimizer = AdamW(groups, lr=module.lr, fused=fused)
    for names in unfreezing.added:
        unfreezing.add_to(optimizer, module, names)
    return optimizer


def _weights_by_rate(
    model: TextModel, weights: Sequence[nn.Parameter], lr: float, head_lr: float | None, layer_decay: float
) -> list[tuple[list[nn.Parameter], float]]:
    """Split a model's weights into those at ``lr``, those of each layer whose rate decays, and those of the head."""
    parts: list[tuple[set[nn.Parameter], float]] = []
    if layer_decay < 1:
        _, *lower_layers = reversed(weights_by_depth(model.encoder))
        parts += [(set(layer), lr * layer_decay**above) for above, layer in enumerate(lower_layers, 1)]
    if head_lr:
        parts.append((set(model.head.parameters()), head_lr))
    rest = set(weights).difference(*(part for part, _ in parts))
    return [([weight for weight in weights if weight in part], rate) for part, rate in [(rest, lr), *parts]]


class _Rate(LRScheduler):
    """Multiplies each group's peak rate by ``factor``, also that of a group which a callback adds later."""

    def __init__(self, optimizer: Optimizer, factor: Callable[[int], float], steps_an_epoch: int | None) -> None:
        self.factor, self.steps_an_epoch = factor, steps_an_epoch
        self.weight_decays = [group["weight_decay"] for group in optimizer.param_groups]
        super().__init__(optimizer)

    def get_lr(self) -> list[Any]:
        for group in self.optimizer.param_groups:
            # BaseFinetuning gives a group a tenth of the present rate, which is 0 where the warm-up begins.
            group.setdefault("initial_lr", group["lr"] or self.base_lrs[0] / 10)
        return [group["initial_lr"] * self.factor(self.last_epoch) for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        return {"last_epoch": self.last_epoch, "steps_an_epoch": self.steps_an_epoch}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take the place in the schedule. The rate and the weight decay stay those that this run was given."""
        before = state_dict.get("steps_an_epoch")
        stretch = self.steps_an_epoch / before if self.steps_an_epoch and before else 1
        self.last_epoch = round(state_dict["last_epoch"] * stretch)
        for group, peak, decay in zip(self.optimizer.param_groups, self.base_lrs, self.weight_decays, strict=False):
            group.update(initial_lr=peak, lr=peak * self.factor(self.last_epoch), weight_decay=decay)


def scheduler(schedule: Schedule, warmup_fraction: float, optimizer: Optimizer, trainer: Trainer) -> dict[str, Any]:
    """Return the ``lr_scheduler`` entry for ``configure_optimizers``."""
    steps = trainer.estimated_stepping_batches
    if not 0 <= steps < math.inf:
        if schedule not in ("constant", "cyclical"):
            warn(f"This fit has no end for the rate to fall toward, so {option('model.schedule')} is 'constant'.")
            schedule = "constant"
        # The warm-up is a share of the first epoch.
        trainer.fit_loop.setup_data()
        steps = math.ceil(min(trainer.num_training_batches, _STEPS_IF_UNKNOWN) / trainer.accumulate_grad_batches)
    warmup = int(warmup_fraction * steps)
    steps_an_epoch = max(1, int(steps) // max(1, trainer.max_epochs or 1))

    def factor(step: int) -> float:
        if schedule == "cyclical":
            return 1 - 0.9 * (step % steps_an_epoch) / steps_an_epoch
        if step < warmup:
            return step / warmup
        if schedule == "constant":
            return 1.0
        left = max(0.0, (steps - step) / max(1, steps - warmup))
        return (1 - math.cos(math.pi * left)) / 2 if schedule == "cosine" else left

    if schedule == "linear_per_epoch":
        return {"scheduler": _Rate(optimizer, factor, 1), "interval": "epoch"}
    # Under max_steps, a place in the schedule is a number of steps, however long an epoch is.
    return {
        "scheduler": _Rate(optimizer, factor, steps_an_epoch if trainer.max_steps < 0 else None),
        "interval": "step",
    }
