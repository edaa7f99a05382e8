"""See that weights which a callback unfreezes during a fit are trained, whether or not it has seen to that itself."""

from collections.abc import Mapping, Sequence
from typing import Any

from lightning import LightningModule, Trainer
from torch import Tensor, nn
from torch.optim import Optimizer

from llp_lightning._utils.errors import listed, option, require
from llp_lightning._utils.messages import warn
from llp_lightning.callbacks.base import ModuleCallback
from llp_lightning.models.subclassing import overridden


class Unfreezing(ModuleCallback):
    """Follows a module's frozen weights through a fit, and through its checkpoints.

    Attributes:
        added: The names of the weights that we had to add to the optimizer, as a list for each time.
        unfrozen: The names of all that were unfrozen, whoever added them to an optimizer.
    """

    def __init__(self, rate: float, weight_decay: float) -> None:
        self._rate = rate
        self._weight_decay = weight_decay
        self._frozen: dict[str, nn.Parameter] = {}
        self.added: list[list[str]] = []
        self.unfrozen: set[str] = set()

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._frozen = {name: weight for name, weight in pl_module.named_parameters() if not weight.requires_grad}
        # On resuming, BaseFinetuning freezes again what it had unfrozen.
        for name in self.unfrozen:
            pl_module.get_parameter(name).requires_grad_()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._frozen = {}
        self.unfrozen = set()

    def before_step(self, module: Any, batch_idx: int) -> None:
        """Follow what other callbacks have just unfrozen, and leave the cached vectors if the encoder is among it."""
        might_have_changed = self._follow(module) or batch_idx == 0
        if might_have_changed and not module.finetune and any(w.requires_grad for w in module.encoder.parameters()):
            start_finetuning(module)

    def _follow(self, module: Any) -> bool:
        """Optimize the weights that were unfrozen since the last call, and tell whether there were any."""
        names = [name for name, weight in self._frozen.items() if weight.requires_grad]
        if not names:
            return False
        require(
            module.trainer.world_size == 1,
            f"{names[0]} was unfrozen during the fit, and DDP shares only the gradients that it began with. "
            "Unfreeze it before the fit, or use one device.",
        )
        self.unfrozen.update(names)
        optimizers = module.trainer.optimizers
        optimized = {id(weight) for each in optimizers for group in each.param_groups for weight in group["params"]}
        missing = [name for name in names if id(self._frozen.pop(name)) not in optimized]
        if missing and overridden(module, "configure_optimizers"):
            warn(f"Unfrozen, but in none of the module's optimizers, and so not trained: {listed(missing, 2)}.")
        elif missing:
            self.added.append(missing)
            self.add_to(optimizers[0], module, missing)
        return True

    def add_to(self, optimizer: Optimizer, module: LightningModule, names: list[str]) -> None:
        weights = [module.get_parameter(name).requires_grad_() for name in names]
        for group in parameter_groups(weights, self._weight_decay):
            optimizer.add_param_group(group | {"lr": self._rate})

    def stored(self) -> dict[str, Any]:
        return {"added_to_optimizer": self.added, "unfrozen": sorted(self.unfrozen)}

    def restore(self, stored: Mapping[str, Any]) -> None:
        self.added = stored.get("added_to_optimizer", [])
        self.unfrozen = set(stored.get("unfrozen", ()))


def start_finetuning(module: Any) -> None:
    """Make a module read texts with its encoder from now on, and not from the cache, as its weights will change."""
    require(
        not module.shares_encoder,
        f"Every round shares one frozen encoder, so it cannot be unfrozen. Pass {option('finetune', True)}.",
    )
    # The optimizer has been made, and the head has no rate of its own in it.
    module.finetune, module.store, module.head_lr = True, None, None


def parameter_groups(parameters: Sequence[Tensor], weight_decay: float) -> list[dict[str, Any]]:
    """Return the matrices, which decay, and then the other weights, which do not."""
    return [
        {"params": [parameter for parameter in parameters if parameter.ndim > 1], "weight_decay": weight_decay},
        {"params": [parameter for parameter in parameters if parameter.ndim <= 1], "weight_decay": 0.0},
    ]
