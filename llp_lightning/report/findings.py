"""What can be known about a trained model without labels, and the warnings that follow from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from llp_lightning.common.errors import counted
from llp_lightning.common.texts import parts_of
from llp_lightning.evidence import Corpus
from llp_lightning.heads.held_out import HeldOut
from llp_lightning.supervision.bags import Floats, Integers
from llp_lightning.supervision.learning_order import Round

Verdict = Literal["better", "unclear", "no better", "unchecked"]

_ONE_CLASS = 0.99
_CHARACTERS = 260
_CHECK_THE_TABLE = "Check that each row of proportions belongs to its texts, and add groups or keywords."


@dataclass(frozen=True)
class Findings:
    """``probabilities`` is ``[n, C]``, for a random sample of the corpus at ``rows``."""

    corpus: Corpus
    rows: Integers
    probabilities: Floats
    held_out: HeldOut | None
    rounds: list[Round]
    #: What is wrong with the encoder for these texts. It would explain any other fault.
    encoder_warnings: Sequence[str] = ()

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
        lines = list(self.encoder_warnings)
        first = "Change the encoder first." if lines else None
        if self.held_out and self.verdict != "better":
            lines.append(
                f"On {counted(len(self.held_out.bags), 'held-out group')}, the model is "
                f"{'no better' if self.verdict == 'no better' else 'not clearly better'} than always guessing the "
                f"average. {first or _CHECK_THE_TABLE}"
            )
        if self.predicts_one_class:
            name = self.corpus.classes[self.class_shares.argmax()]
            lines.append(
                f"The model predicts one class, {name!r}, for {self.class_shares.max():.0%} of the texts, so its "
                f"labels say little. {first or 'Add groups or keywords for the other classes.'}"
            )
        return lines


@dataclass(frozen=True)
class Excerpts:
    """The one way by which a user's text gets into the report."""

    corpus: Corpus
    allowed: bool

    def of(self, noted_rows: Iterable[tuple[int, str]]) -> list[dict[str, Any]]:
        """Each row's number, note and the start of its text, which is None where texts are left out."""
        return [
            {"row": self.corpus.row_number(row), "note": note, "text": self._start(row) if self.allowed else None}
            for row, note in noted_rows
        ]

    def _start(self, row: int) -> str:
        parts = [" ".join(part[: 4 * _CHARACTERS].split()) for part in parts_of(self.corpus.texts[row])]
        return " ‖ ".join(part[:_CHARACTERS] + "…" * (len(part) > _CHARACTERS) for part in parts)
