"""The LOPS callback: it records when a model first predicts each text's noisy label."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import move_data_to_device
from lightning.pytorch.utilities.model_helpers import is_overridden
from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.errors import InputError, require
from llp_lightning._utils.hardware import evaluating, from_all_processes
from llp_lightning.callbacks.complete_batches import complete_batches
from llp_lightning.supervision.learning_order import ProbeRecord
from llp_lightning.supervision.selectors import LOPS, Selector


class LOPSCallback(Callback):
    """Predicts every training text in eval mode after each epoch, and stops the fit once the selector has enough.

    The module needs one method, `probe_step(batch)`, which returns three things about the batch's N texts:

    - their ids, each a number or a string;
    - their logits, with shape [N, C], or a single logit each for two classes;
    - their noisy labels, with shape [N], or soft ones with shape [N, C], of which the likeliest class counts. A text
      with a negative label has none, and is left out.

    Args:
        selector: Decides `kept`, and when to stop. None is `LOPS()`.
        dataloader: The batches to predict. None is the training ones, with any texts that `drop_last` or one of
            torch's samplers would leave out.
    """

    def __init__(self, selector: Selector | None = None, dataloader: Iterable[Any] | None = None) -> None:
        self.selector = selector or LOPS()
        self.dataloader = dataloader
        self._epochs: list[dict[str, Any]] = []
        self._total_epochs = 0
        self._dropout_probabilities: Floats | None = None

    @property
    def record(self) -> ProbeRecord:
        """The `ProbeRecord` of the epochs so far. It is the same in every process."""
        require(self._epochs, "LOPSCallback has recorded nothing yet. Run Trainer.fit for an epoch first.")
        rows, labels = (np.asarray(self._epochs[0][name]) for name in ("rows", "labels"))
        stacked = (torch.stack([epoch[name] for epoch in self._epochs]) for name in ("correct", "losses", "entropies"))
        correct, losses, entropies = (values.numpy() for values in stacked)
        record = ProbeRecord(rows, labels, correct, losses, entropies, self._total_epochs)
        return replace(record, dropout_probabilities=self._dropout_probabilities)

    @property
    def learning_order(self) -> dict[Any, float]:
        """A dict from each text's id to its 1 − t/T, which is NaN if the text was not learnt."""
        record = self.record
        return dict(zip(record.rows.tolist(), record.learning_order.tolist(), strict=True))

    @property
    def kept(self) -> Integers:
        """The ids of the texts to train on, as an ascending array."""
        record = self.record
        return record.rows[self.selector(record)]

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage == "fit":
            if not hasattr(pl_module, "probe_step"):
                raise InputError(f"LOPSCallback needs {type(pl_module).__name__}.probe_step: rows, logits and labels.")
            require((trainer.max_epochs or 0) > 0, "LOPSCallback needs trainer.max_epochs, the T of 1 − t/T.")

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._total_epochs = trainer.max_epochs or 0
        self._epochs = self._epochs[: trainer.current_epoch]
        # A mistake in probe_step shows now, and not after a whole epoch.
        with evaluating(pl_module), isolate_rng():
            for batch in islice(self._batches(trainer), 1):
                _probe(trainer, pl_module, batch)
        missing = trainer.current_epoch - len(self._epochs)
        require(missing <= 1, "The checkpoint was written without LOPSCallback, so its epochs are lost. Start anew.")
        if missing:
            # A checkpoint from an epoch's last step or validation was written before that epoch's record.
            self.on_train_epoch_end(trainer, pl_module)
        self._stop_if_enough(trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        with evaluating(pl_module), isolate_rng():
            epoch = self._predict(trainer, pl_module)
        require(
            not self._epochs or all(np.array_equal(epoch[name], self._epochs[0][name]) for name in ("rows", "labels")),
            "LOPSCallback saw other texts or labels than in the first epoch. Give it a dataloader that drops none.",
        )
        self._epochs.append(epoch)
        self._stop_if_enough(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.selector.dropout_passes:
            with evaluating(pl_module, dropout=True), isolate_rng():
                passes = [self._predict(trainer, pl_module)["losses"] for _ in range(self.selector.dropout_passes)]
            self._dropout_probabilities = torch.stack(passes).neg().exp().numpy()

    def _stop_if_enough(self, trainer: Trainer) -> None:
        if self._epochs and self.selector.has_seen_enough(self.record):
            trainer.should_stop = True

    def _batches(self, trainer: Trainer) -> Iterable[Any]:
        return complete_batches(trainer) if self.dataloader is None else self.dataloader

    def _predict(self, trainer: Trainer, module: Any) -> dict[str, Any]:
        """Predict every text once, and return what to record of each that has a label, in the order of their ids."""
        parts = [_probe(trainer, module, batch) for batch in self._batches(trainer)]
        parts = list(chain.from_iterable(from_all_processes(parts, trainer.world_size)))
        # A sampler may repeat texts, as may the shorter of two loaders.
        rows, first = np.unique([name for names, _ in parts for name in names], return_index=True)
        record = {name: torch.cat([values[name] for _, values in parts])[first] for name in parts[0][1]}
        has_label = record["labels"] >= 0
        require(has_label.any(), "probe_step gave no text a label. Return each one's class, from 0.")
        rows = rows[has_label.numpy()]
        record = {name: values[has_label] for name, values in record.items()}
        # A checkpoint can hold strings in a list, but not in an array.
        return record | {"rows": torch.from_numpy(rows).long() if rows.dtype.kind in "iuf" else rows.tolist()}

    def state_dict(self) -> dict[str, Any]:
        return {"epochs": list(self._epochs), "total_epochs": self._total_epochs}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._epochs = move_data_to_device(state_dict["epochs"], "cpu")
        self._total_epochs = state_dict["total_epochs"]


def _probe(trainer: Trainer, module: Any, batch: Any) -> tuple[list[Any], dict[str, Tensor]]:
    """Run ``probe_step`` as a Trainer runs a step, and return the batch's ids with what to record of each."""
    data: Any = getattr(trainer, "datamodule", None)
    hooks = data if is_overridden("on_before_batch_transfer", data) else module
    batch = hooks.on_before_batch_transfer(trainer.precision_plugin.convert_input(batch), 0)
    with trainer.precision_plugin.forward_context():
        ids, logits, labels = module.probe_step(trainer.strategy.batch_to_device(batch))
    names = ids.tolist() if hasattr(ids, "tolist") else list(ids)
    logits, labels = logits.detach().float().cpu(), torch.as_tensor(labels).cpu()
    require(
        len(names) == len(logits) == len(labels) and logits.ndim <= 2 and labels.ndim <= 2,
        f"probe_step must return one id for each of the batch's labels, and a row of logits. It gave {len(names)} ids, "
        f"and the shapes {list(logits.shape)} and {list(labels.shape)}.",
    )
    logits, labels = _as_classes(logits.reshape(len(names), -1), labels.reshape(len(names), -1))
    log_probabilities = logits.log_softmax(-1)
    return names, {
        "labels": labels,
        "correct": log_probabilities.argmax(-1) == labels,
        "losses": -log_probabilities.gather(1, labels.clamp(min=0)[:, None])[:, 0],
        "entropies": torch.special.entr(log_probabilities.exp()).sum(-1),
    }


def _as_classes(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return a logit for each class, and each text's class or else −1. Both come with a row for each text.

    >>> _as_classes(torch.tensor([[2.0], [-1.0]]), torch.tensor([[0.9], [-100.0]]))
    (tensor([[ 0.,  2.],
            [ 0., -1.]]), tensor([ 1, -1]))
    """
    if logits.shape[1] == 1:
        logits = torch.cat([torch.zeros_like(logits), logits], 1)
    labels = labels.double()
    if labels.shape[1] == 1:
        classes = torch.where(labels[:, 0] >= 0, labels[:, 0].round(), -1).long()
    else:
        classes = torch.where(labels.amax(1) > 0, labels.argmax(1), -1)
    require(
        labels.shape[1] in (1, logits.shape[1]) and classes.max() < logits.shape[1],
        f"probe_step gave logits for {logits.shape[1]} classes, and labels of more. Number the classes from 0.",
    )
    return logits, classes
