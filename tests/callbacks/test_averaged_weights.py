import pytest
import torch
from lightning import LightningModule, Trainer

from llp_lightning.callbacks.averaged_weights import AveragedWeights


class Climber(LightningModule):
    """Its one weight is the number of steps taken."""

    def __init__(self):
        super().__init__()
        self.weight, self.validated = torch.nn.Parameter(torch.zeros(())), []

    def training_step(self, batch):
        return -self.weight

    def validation_step(self, batch):
        self.validated.append(self.weight.item())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=1)


def test_the_average_is_validated_and_kept_while_training_goes_on_from_the_last_step():
    module = Climber()
    settings = {"logger": False, "enable_checkpointing": False, "num_sanity_val_steps": 0, "accelerator": "cpu"}
    loaders = (torch.utils.data.DataLoader(range(count)) for count in (8, 1))
    Trainer(max_epochs=2, callbacks=[AveragedWeights()], **settings).fit(module, *loaders)
    # Halfway to each new weight, the average after n steps is n − 1 + 2⁻ⁿ.
    assert module.validated == pytest.approx([7 + 2**-8, 15 + 2**-16])
    assert module.weight.item() == module.validated[-1]
