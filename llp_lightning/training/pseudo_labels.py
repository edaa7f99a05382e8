"""The one place where weak signals become pseudo-labels: keywords, names, descriptions and a teacher alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import torch

from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import WeakLabels, WeakSignal, one_hot
from llp_lightning.models.heads.head import Head
from llp_lightning.models.text_model import Embed
from llp_lightning.supervision.learning_order import Round
from llp_lightning.training.prompts import guess_from_prompts
from llp_lightning.training.results import Notes
from llp_lightning.training.teacher import ask_teacher


@dataclass(frozen=True)
class PseudoLabels:
    """What the weak signals say. No group and no label has had a say in it, so those can judge it.

    Attributes:
        signals: The signals, as far as they have been turned into labels and filtered.
        head: The model that they give by themselves. Without groups, labels improve on it.
        rounds: Those in which LOPS has filtered them, if it has.
        notes: What there is to tell of that.
    """

    signals: Sequence[WeakSignal]
    head: Head | None = None
    rounds: Sequence[Round] = ()
    notes: Notes = field(default_factory=Notes)

    @property
    def weak_labels(self) -> list[WeakLabels]:
        return [signal for signal in self.signals if isinstance(signal, WeakLabels)]


def pseudo_label(corpus: Corpus, signals: Sequence[WeakSignal], embed: Embed, device: torch.device) -> PseudoLabels:
    """Add a teacher's labels to the signals, and turn the classes' prompts into a label for every text."""
    taught = ask_teacher(corpus, embed, device)
    signals, head = guess_from_prompts(corpus, [*signals, taught] if taught else signals, embed)
    metrics = {"teacher_texts": len(taught.sample)} if taught and taught.sample is not None else {}
    return PseudoLabels(signals, head, notes=Notes(metrics=metrics))


def filter_by_lops(
    labels: PseudoLabels, corpus: Corpus, self_train: Callable[[WeakLabels], tuple[Head, list[Round]]]
) -> PseudoLabels:
    """Replace each signal's labels by those that ``self_train`` keeps in its last round.

    Without groups, its last head is kept too: that is the model which the user would have had without labels.
    """
    signals, head, rounds = list(labels.signals), labels.head, labels.rounds
    for place, signal in enumerate(signals):
        if isinstance(signal, WeakLabels) and signal.needs_filter and corpus.task.picks_one_class:
            last_head, rounds = self_train(signal)
            signals[place] = replace(signal, scores=one_hot(rounds[-1].kept_labels, len(corpus.classes)))
            head = head if corpus.group_count else last_head
    return replace(labels, signals=signals, head=head, rounds=rounds)
