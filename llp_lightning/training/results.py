"""What stages and recipes return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from llp_lightning._utils.errors import in_prose, option
from llp_lightning.evidence.class_names import CLASS_NAME
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.models.heads.held_out import HeldOut
from llp_lightning.modules.arguments import FINETUNING_RATE, HEAD_RATE
from llp_lightning.modules.llp import LLPModule
from llp_lightning.supervision.learning_order import Round
from llp_lightning.training.pseudo_labels import PseudoLabels

# The highest learning rates that are known to work.
_HIGH_FINETUNING_RATE = 2e-4
_HIGH_HEAD_RATE = 0.1


@dataclass(frozen=True)
class Notes:
    """What a stage has to tell. The sum of two has all that both say.

    Attributes:
        summary: What the model learnt from and how good it is, in plain sentences.
        details: How it was made, in sentences for the log.
        metrics: Both in numbers.
        advice: Advice on a setting, to give if the model turns out bad.
    """

    summary: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    metrics: dict[str, Any] = field(default_factory=dict)
    advice: str | None = None

    def __add__(self, later: "Notes") -> "Notes":
        return Notes(
            self.summary + later.summary,
            self.details + later.details,
            self.metrics | later.metrics,
            later.advice or self.advice,
        )


@dataclass(frozen=True)
class Fit:
    """What a recipe has made.

    Attributes:
        module: The trained module.
        notes: What its stages had to tell.
        held_out: Its predictions for groups that it never saw, if there were any.
        rounds: Those of self-training, if there were any.
        pseudo_labels: The label model, if one had a part in it.
    """

    module: LLPModule
    notes: Notes
    held_out: HeldOut | None = None
    rounds: Sequence[Round] = ()
    pseudo_labels: PseudoLabels | None = None


def learnt_from(corpus: Corpus, pseudo_labels: PseudoLabels | None, constraints: Sequence[str] = ()) -> Notes:
    """Name what a model learns from. Beside constraints, the classes' names are at most a starting point."""
    signals = [
        *(pseudo_labels.signals if pseudo_labels else corpus.weak_labels),
        *(prompt for prompt in corpus.class_prompts if prompt.name != CLASS_NAME or not constraints),
    ]
    return Notes([f"Learnt from {in_prose([*constraints, *(f'the {signal.plural}' for signal in signals)])}."])


def advice_on_rate(module: LLPModule) -> str | None:
    """Return advice if a module's learning rate may have spoilt its training."""
    if module.lr <= (_HIGH_FINETUNING_RATE if module.finetune else _HIGH_HEAD_RATE):
        return None
    usual = FINETUNING_RATE if module.finetune else HEAD_RATE
    return f"The learning rate {module.lr:g} is high. Lower {option('model.lr')}, say to {usual:g}."
