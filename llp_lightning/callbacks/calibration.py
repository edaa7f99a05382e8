"""Let a module's task take what it needs from the trained weights, such as each class's threshold."""

from typing import Any

import numpy as np
import torch
from lightning import Trainer

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.hardware import evaluating
from llp_lightning._utils.randomness import Stream
from llp_lightning.callbacks.base import ModuleCallback
from llp_lightning.data import BagDataModule

# The most texts that stand for the corpus when a model is calibrated or examined. A frozen encoder's vectors are
# there already, but a fine-tuned one has to read each text again.
_SAMPLE_IF_FROZEN = 50_000
_SAMPLE_IF_FINETUNED = 2000
_TEXTS_A_BLOCK = 4096


class Calibration(ModuleCallback):
    """Calibrates at the end of a fit, and before a checkpoint, if a step has been taken since the last time."""

    def __init__(self) -> None:
        self._is_stale = False

    def on_train_batch_start(self, *_: Any) -> None:
        self._is_stale = True

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.refresh(pl_module)

    def on_test_start(self, trainer: Trainer, pl_module: Any) -> None:
        pl_module.label_task.check_has_accuracy()

    def refresh(self, module: Any) -> None:
        if self._is_stale and module.data:
            calibrate(module, module.data)
        self._is_stale = False


def calibrate(module: Any, data: BagDataModule, guesses: Floats | None = None) -> None:
    """Replace a module's task by one that is calibrated on its present weights.

    Groups tell how common each class is. Without any, the label model's ``guesses`` for the distinct texts do.
    """
    corpus = data.corpus

    def predict(rows: Integers) -> Floats:
        texts = [corpus.texts[row] for row in rows]
        blocks = [texts[start : start + _TEXTS_A_BLOCK] for start in range(0, len(texts), _TEXTS_A_BLOCK)]
        with evaluating(module):
            return torch.cat([module.class_probabilities(block) for block in blocks]).cpu().double().numpy()

    task = module.label_task
    if guesses is not None and not corpus.group_count:
        rows = corpus.distinct_rows[: _SAMPLE_IF_FINETUNED if module.finetune else _SAMPLE_IF_FROZEN]
        module.label_task = task.calibrated(lambda: predict(rows), guesses.mean(0))
    elif corpus.train is not None and (corpus.group_count or corpus.pseudo_labelled or not corpus.signals):
        # Labels tell it only where nothing else does, as they may be no random sample. So do plain votes.
        shares = corpus.train.average_shares
        module.label_task = task.calibrated(lambda: predict(representative_rows(module, data)), shares)


def representative_rows(module: Any, data: BagDataModule) -> Integers:
    """Draw texts that stand for the corpus. Beside constraints, a frozen module takes those that it has encoded."""
    texts = data.corpus.texts
    rows = data.corpus.shuffled_rows
    if not module.finetune and data.corpus.has_constraints:
        is_encoded = np.array([module.encoder_inputs([texts[row]])[-1] in module.vectors() for row in rows])
        rows = rows[is_encoded] if is_encoded.any() else rows
    most = _SAMPLE_IF_FINETUNED if module.finetune else _SAMPLE_IF_FROZEN
    return data.generator(Stream.SAMPLE).permutation(rows)[:most]
