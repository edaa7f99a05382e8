"""The loop of self-training: keywords label some texts, a selector filters them, and a classifier labels the rest."""

from functools import cache, partial

import numpy as np
import xxhash

from llp_lightning import __version__
from llp_lightning.common.arrays import NO_LABEL, Integers
from llp_lightning.common.errors import counted
from llp_lightning.common.messages import say
from llp_lightning.common.randomness import drawing_from, seeded_state
from llp_lightning.common.texts import filled_rows, joined
from llp_lightning.modules import LLPModule
from llp_lightning.recipes.runtime.prediction import predict_rows
from llp_lightning.recipes.self_train import SelfTrainOptions
from llp_lightning.recipes.self_train.neighbours import averaged, nearest
from llp_lightning.recipes.self_train.rounds import Steps, next_labels
from llp_lightning.recipes.self_train.saved_rounds import SavedRounds
from llp_lightning.supervision.learning_order import Round

_ROUND_STREAM, _NEIGHBOUR_STREAM = 5, 6


def run_rounds(steps: Steps, labels: Integers, options: SelfTrainOptions, config: str) -> tuple[LLPModule, list[Round]]:
    """The last classifier, and every round. ``config`` tells this run's saved rounds from others."""
    data, trainers, texts = steps.data, steps.trainers, steps.data.corpus.texts
    source, rows = steps.source, filled_rows(texts)
    source.center_on([texts[row] for row in rows])
    saved = SavedRounds(_digest(steps, labels, config))
    rounds: list[Round] = []
    if (stored := trainers.agreed(saved.read())) and len(stored[0]) < options.rounds:
        rounds, labels = stored
        say(f"Resuming after round {len(rounds)}, where this command was stopped.")

    neighbours = cache(partial(neighbours_of, steps, options.neighbours))
    while True:
        number = len(rounds) + 1
        title, generator = f"Round {number} of {options.rounds}", data.generator(_ROUND_STREAM, number)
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


def neighbours_of(steps: Steps, count: int, by_words: bool = True) -> Integers:
    """For the texts that are not empty, by the encoder as it was before any training."""
    data, source = steps.data, steps.source
    pool = [data.corpus.texts[row] for row in filled_rows(data.corpus.texts)]
    vectors = source.vectors()(source.encoder_inputs(pool)).view(len(pool), -1)
    return nearest(pool if by_words else None, vectors, count, len(data.classes), data.generator(_NEIGHBOUR_STREAM))


def _digest(steps: Steps, labels: Integers, config: str) -> str:
    settings = (__version__, config, steps.trainers.precision, steps.data.seed)
    digest = xxhash.xxh3_128(
        repr((*settings, steps.source.vectors(steps.trainers.precision).fingerprint)).encode() + labels.tobytes()
    )
    for text in steps.data.corpus.texts:
        digest.update(joined(text).encode(errors="replace") + b"\0")
    return digest.hexdigest()
