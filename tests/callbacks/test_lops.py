import numpy as np
import pytest
import torch
from lightning import Callback
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import BatchSampler, SubsetRandomSampler, WeightedRandomSampler

import llp_lightning as llp
from llp_lightning import InputError
from llp_lightning.callbacks import LOPSCallback
from llp_lightning.supervision import LOPS, MCDropout, Stability
from tests import samples
from tests.noisy_points import Points, loader, points, trainer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
IDS, FEATURES, LABELS, TRUTH = points()


class ByHand(Callback):
    def __init__(self):
        self.correct = []

    def on_train_epoch_end(self, trainer, module):
        with torch.autocast("cpu", enabled=trainer.precision == "bf16-mixed"):
            self.correct.append((module.net[1](FEATURES).argmax(1) == LABELS).tolist())


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_it_records_eval_mode_predictions_by_id_under_shuffling(precision):
    lops, by_hand = LOPSCallback(Stability()), ByHand()
    trainer(lops, by_hand, max_epochs=5, precision=precision).fit(Points(dropout=0.5, lr=0.03), loader(shuffle=True))
    assert lops.record.correct.tolist() == by_hand.correct
    first = [epochs.index(True) + 1 if True in epochs else np.nan for epochs in zip(*by_hand.correct, strict=True)]
    assert list(lops.learning_order) == IDS.tolist()
    assert list(lops.learning_order.values()) == pytest.approx([1 - t / 5 for t in first], nan_ok=True)
    assert len(set(first)) > 3


def test_it_stops_the_probe_and_drops_most_wrong_labels():
    lops = LOPSCallback(LOPS(tau=0.6))
    fit = trainer(lops, max_epochs=50)
    fit.fit(Points(), loader(shuffle=True))
    assert fit.current_epoch == len(lops.record.correct) < 10
    kept = np.isin(IDS, lops.kept)
    assert (LABELS != TRUTH)[kept].float().mean() < (LABELS != TRUTH).float().mean() / 2


def test_it_does_not_change_the_training():
    modules = []
    for callbacks in ([], [LOPSCallback(Stability())]):
        modules.append(Points(dropout=0.5))
        trainer(*callbacks, max_epochs=3).fit(modules[-1], loader(shuffle=True))
    assert torch.equal(modules[0].net[1].weight, modules[1].net[1].weight)


def test_dropout_passes_differ():
    lops = LOPSCallback(MCDropout(passes=3))
    trainer(lops, max_epochs=1).fit(Points(dropout=0.5), loader())
    assert lops.record.dropout_probabilities.shape == (3, 101)
    assert lops.record.dropout_probabilities.std(0).mean() > 0.02


@pytest.mark.parametrize(
    "when", [{"every_n_epochs": 1}, {"every_n_train_steps": 7}], ids=["after", "before the record"]
)
def test_a_resumed_probe_has_the_same_record(when):
    whole, resumed = LOPSCallback(Stability()), LOPSCallback(Stability())
    saver = ModelCheckpoint(".", "{step}", save_top_k=-1, **when)
    trainer(whole, saver, max_epochs=4, enable_checkpointing=True).fit(Points(lr=0.03), loader())
    trainer(resumed, max_epochs=4).fit(Points(lr=0.03), loader(), ckpt_path="step=14.ckpt", weights_only=True)
    assert np.array_equal(whole.record.losses, resumed.record.losses)


WEIGHTS = 1.0 + 5 * LABELS


@pytest.mark.parametrize(
    ("options", "places"),
    [
        ({"shuffle": True, "drop_last": True}, range(101)),
        ({"drop_last": True}, range(101)),
        ({"sampler": list(range(90)), "drop_last": True}, range(90)),
        ({"batch_size": 1, "batch_sampler": BatchSampler(SubsetRandomSampler(range(90)), 16, True)}, range(90)),
        ({"sampler": WeightedRandomSampler(WEIGHTS, 101)}, range(101)),
        ({"sampler": WeightedRandomSampler(WEIGHTS * (torch.arange(101) < 80), 60)}, range(80)),
        ({"sampler": SubsetRandomSampler(range(20, 101)), "drop_last": True}, range(20, 101)),
    ],
)
def test_it_records_every_text_that_the_loader_may_draw(options, places):
    lops = LOPSCallback(Stability())
    trainer(lops, max_epochs=2).fit(Points(), loader(**options))
    assert lops.record.rows.tolist() == IDS[places].tolist()


class DrawsAnew:
    def __iter__(self):
        return iter(torch.randperm(101)[:90].tolist())


def test_a_sampler_of_ones_own_that_drops_texts_is_refused_unless_another_loader_is_given():
    dropping = loader(sampler=DrawsAnew())
    with pytest.raises(InputError, match="DrawsAnew leaves out other texts in each epoch"):
        trainer(LOPSCallback(Stability()), max_epochs=2).fit(Points(), dropping)
    lops = LOPSCallback(Stability(), dataloader=loader())
    trainer(lops, max_epochs=2).fit(Points(), dropping)
    assert lops.record.correct.shape == (2, 101)


def recorded(change, module=Points, loaders=None):
    """The record of a probe whose logits and labels are given in another form."""

    class Changed(module):
        def probe_step(self, batch):
            ids, logits, labels = super().probe_step(batch)
            return ids, *change(ids, logits, labels)

    lops = LOPSCallback(Stability())
    trainer(lops, max_epochs=3).fit(Changed(), loaders or loader())
    return lops.record


FORMS = {
    "soft labels": lambda ids, logits, labels: (logits, 0.1 + 0.8 * torch.eye(2)[labels]),
    "a single logit": lambda ids, logits, labels: (logits[:, 1] - logits[:, 0], labels.float()),
    "a column of logits": lambda ids, logits, labels: (logits.diff(), labels[:, None].float()),
}


@pytest.mark.parametrize("form", FORMS)
def test_other_forms_of_logits_and_labels_give_the_same_record(form):
    plain, other = recorded(lambda ids, *both: both), recorded(FORMS[form])
    assert other.labels.tolist() == LABELS.tolist() and other.correct.tolist() == plain.correct.tolist()
    assert other.losses == pytest.approx(plain.losses, abs=1e-5)


@pytest.mark.parametrize("none", [-1, -100])
def test_a_text_without_a_label_is_left_out(none):
    record = recorded(lambda ids, logits, labels: (logits, torch.where(ids < 1030, none, labels)))
    assert record.rows.tolist() == IDS[10:].tolist() and record.labels.tolist() == LABELS[10:].tolist()


def test_a_dict_of_loaders_gives_probe_step_the_batches_of_training_step():
    class TwoLoaders(Points):
        def training_step(self, batch, batch_idx):
            return super().training_step(batch["noisy"], batch_idx)

        def probe_step(self, batch):
            return super().probe_step(batch["noisy"])

    loaders = {"noisy": loader(shuffle=True, drop_last=True), "other": loader(batch_size=4)}
    assert recorded(lambda ids, *both: both, TwoLoaders, loaders).rows.tolist() == IDS.tolist()


def test_a_mistake_in_probe_step_shows_before_the_first_step():
    class Untrainable(Points):
        def training_step(self, batch, batch_idx):
            raise AssertionError("It trained.")

    with pytest.raises(InputError, match="logits for 2 classes, and labels of more"):
        recorded(lambda ids, logits, labels: (logits, labels + 1), Untrainable)


@pytest.mark.parametrize("recipe", ["single", "self_train"])
def test_a_recipe_never_saves_a_probe_as_its_model(reviews, encoder, recipe):
    settings = {"trainer.callbacks": [{"class_path": "llp_lightning.callbacks.LOPSCallback"}]}
    with pytest.raises(InputError, match="LOPSCallback only records a probe"):
        llp.fit("texts.csv", keywords=samples.WORDS, encoder=encoder, recipe=recipe, settings=settings)


def test_ids_may_be_strings_also_across_a_checkpoint():
    class Named(Points):
        def probe_step(self, batch):
            ids, logits, labels = super().probe_step(batch)
            return [f"text {number}" for number in ids.tolist()], logits, labels

    by_number, by_name, resumed = (LOPSCallback(Stability()) for _ in range(3))
    trainer(by_number, max_epochs=3).fit(Points(), loader())
    saver = ModelCheckpoint("saved", "{epoch}", save_top_k=-1)
    trainer(by_name, saver, max_epochs=3, enable_checkpointing=True).fit(Named(), loader())
    trainer(resumed, max_epochs=3).fit(Named(), loader(), ckpt_path="saved/epoch=1.ckpt", weights_only=True)
    assert by_name.kept.tolist() == resumed.kept.tolist() == [f"text {number}" for number in by_number.kept]
    assert list(by_name.learning_order) == [f"text {number}" for number in IDS.tolist()]
