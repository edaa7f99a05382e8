"""The recipe ``self_train``: keywords label some texts, a selector filters them, and a classifier labels the rest."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import xxhash

from llp_lightning import __version__
from llp_lightning.configs import recipe_defaults
from llp_lightning.errors import InputError, counted, require
from llp_lightning.messages import say
from llp_lightning.modules import LLPModule
from llp_lightning.supervision import LOPS, Matches, Selector
from llp_lightning.supervision.bags import Integers
from llp_lightning.supervision.matching import NO_LABEL
from llp_lightning.texts import filled_rows, joined
from llp_lightning.training.fates import FATES, fates_table
from llp_lightning.training.neighbours import averaged, nearest
from llp_lightning.training.prediction import predict_rows
from llp_lightning.training.rounds import Round, Steps, next_labels, seed_round
from llp_lightning.training.run import Outcome, Run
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


_DEFAULTS_BETWEEN_ROUNDS = [
    (options.threshold, options.neighbours)
    for options in (SelfTrainOptions(), SelfTrainOptions(**recipe_defaults("self_train", True)["self_train"]))
]


def self_train(run: Run, options: SelfTrainOptions | None = None) -> Outcome:
    options, corpus = options or SelfTrainOptions(), run.data.corpus
    require(min(options.rounds, options.probe_epochs) >= 1, "self_train.rounds and probe_epochs must be at least 1.")
    require(0 <= options.threshold <= 1, f"self_train.threshold must be from 0 to 1, not {options.threshold}.")
    require(options.neighbours >= 0, f"self_train.neighbours must be 0 or more, not {options.neighbours}.")
    if corpus.matches is None:
        raise InputError("The recipe 'self_train' needs --keywords.")
    require(corpus.pseudo_labelled, "The recipe 'self_train' cannot use proportions. For both, pass --recipe select.")
    require(
        options.selector.needs_probe or options.probe_epochs == SelfTrainOptions.probe_epochs,
        f"{type(options.selector).__name__} trains no probe. Remove self_train.probe_epochs.",
    )
    require(
        options.rounds > 1 or (options.threshold, options.neighbours) in _DEFAULTS_BETWEEN_ROUNDS,
        "self_train.threshold and neighbours act between rounds. Remove them, or allow a second round.",
    )
    if options.selector.needs_labels:
        run.data.true_labels()
    first = run.make_module()
    first.build(run.data.classes)
    if (options.neighbours and options.rounds > 1) or not first.finetune:
        first.to(run.trainers.device).vectors(run.trainers.precision)
        first.cache_vectors(corpus.texts)
    steps = Steps(run.data, run.trainers, run.make_module, first, run.data.batch_size)
    module, rounds = run_rounds(steps, corpus.matches.labels, options, run.config)
    outcome = Outcome(module, attachments={FATES: fates_table(corpus, corpus.matches, rounds)}, rounds=rounds)
    _summarize(outcome, run, corpus.matches, type(options.selector).__name__)
    return outcome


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


def _summarize(outcome: Outcome, run: Run, matches: Matches, selector: str) -> None:
    first, last = outcome.rounds[0], outcome.rounds[-1]
    outcome.metrics |= {"matched": first.pseudo_labelled, "kept_first": first.kept, "kept_last": last.kept}
    outcome.summary.append(
        f"Keywords labelled {first.pseudo_labelled:,} of {counted(len(matches.labels), 'text')}, and {selector} kept "
        f"{first.kept:,}. After {counted(len(outcome.rounds), 'round')}, the model learnt from {last.kept:,}. "
        f"{FATES} has each text's fate."
    )
    if run.data.has_true_labels:
        before, after = (
            float((labels != run.data.true_labels())[labels != NO_LABEL].mean())
            for labels in (first.labels, first.kept_labels)
        )
        outcome.metrics |= {"noise_before": before, "noise_after": after}
        outcome.summary.append(
            f"By the true labels, {before:.1%} were wrong before that filter, and {after:.1%} after."
        )
