"""The LOPS callback: it records when a model first predicts each text's noisy label."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import move_data_to_device
from lightning.pytorch.utilities.model_helpers import is_overridden
from lightning.pytorch.utilities.seed import isolate_rng

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.errors import InputError, require
from llp_lightning._utils.hardware import evaluating, from_all_processes
from llp_lightning.supervision.learning_order import ProbeRecord
from llp_lightning.supervision.selectors import LOPS, Selector


class LOPSCallback(Callback):
    """After each epoch, predicts every training text in eval mode. It stops the fit once the selector has enough.

    The module needs one method::

        def probe_step(self, batch):
            return ids, logits, labels  # a number or a string that names each text, its logits, and its noisy label

    Args:
        selector: Decides :attr:`kept` and when to stop. By default ``LOPS()``.
        dataloader: The batches to predict. By default the training ones, which must then drop no text.
    """

    def __init__(self, selector: Selector | None = None, dataloader: Iterable[Any] | None = None) -> None:
        self.selector = selector or LOPS()
        self.dataloader = dataloader
        self._epochs: list[dict[str, Any]] = []
        self._total_epochs = 0
        self._dropout_probabilities: Floats | None = None

    @property
    def record(self) -> ProbeRecord:
        """What was recorded so far. It is the same in every process."""
        require(self._epochs, "LOPSCallback has recorded nothing yet. Run Trainer.fit for an epoch first.")
        rows, labels = (np.asarray(self._epochs[0][name]) for name in ("rows", "labels"))
        stacked = (torch.stack([epoch[name] for epoch in self._epochs]) for name in ("correct", "losses", "entropies"))
        correct, losses, entropies = (values.numpy() for values in stacked)
        record = ProbeRecord(rows, labels, correct, losses, entropies, self._total_epochs)
        return replace(record, dropout_probabilities=self._dropout_probabilities)

    @property
    def learning_order(self) -> dict[Any, float]:
        """By each text's id, its 1 − t/T, or NaN if it was not learnt."""
        record = self.record
        return dict(zip(record.rows.tolist(), record.learning_order.tolist(), strict=True))

    @property
    def kept(self) -> Integers:
        """The ids of the texts to train on, ascending."""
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

    def _predict(self, trainer: Trainer, module: Any) -> dict[str, Any]:
        """Predict every text once, and return what to record of each, in the order of their ids."""
        parts = []
        batches: Any = trainer.train_dataloader if self.dataloader is None else self.dataloader
        data: Any = getattr(trainer, "datamodule", None)
        hooks = data if is_overridden("on_before_batch_transfer", data) else module
        for batch in batches:
            batch = hooks.on_before_batch_transfer(trainer.precision_plugin.convert_input(batch), 0)
            with trainer.precision_plugin.forward_context():
                ids, logits, labels = module.probe_step(trainer.strategy.batch_to_device(batch))
            log_probabilities = logits.detach().float().log_softmax(-1)
            labels = labels.long()
            values = {
                "labels": labels,
                "correct": log_probabilities.argmax(-1) == labels,
                "losses": -log_probabilities.gather(1, labels[:, None])[:, 0],
                "entropies": torch.special.entr(log_probabilities.exp()).sum(-1),
            }
            names = ids.tolist() if hasattr(ids, "tolist") else list(ids)
            require(len(names) == len(labels), "probe_step must return one id for each of the batch's labels.")
            parts.append((names, {name: value.cpu() for name, value in values.items()}))
        parts = [part for own in from_all_processes(parts, trainer.world_size) for part in own]
        # A distributed sampler repeats texts to fill its last batch.
        rows, first = np.unique([name for names, _ in parts for name in names], return_index=True)
        record = {name: torch.cat([values[name] for _, values in parts])[first] for name in parts[0][1]}
        # A checkpoint can hold strings in a list, but not in an array.
        return record | {"rows": torch.from_numpy(rows).long() if rows.dtype.kind in "iuf" else rows.tolist()}

    def state_dict(self) -> dict[str, Any]:
        return {"epochs": list(self._epochs), "total_epochs": self._total_epochs}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._epochs = move_data_to_device(state_dict["epochs"], "cpu")
        self._total_epochs = state_dict["total_epochs"]
