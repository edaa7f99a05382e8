"""The loop of self-training: keywords label some texts, a selector filters them, and a classifier labels the rest."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import xxhash

from llp_lightning import __version__
from llp_lightning.errors import counted, require
from llp_lightning.messages import say
from llp_lightning.modules import LLPModule
from llp_lightning.supervision import LOPS, Selector
from llp_lightning.supervision.bags import Integers
from llp_lightning.supervision.matching import NO_LABEL
from llp_lightning.texts import filled_rows, joined
from llp_lightning.training.neighbours import averaged, nearest
from llp_lightning.training.prediction import predict_rows
from llp_lightning.training.rounds import Round, Steps, next_labels, seed_round
from llp_lightning.training.saved_rounds import SavedRounds

_ROUND_STREAM, _NEIGHBOUR_STREAM = 5, 6


@dataclass
class SelfTrainOptions:
    """Options of the recipe self_train. A classifier trains for ``trainer.max_epochs``.

    Args:
        selector: Chooses the pseudo-labelled texts to train on.
        rounds: How often a probe and a classifier are trained.
        probe_epochs: The most epochs of a probe.
        threshold: The probability from which a prediction becomes a pseudo-label.
        neighbours: How many nearest texts, by vectors and again by words, are averaged into that probability.
    """

    selector: Selector = field(default_factory=LOPS)
    rounds: int = 5
    probe_epochs: int = 4
    threshold: float = 0.3
    neighbours: int = 10

    def check(self) -> None:
        require(min(self.rounds, self.probe_epochs) >= 1, "self_train.rounds and probe_epochs must be at least 1.")
        require(0 <= self.threshold <= 1, f"self_train.threshold must be from 0 to 1, not {self.threshold}.")
        require(self.neighbours >= 0, f"self_train.neighbours must be 0 or more, not {self.neighbours}.")


def run_rounds(steps: Steps, labels: Integers, options: SelfTrainOptions, config: str) -> tuple[LLPModule, list[Round]]:
    """The last classifier, and every round. ``config`` tells this run's saved rounds from others."""
    data, trainers, texts = steps.data, steps.trainers, steps.data.corpus.texts
    source, rows = steps.source, filled_rows(texts)
    if not source.finetune:
        source.head.center.copy_(source.vectors()[[texts[row] for row in rows]].mean(0))
    saved = SavedRounds(_digest(steps, labels, config))
    rounds: list[Round] = []
    if (stored := trainers.agreed(saved.read())) and len(stored[0]) < options.rounds:
        rounds, labels = stored
        say(f"Resuming after round {len(rounds)}, where this command was stopped.")

    @cache
    def neighbours() -> Integers:
        pool = [texts[row] for row in rows]
        return nearest(
            pool, source.vectors()[pool], options.neighbours, len(data.classes), data.generator(_NEIGHBOUR_STREAM)
        )

    while True:
        number = len(rounds) + 1
        title, generator = f"Round {number} of {options.rounds}", data.generator(_ROUND_STREAM, number)
        seed_round(generator)
        done = steps.select(labels, options.selector, options.probe_epochs, generator, title)
        rounds.append(done)
        classifier = steps.train(done.kept_labels, title)
        line = f"{title}: kept {done.kept:,} of {counted(done.pseudo_labelled, 'pseudo-label')}"
        trainers.log({"round": number, "pseudo_labelled": done.pseudo_labelled, "kept": done.kept}, number)
        if number == options.rounds:
            say(f"{line}, and trained a classifier on them.")
            saved.remove()
            return classifier, rounds
        probabilities = predict_rows(trainers.make(title=title, logger=False), classifier, texts, rows)
        if options.neighbours:
            probabilities = averaged(probabilities, neighbours())
        labels = np.full(len(texts), NO_LABEL)
        labels[rows] = next_labels(done.kept_labels[rows], probabilities, options.threshold)
        # Processes may round differently, and must not end up with different bags.
        labels = trainers.agreed(labels)
        if trainers.is_first_process:
            saved.write(rounds, labels)
        say(f"{line}, and the classifier labelled {(labels != NO_LABEL).sum() - done.kept:,} more.")


def _digest(steps: Steps, labels: Integers, config: str) -> str:
    settings = (__version__, config, steps.trainers.precision, steps.data.seed)
    digest = xxhash.xxh3_128(
        repr((*settings, steps.source.vectors(steps.trainers.precision).fingerprint)).encode() + labels.tobytes()
    )
    for text in steps.data.corpus.texts:
        digest.update(joined(text).encode(errors="replace") + b"\0")
    return digest.hexdigest()
