"""The loop of self-training: a selector filters the pseudo-labels, and a classifier labels the other texts."""

from functools import cache, partial

import numpy as np
import xxhash

from llp_lightning import __version__
from llp_lightning._utils.arrays import NO_LABEL, Integers
from llp_lightning._utils.errors import counted
from llp_lightning._utils.messages import log, say
from llp_lightning._utils.randomness import Stream, drawing_from, seeded_state
from llp_lightning._utils.texts import joined
from llp_lightning.callbacks.centering import center_on
from llp_lightning.modules import LLPModule
from llp_lightning.supervision.learning_order import Round
from llp_lightning.training.runtime.prediction import predict_probabilities
from llp_lightning.training.self_training.saved_rounds import SavedRounds
from llp_lightning.training.self_training.steps import Steps, next_labels
from llp_lightning.training.settings import SelfTrainOptions


def run_rounds(steps: Steps, labels: Integers, options: SelfTrainOptions, config: str) -> tuple[LLPModule, list[Round]]:
    """Return the last classifier, and every round. ``config`` tells this run's saved rounds from others."""
    data = steps.data
    trainers = steps.trainers
    rows = steps.rows
    center_on(steps.source, steps.texts)
    saved = SavedRounds(_digest(steps, labels, config))
    rounds: list[Round] = []
    if (stored := trainers.agreed(saved.read())) and len(stored[0]) < options.rounds:
        rounds, labels = stored
        say(f"Resuming after round {len(rounds)}, where this command was stopped.")

    neighbours = cache(partial(steps.neighbours, options.neighbours))
    while True:
        number = len(rounds) + 1
        title = f"Round {number} of {options.rounds}"
        generator = data.generator(Stream.ROUND, number)
        # A round then depends on its pseudo-labels alone, so a resumed run ends as one that never stopped.
        seed = int(generator.integers(2**31))
        with drawing_from(seeded_state(seed, trainers.device)):
            done = steps.select(labels, options.selector, options.probe_epochs, generator, title)
        with drawing_from(seeded_state(seed + 1, trainers.device)):
            classifier = steps.train(done.kept_labels, title)
        rounds.append(done)
        line = f"{title}: kept {done.kept:,} of {counted(done.pseudo_labelled, 'pseudo-label')}"
        trainers.log({"round": number, "pseudo_labelled": done.pseudo_labelled, "kept": done.kept}, number)
        if number == options.rounds:
            log(f"{line}, and trained a classifier on them.")
            saved.remove()
            return classifier, rounds
        probabilities = predict_probabilities(trainers.make(title=title, logger=False), classifier, steps.texts)
        if options.neighbours:
            probabilities = neighbours().average(probabilities)
        labels = np.full_like(labels, NO_LABEL)
        labels[rows] = next_labels(done.kept_labels[rows], probabilities, options.threshold)
        # Processes may round differently, and must not end up with different bags.
        labels = trainers.agreed(labels)
        if trainers.is_first_process:
            saved.write(rounds, labels)
        log(f"{line}, and the classifier labelled {(labels != NO_LABEL).sum() - done.kept:,} more.")


def _digest(steps: Steps, labels: Integers, config: str) -> str:
    """Sum up everything that the rounds depend on."""
    settings = (__version__, config, steps.trainers.settings["precision"], steps.data.seed)
    digest = xxhash.xxh3_128(repr((*settings, steps.source.vectors().fingerprint)).encode() + labels.tobytes())
    for text in steps.data.corpus.texts:
        digest.update(joined(text).encode(errors="replace") + b"\0")
    return digest.hexdigest()
