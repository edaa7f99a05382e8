"""What can be known about a trained model without labels, and the warnings that follow from it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from llp_lightning.data import Corpus
from llp_lightning.errors import counted
from llp_lightning.supervision.bags import Floats, Integers
from llp_lightning.texts import filled_rows
from llp_lightning.training.held_out import HeldOut
from llp_lightning.training.prediction import predict_rows
from llp_lightning.training.rounds import Round
from llp_lightning.training.run import Outcome, Run

Verdict = Literal["better", "unclear", "no better", "unchecked"]

# A frozen encoder's vectors are there already. A fine-tuned one has to read each text again.
_TEXTS_PREDICTED = {False: 50_000, True: 500}
_ONE_CLASS = 0.99
_SAMPLE_STREAM = 7


@dataclass(frozen=True)
class Findings:
    """``probabilities`` is ``[n, C]``, for a random sample of the corpus at ``rows``."""

    corpus: Corpus
    rows: Integers
    probabilities: Floats
    held_out: HeldOut | None
    rounds: list[Round]

    @property
    def class_shares(self) -> Floats:
        """``[C]``, the share of the texts that gets each label."""
        return np.bincount(self.probabilities.argmax(1), minlength=len(self.corpus.classes)) / len(self.rows)

    @property
    def predicts_one_class(self) -> bool:
        return bool(self.class_shares.max() >= _ONE_CLASS)

    @property
    def verdict(self) -> Verdict:
        """How the model's shares compare with always guessing the average."""
        if self.held_out is None:
            return "unchecked"
        if self.held_out.error >= self.held_out.constant_error:
            return "no better"
        interval = self.held_out.gain_interval
        return "better" if interval and interval[0] > 0 else "unclear"

    @property
    def warnings(self) -> list[str]:
        lines = []
        if self.held_out and self.verdict != "better":
            lines.append(
                f"On {counted(len(self.held_out.bags), 'held-out group')}, the model is "
                f"{'no better' if self.verdict == 'no better' else 'not clearly better'} than always guessing the "
                "average. Check that each row of proportions belongs to its texts, and add groups or keywords."
            )
        if self.predicts_one_class:
            name = self.corpus.classes[self.class_shares.argmax()]
            lines.append(
                f"The model predicts one class, {name!r}, for {self.class_shares.max():.0%} of the texts, so its "
                "labels say little. Add groups or keywords for the other classes."
            )
        return lines


def examine(run: Run, outcome: Outcome) -> Findings:
    corpus, module = run.data.corpus, outcome.module
    rows = filled_rows(corpus.texts)
    if not module.finetune and not corpus.pseudo_labelled:
        # Texts outside every group were never encoded.
        encoded = np.array([corpus.texts[row] in module.vectors() for row in rows])
        rows = rows[encoded] if encoded.any() else rows
    rows = np.sort(run.data.generator(_SAMPLE_STREAM).permutation(rows)[: _TEXTS_PREDICTED[module.finetune]])
    probabilities = predict_rows(run.trainers.with_settings({}).make(), module, corpus.texts, rows)
    return Findings(corpus, rows, probabilities, outcome.held_out, outcome.rounds)
