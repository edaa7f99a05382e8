"""What a Lightning user expects of any module: accumulation, the Tuner, a fit without an end, and checkpoints."""

import inspect
from pathlib import Path

import pytest
import torch
import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.tuner import Tuner
from torch.testing import assert_close

from llp_lightning import InputError, TextClassifier
from llp_lightning.data import ProportionsDataModule
from llp_lightning.models.text_model import TextModel
from llp_lightning.modules import BertModule, LLPModule
from tests import hub_mock, samples, subclasses
from tests.modules.test_llp import trained

pytestmark = [pytest.mark.usefixtures("reviews"), pytest.mark.filterwarnings("ignore::UserWarning")]
TEXTS = ["a great film", "dull and awful"]


def trainer(**settings):
    return Trainer(accelerator="cpu", logger=False, enable_checkpointing=False, enable_progress_bar=False, **settings)


def data(**options):
    return ProportionsDataModule("texts.csv", "shares.csv", **options)


@pytest.mark.parametrize(
    ("bags", "batches", "kind"), [(1, 4, LLPModule), (2, 2, LLPModule), (1, 4, subclasses.OwnEmbed)]
)
def test_accumulating_learns_just_what_the_larger_batch_does(encoder, bags, batches, kind):
    def make():
        return kind(encoder=encoder, finetune=True, lr=1e-3)

    larger, *_ = trained(make, batch_size=4, max_epochs=2, limit_train_batches=5)
    options = {"accumulate_grad_batches": batches, "limit_train_batches": 5 * batches}
    accumulated, _, used = trained(make, batch_size=bags, max_epochs=2, **options)
    assert_close(accumulated.state_dict(), larger.state_dict(), atol=0, rtol=0)
    assert used.global_step == 10 and {name: getattr(used, name) for name in options} == options


def test_one_bag_a_step_says_that_it_is_not_centred_and_the_next_fit_is(encoder, capsys):
    module, *_ = trained(lambda: LLPModule(encoder=encoder, finetune=True), batch_size=1)
    assert "standardize` has no effect with one bag a step" in capsys.readouterr().err
    assert not module.head.center.any()
    trained(lambda: module, batch_size=4)
    assert module.head.standardize and module.head.center.any() and "no effect" not in capsys.readouterr().err


def test_a_head_of_ones_own_gets_the_dropout_and_the_usual_batch(steady_encoder):
    module, watch, _ = trained(lambda: subclasses.OwnHead(encoder=steady_encoder, finetune=True, dropout=0.5), None)
    assert len(watch.rates) == 8
    assert not torch.equal(module.train()(TEXTS), module(TEXTS))
    assert torch.equal(module.eval()(TEXTS), module(TEXTS))
    module.to_classifier().save("model")


class PastTheEncoder(LLPModule):
    def embed(self, texts):
        tokens = self.encoder.tokenizer(list(texts), padding=True, return_tensors="pt")
        return self.encoder.transformer(**tokens).last_hidden_state[:, 0]


@pytest.mark.parametrize("finetune", [False, True])
@pytest.mark.parametrize("kind", [PastTheEncoder, subclasses.OwnEmbed])
def test_settings_that_an_embed_of_ones_own_passes_by_are_named(encoder, capsys, kind, finetune):
    trained(lambda: kind(encoder=encoder, finetune=finetune, pooling="max", token_budget=64, dropout=0.1))
    told = capsys.readouterr().err
    assert ("makes no use of `pooling` and `token_budget`," in told) == (kind is PastTheEncoder), told


@pytest.mark.parametrize("finetune", [False, True])
def test_the_parent_class_opens_a_subclasss_checkpoint_as_that_subclass(encoder, finetune):
    module, _, used = trained(lambda: subclasses.OwnEmbed(shift=3, encoder=encoder, finetune=finetune))
    used.save_checkpoint("last.ckpt")
    for kind in (LLPModule, BertModule):
        loaded = kind.load_from_checkpoint("last.ckpt")
        assert type(loaded) is subclasses.OwnEmbed
        assert_close(loaded.eval()(TEXTS), module.eval()(TEXTS), atol=1e-3, rtol=0)


class FixesItsPooling(LLPModule):
    def __init__(self, **kwargs):
        super().__init__(pooling="max", **kwargs)


class TakesFewArguments(LLPModule):
    def __init__(self, encoder, scale=2.0):
        super().__init__(encoder=encoder, finetune=True, pooling="cls")
        self.scale = scale

    def forward(self, texts):
        return self.scale * super().forward(texts)


@pytest.mark.parametrize(("kind", "options"), [(FixesItsPooling, {}), (TakesFewArguments, {"scale": -5.0})])
def test_the_checkpoint_of_a_subclass_that_fixes_arguments_opens(encoder, kind, options):
    module, _, used = trained(lambda: kind(encoder=encoder, **options))
    used.save_checkpoint("last.ckpt")
    models = [
        opener.load_from_checkpoint("last.ckpt", map_location="cpu").to_classifier() for opener in (kind, LLPModule)
    ]
    for model in (*models, TextClassifier.load("last.ckpt", "cpu")):
        assert model.predict_proba(TEXTS) == pytest.approx(module.to_classifier().predict_proba(TEXTS), abs=1e-4)


def test_an_argument_that_a_checkpoint_lacks_can_be_given_on_loading(encoder):
    class NeedsMore(LLPModule):
        def __init__(self, more, **kwargs):
            super().__init__(**kwargs)
            self.more = more

    trained(lambda: LLPModule(encoder=encoder))[2].save_checkpoint("last.ckpt")
    assert NeedsMore.load_from_checkpoint("last.ckpt", map_location="cpu", more=3).more == 3


def test_a_checkpoint_whose_class_is_gone_is_refused(encoder, monkeypatch):
    trained(lambda: subclasses.OwnEmbed(encoder=encoder))[2].save_checkpoint("last.ckpt")
    monkeypatch.delattr(subclasses, "OwnEmbed")
    with pytest.raises(InputError, match=r"Cannot import tests\.subclasses\.OwnEmbed"):
        LLPModule.load_from_checkpoint("last.ckpt")
    with Path("last.ckpt").open("rb") as file, pytest.raises(InputError, match="Call load_from_checkpoint on that"):
        LLPModule.load_from_checkpoint(file)


class SeenBags(Callback):
    def __init__(self):
        self.trained = []

    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        self.trained.append(batch.numbers.tolist())


@pytest.mark.parametrize("validation_fraction", [0, 0.2])
def test_overfit_batches_trains_on_the_same_batches(encoder, validation_fraction):
    seen = SeenBags()
    used = trainer(overfit_batches=2, max_epochs=3, callbacks=[seen])
    used.fit(LLPModule(encoder=encoder), data(batch_size=2, validation_fraction=validation_fraction))
    assert seen.trained == seen.trained[:2] * 3 and seen.trained[0] != seen.trained[1]


@pytest.mark.parametrize("finetune", [False, True])
@pytest.mark.parametrize("given", [{}, {"batch_size": 2}])
def test_the_tuner_finds_a_batch_size_and_a_rate(encoder, reviews, finetune, given):
    module, bags, seen = LLPModule(encoder=encoder, finetune=finetune), data(**given), SeenBags()
    used = trainer(max_epochs=1, callbacks=[seen])
    size = Tuner(used).scale_batch_size(module, datamodule=bags, steps_per_trial=1, max_trials=2)
    assert size == bags.batch_size >= 4
    assert len(Tuner(used).lr_find(module, datamodule=bags, num_training=15).results["loss"]) > 3
    used.fit(module, bags)
    assert len(seen.trained[0]) == size and sum(map(len, seen.trained)) == 30


@pytest.mark.parametrize("schedule", ["linear", "constant"])
def test_a_fit_without_an_end_stops_early_at_a_constant_rate(encoder, reviews, capsys, schedule):
    module = LLPModule(encoder=encoder, lr=0.01, schedule=schedule)
    used = trainer(max_epochs=-1, callbacks=[EarlyStopping("val_bag_brier", min_delta=0.01, patience=2)])
    used.fit(module, data(validation_fraction=0.2))
    assert used.optimizers[0].param_groups[0]["lr"] == 0.01
    assert ("is 'constant'" in capsys.readouterr().err) == (schedule == "linear")
    assert samples.accuracy(module.to_classifier(), reviews) > 0.9


def test_the_constant_schedule(encoder):
    _, watch, _ = trained(lambda: LLPModule(encoder=encoder, lr=0.1, schedule="constant", warmup_fraction=0.2))
    assert watch.rates == pytest.approx([0, 0.05, *[0.1] * 8])


class LooksAtTheEncoder(Callback):
    def setup(self, trainer, module, stage):
        self.dimension = module.head.linear.in_features


def test_reading_an_attribute_downloads_nothing_and_a_trainer_does(encoder, monkeypatch):
    with hub_mock.serving(monkeypatch, {"team/bert": encoder}) as hub:
        module = LLPModule(encoder="team/bert", classes=["fresh", "rotten"])
        assert not any(hasattr(module, name) for name in ("encoder", "head", "dimension")) and not hub.requests
        with pytest.raises(AttributeError, match="Build it with configure_model"):
            module.encoder  # noqa: B018
        trainer(max_steps=1, callbacks=[early := LooksAtTheEncoder()]).fit(module, data())
        assert early.dimension == LLPModule(encoder="team/bert").dimension == 32


def test_a_subclass_that_brings_callbacks_of_its_own_keeps_the_modules(encoder):
    class WithCallbacks(LLPModule):
        def configure_callbacks(self):
            return SeenBags()

    module, *_ = trained(lambda: WithCallbacks(encoder=encoder, finetune=True, lr=0.01))
    texts = [row["text"] for row in samples.reviews()]
    assert_close(module.head.center, module.eval().embed(texts).mean(0), atol=1e-4, rtol=0)


def test_a_trainer_runs_another_kind_of_module_afterwards(encoder):
    used = trainer(max_epochs=1)
    used.fit(LLPModule(encoder=encoder), data())
    assert len(used.predict(Doubling(), torch.utils.data.DataLoader(torch.ones(3)))) == 3


class Doubling(LightningModule):
    def forward(self, batch):
        return 2 * batch


def test_a_setup_that_leaves_out_the_modules_own_is_refused(encoder):
    class Forgets(LLPModule):
        def setup(self, stage):
            pass

    with pytest.raises(InputError, match=r"has to call super\(\).setup"):
        trained(lambda: Forgets(encoder=encoder, finetune=True))


def test_the_module_is_one_class_of_few_methods():
    ours = [kind for kind in LLPModule.__mro__ if kind.__module__.startswith("llp_lightning.mod")]
    members = [member for kind in ours for member in vars(kind).values()]
    assert ours == [LLPModule, TextModel]
    assert sum(inspect.isroutine(member) or isinstance(member, property) for member in members) <= 45


def test_a_frozen_head_starts_at_the_shares(encoder, reviews):
    module, *_ = trained(lambda: LLPModule(encoder=encoder, lr=1e-9))
    share = sum(row["label"] == "fresh" for row in reviews) / len(reviews)
    assert module.head.linear.bias.softmax(0)[0].item() == pytest.approx(share, abs=0.005)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], (1e-2, 2)),
        (["--model.lr=0.1"], (0.1, 2)),
        (["--model.weight_decay=0.01"], (None, 0.01)),
        (["--model=tests.subclasses.OwnHead"], (None, 0.01)),
        (["--finetune"], (None, 0.01)),
    ],
)
def test_one_plain_fit_regularises_only_the_usual_frozen_head(fit, flags, expected):
    arguments = yaml.safe_load(fit("--recipe=single", *flags, "--print_config").out)["model"]["init_args"]
    assert (arguments["lr"], arguments["weight_decay"]) == expected
