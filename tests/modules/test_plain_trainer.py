"""The modules and data modules, as a researcher uses them with Lightning's own tools."""

from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import BaseFinetuning, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from torch.testing import assert_close
from torch.utils.data import DataLoader

import llp_lightning as llp
from llp_lightning.data import EvidenceDataModule, KeywordsDataModule, ProportionsDataModule
from llp_lightning.losses import MeanLoss, TVLoss
from llp_lightning.modules import LLPModule
from tests import samples
from tests.modules.test_llp import trained

pytestmark = [pytest.mark.usefixtures("reviews"), pytest.mark.filterwarnings("ignore::UserWarning")]
TEXTS = ["great film", "the plot is dull", "lovely cast"]


def trainer(**settings):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "accelerator": "cpu"}
    return Trainer(**{"max_epochs": 1, "enable_model_summary": False, **quiet, **settings})


def test_the_logger_gets_the_arguments_of_both_modules_and_no_text(encoder, reviews):
    data = ProportionsDataModule(
        pd.read_csv("texts.csv"), Path("shares.csv"), classes=["fresh", "rotten"], batch_size=5
    )
    fit = trainer(logger=CSVLogger("logs"))
    fit.fit(LLPModule(encoder=encoder, loss=TVLoss(alpha=2), lr=0.05), datamodule=data)
    logged = yaml.safe_load(next(Path("logs").rglob("hparams.yaml")).read_text())
    assert (logged["lr"], logged["loss"]["init_args"], logged["encoder"]) == (0.05, {"alpha": 2}, encoder)
    assert (logged["data.batch_size"], logged["data.proportions"]) == (5, "shares.csv")
    fit.save_checkpoint("last.ckpt")
    assert reviews[0]["text"] not in str(logged) and reviews[0]["text"].encode() not in Path("last.ckpt").read_bytes()
    with pytest.raises(llp.InputError, match="`texts` was in memory"):
        ProportionsDataModule.load_from_checkpoint("last.ckpt")
    assert ProportionsDataModule.load_from_checkpoint("last.ckpt", texts="texts.csv").batch_size == 5


@pytest.mark.parametrize(
    "make",
    [
        lambda: ProportionsDataModule("texts.csv", "shares.csv", "film", validation_fraction=0.2, seed=4),
        lambda: KeywordsDataModule("texts.csv", {"fresh": ["great"], "rotten": ["dull"]}, validation_fraction=0.2),
        lambda: EvidenceDataModule("texts.csv", labels=[Path("labelled.csv")], validation_fraction=0.2),
    ],
)
def test_a_data_module_comes_back_from_a_checkpoint(encoder, make):
    data, fit = make(), trainer()
    fit.fit(LLPModule(encoder=encoder), datamodule=data)
    fit.save_checkpoint("last.ckpt")
    again = type(data).load_from_checkpoint("last.ckpt", weights_only=True)
    assert again.corpus.validation.rows.tolist() == data.corpus.validation.rows.tolist()


def last_layer(module):
    return module.encoder.transformer.encoder.layer[-1]


class Gradual(BaseFinetuning):
    def freeze_before_training(self, module):
        self.freeze(module.encoder)

    def finetune_function(self, module, epoch, optimizer):
        if epoch == 1:
            self.unfreeze_and_add_param_group(last_layer(module), optimizer)


class ByHand(Callback):
    def on_train_epoch_start(self, trainer, module):
        if trainer.current_epoch == 1:
            last_layer(module).requires_grad_(True)


def changed_layers(module, encoder):
    before = LLPModule(encoder=encoder).encoder.state_dict()
    changed = [name for name, value in module.encoder.state_dict().items() if not torch.equal(value, before[name])]
    return {".".join(name.split(".")[:4]) for name in changed}


@pytest.mark.parametrize(("callback", "finetune"), [(Gradual, True), (Gradual, False), (ByHand, False)])
def test_the_layers_that_a_callback_unfreezes_train_and_are_kept(encoder, callback, finetune):
    module = LLPModule(encoder=encoder, finetune=finetune, lr=0.01)
    fit = trainer(max_epochs=3, callbacks=[callback()])
    fit.fit(module, datamodule=ProportionsDataModule("texts.csv", "shares.csv", batch_size=5))
    assert changed_layers(module, encoder) == {"transformer.encoder.layer.1"}
    fit.save_checkpoint("last.ckpt")
    expected = module.eval().class_probabilities(TEXTS).detach().numpy()
    for source in (module, LLPModule.load_from_checkpoint("last.ckpt")):
        source.to_classifier().save("model", overwrite=True)
        assert llp.TextClassifier.load("model", "cpu", "32-true").predict_proba(TEXTS) == pytest.approx(
            expected, abs=1e-5
        )


def test_a_run_resumes_after_a_layer_was_unfrozen(encoder):
    def make():
        return LLPModule(encoder=encoder, lr=0.01)

    whole, *_ = trained(make, max_epochs=3, callbacks=[ByHand(), ModelCheckpoint("saved", "{epoch}", save_top_k=-1)])
    resumed, *_ = trained(make, max_epochs=3, ckpt_path="saved/epoch=1.ckpt")
    assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("finetune", [False, True])
def test_a_run_resumes_after_base_finetuning_has_unfrozen_a_layer(encoder, finetune):
    def make():
        return LLPModule(encoder=encoder, finetune=finetune, lr=0.01)

    whole, *_ = trained(make, max_epochs=3, callbacks=[Gradual(), ModelCheckpoint("saved", "{epoch}", save_top_k=-1)])
    resumed, *_ = trained(make, max_epochs=3, callbacks=[Gradual()], ckpt_path="saved/epoch=1.ckpt")
    assert_close(resumed.state_dict(), whole.state_dict())


def test_a_subclass_keeps_attributes_and_hyperparameters_of_its_own(encoder):
    class Module(LLPModule):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.calibrate, self.description = True, "run a"

    class Data(ProportionsDataModule):
        def __init__(self, files):
            self.save_hyperparameters()
            super().__init__(*files)
            self.inputs = files

    module, data = Module(encoder=encoder), Data(["texts.csv", "shares.csv"])
    assert not hasattr(module, "head")
    trainer(max_epochs=3).fit(module, datamodule=data)
    assert data.hparams.files == ["texts.csv", "shares.csv"]
    assert module.to_classifier().predict(TEXTS[:2]) == ["fresh", "rotten"]


def test_an_optimizer_of_ones_own_that_lacks_an_unfrozen_layer_is_named(encoder, capsys):
    class Own(LLPModule):
        def configure_optimizers(self):
            return torch.optim.SGD(self.head.parameters(), lr=0.1)

    trained(lambda: Own(encoder=encoder), max_epochs=2, callbacks=[ByHand()])
    assert capsys.readouterr().err.count("Unfrozen, but in none of the module's optimizers") == 1


def test_a_subclass_may_ask_whether_it_has_a_head(encoder):
    class Guarded(LLPModule):
        def configure_model(self):
            if not hasattr(self, "head"):
                super().configure_model()
                self.head.dropout.p = 0.25

    assert trained(lambda: Guarded(encoder=encoder))[0].head.dropout.p == 0.25


@pytest.mark.parametrize("texts", [TEXTS, tuple(TEXTS), DataLoader(TEXTS, batch_size=2)], ids=type)
def test_predict_takes_plain_strings(encoder, texts):
    module, _, fit = trained(lambda: LLPModule(encoder=encoder, lr=0.05))
    for _ in range(2):
        batches = fit.predict(module, texts)
        assert torch.cat([batch["rows"] for batch in batches]).tolist() == [0, 1, 2]
        assert_close(torch.cat([batch["probabilities"] for batch in batches]), module.eval()(TEXTS).softmax(-1))


def test_predict_takes_a_list_of_pairs_and_names_what_it_cannot_take(encoder):
    module, pairs = LLPModule(encoder=encoder, classes=["a", "b"]), [("great", "dull"), ("film", "plot"), ("a", "b")]
    (batch,) = trainer().predict(module, pairs)
    assert_close(batch["probabilities"], module.eval()(pairs).softmax(-1))
    with pytest.raises(llp.InputError, match="must be a list of strings"):
        trainer().predict(module, DataLoader(pairs, batch_size=2))


def test_ratings_get_their_loss(encoder, reviews):
    module = LLPModule(encoder=encoder)
    trainer().fit(module, datamodule=EvidenceDataModule("texts.csv", samples.mean_stars(reviews), scale=[1, 5]))
    assert isinstance(module.loss, MeanLoss)


def test_names_alone_are_refused_and_not_trained_on_in_vain(encoder):
    with pytest.raises(llp.InputError, match="gives no bags to train on"):
        trainer().fit(LLPModule(encoder=encoder), datamodule=EvidenceDataModule("texts.csv", classes=["a", "b"]))
