"""A resumed run goes on as if it had never stopped, and a setting that changes is used or refused."""

from pathlib import Path

import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint

from llp_lightning import InputError
from llp_lightning.modules import LLPModule
from tests import samples
from tests.modules.test_llp import trained

pytestmark = [pytest.mark.usefixtures("reviews"), pytest.mark.filterwarnings("ignore::UserWarning")]


class WithSGD(LLPModule):
    def configure_optimizers(self):
        return torch.optim.SGD(self.head.parameters(), lr=self.lr)


@pytest.fixture
def resume(encoder):
    """Trains two epochs of ten steps from a rate of 0.2, and then the second one again with these changes."""

    def run(kind=LLPModule, trainer=None, patience=5, **changes):
        options = {"encoder": encoder, "lr": 0.2, "warmup_fraction": 0}
        callbacks = [ModelCheckpoint("saved", "{epoch}", save_top_k=-1), EarlyStopping("train_loss", patience=5)]
        trained(lambda: kind(**options), max_epochs=2, callbacks=callbacks)
        again = {"max_epochs": 2, "callbacks": [EarlyStopping("train_loss", patience=patience)], **(trainer or {})}
        return trained(lambda: kind(**options | changes), ckpt_path="saved/epoch=0.ckpt", **again)[1:]

    return run


@pytest.mark.parametrize(
    ("changes", "rates"),
    [
        ({"lr": 0.5}, [0.25, 0.225]),
        ({"warmup_fraction": 1}, [0.1, 0.11]),
        ({"schedule": "linear_per_epoch"}, [0.19, 0.19]),
        ({"trainer": {"max_epochs": 4}}, [0.15, 0.145]),
        ({"trainer": {"batch_size": 6}}, [0.1, 0.08]),
    ],
    ids=str,
)
def test_the_rate_follows_the_new_settings(resume, changes, rates):
    assert resume(**changes)[0].rates[:2] == pytest.approx(rates)


def test_so_do_the_weight_decay_and_the_patience(resume):
    trainer = resume(weight_decay=0.3, patience=9)[1]
    assert [group["weight_decay"] for group in trainer.optimizers[0].param_groups] == [0.3, 0]
    assert trainer.early_stopping_callback.patience == 9


@pytest.mark.parametrize(("kind", "name", "value"), [(LLPModule, "finetune", True), (WithSGD, "lr", 0.5)])
def test_what_the_stored_optimizer_cannot_follow_is_refused(resume, kind, name, value):
    with pytest.raises(InputError, match=f"{name}.* cannot change on resuming"):
        resume(kind, **{name: value})


@pytest.mark.parametrize("mode", [(), ("--finetune",)], ids=["frozen", "fine-tuned"])
def test_a_run_resumed_at_an_epochs_end_has_the_same_weights(lightning, reviews, encoder, mode):
    flags = ("fit", "--data.source=labelled.csv", "--data.protocol=redrawn", "--encoder", encoder, *mode)
    flags += ("--model.loss=TVLoss", "--model.lambda_=0.1", "--model.dropout=0.2", "--trainer.max_epochs=3")
    lightning(*flags, "--trainer.callbacks=ModelCheckpoint", "--trainer.callbacks.save_top_k=-1", "--out=whole")
    (first,) = Path("lightning_logs").rglob("epoch=0-*.ckpt")
    lightning(*flags, "--ckpt_path", first, "--out=resumed")
    assert samples.same_weights("whole", "resumed")
    assert samples.record("whole")["metrics"] == samples.record("resumed")["metrics"]
