"""Score a module's present weights on all held-out bags."""

from collections.abc import Sequence

from lightning import Callback

from llp_lightning.data import BagDataModule
from llp_lightning.heads.held_out import HeldOut, average_shares
from llp_lightning.modules import LLPModule
from llp_lightning.recipes.runtime.trainers import Trainers
from llp_lightning.supervision import Bags


def held_out_error(module: LLPModule, train: Bags, validation: Bags) -> HeldOut:
    """From the module's latest whole validation."""
    return HeldOut(validation, module.validation_bags["shares"].numpy(), average_shares(train))


def validate_in_full(
    trainers: Trainers, module: LLPModule, data: BagDataModule, callbacks: Sequence[Callback] = ()
) -> dict[str, float]:
    """Fill in ``module.validation_bags``, unless a fit's last step was followed by a whole validation."""
    bags = data.corpus.validation
    if bags is None or (module.is_validated and len(module.validation_bags["size"]) == len(bags)):
        return {}
    trainer = trainers.make(callbacks, limit_val_batches=None, fast_dev_run=False)
    return dict(trainer.validate(module, datamodule=data, verbose=False)[0])
