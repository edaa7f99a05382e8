"""Filter pseudo-labels: by a probe alone, or in rounds that train the user's module as the model."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from llp_lightning._utils.arrays import NO_LABEL
from llp_lightning._utils.errors import counted, option, require
from llp_lightning._utils.randomness import Stream
from llp_lightning.callbacks.centering import center_on
from llp_lightning.data import BagDataModule
from llp_lightning.losses.builtin import DLLPLoss
from llp_lightning.models.heads.head import Head
from llp_lightning.modules.building import attach_encoder
from llp_lightning.modules.llp import LLPModule
from llp_lightning.supervision.learning_order import Round
from llp_lightning.supervision.selectors import Standard
from llp_lightning.training.pseudo_labels import PseudoLabels
from llp_lightning.training.results import Fit, Notes, advice_on_rate, learnt_from
from llp_lightning.training.runtime.trainers import Trainers
from llp_lightning.training.self_training.agreement import keyword_agreement, neighbour_agreement
from llp_lightning.training.self_training.fates import FATES
from llp_lightning.training.self_training.loop import run_rounds
from llp_lightning.training.self_training.steps import Steps, build_like
from llp_lightning.training.settings import SelfTrainOptions


def filter_by_lops(
    pseudo_labels: PseudoLabels, module: LLPModule, data: BagDataModule, trainers: Trainers, settings: Mapping[str, Any]
) -> tuple[PseudoLabels, list[Round]]:
    """Probe a plain head on a module's frozen vectors, and drop the pseudo-labels that it is slow to learn.

    ``settings`` are those of self-training on a frozen encoder, by their config keys.
    """

    def new_module() -> LLPModule:
        return LLPModule(loss=DLLPLoss(), lr=settings["model.lr"], weight_decay=settings["model.weight_decay"])

    options = SelfTrainOptions()
    of_trainer = {key.removeprefix("trainer."): value for key, value in settings.items() if key.startswith("trainer.")}
    device = module.device
    source = new_module()
    build_like(source, module)
    # Its vectors are frozen, whether or not the module's are.
    cast(Head, source.head).standardize = True
    steps = Steps(data, trainers.with_settings(of_trainer), new_module, source, pseudo_labels)
    generator = data.generator(Stream.ROUND)
    try:
        center_on(source, steps.texts)
        labels = trainers.agreed(pseudo_labels.likeliest(options.threshold))
        done = steps.select(labels, options.selector, options.probe_epochs, generator, "LOPS")
    finally:
        # The probe has frozen the shared encoder, and left it on the CPU.
        attach_encoder(module.to(device), module.encoder)
    rejected = steps.rows[done.kept_labels[steps.rows] == NO_LABEL]
    return pseudo_labels.without(rejected), [_with_copies(done, steps)]


def self_train_module(steps: Steps, options: SelfTrainOptions, config_text: str) -> Fit:
    """Train the user's module on the pseudo-labels alone, round after round."""
    corpus = steps.data.corpus
    labels = corpus.majority_votes.copy()
    if steps.pseudo_labels:
        guesses = steps.pseudo_labels.likeliest(options.threshold)
        # To overrule a vote is to filter it, which this selector is there to do without.
        keeps_votes = isinstance(options.selector, Standard) & (labels != NO_LABEL)
        labels = np.where(keeps_votes & np.isin(range(len(labels)), steps.rows), labels, guesses)
    labels[corpus.are_held_out] = NO_LABEL
    require(
        (labels != NO_LABEL).any(),
        f"No text's class is likely enough to learn from. Lower {option('self_train.threshold')}, or add keywords.",
    )
    module, rounds = run_rounds(steps, steps.trainers.agreed(labels), options, config_text)
    rounds = [_with_copies(done, steps) for done in rounds]
    notes = learnt_from(corpus, steps.pseudo_labels) + Notes(advice=advice_on_rate(module))
    notes += _notes_on_rounds(steps.data, rounds, type(options.selector).__name__)
    if corpus.matches and corpus.validation is not None:
        agreement = keyword_agreement(steps, module, corpus.matches, corpus.validation.rows)
        score = agreement * neighbour_agreement(steps, module)
        sentence = (
            f"On {counted(len(corpus.validation), 'held-out text')} whose keywords were deleted, it agrees with those "
            f"keywords {agreement:.1%} of the time, which is no accuracy. Its score for ranking runs is {score:.3f}."
        )
        notes += Notes([sentence], metrics={"val_keyword_agreement": agreement, "val_keyword_score": score})
    return Fit(module, notes, rounds=rounds)


def _with_copies(done: Round, steps: Steps) -> Round:
    """Give a repeated text the fate of its first copy, if only that was learnt from."""
    corpus = steps.data.corpus
    firsts = np.arange(len(corpus.texts))
    if steps.pseudo_labels:
        firsts[corpus.shuffled_rows] = corpus.distinct_rows[corpus.distinct_places[corpus.shuffled_rows]]
    return Round(done.labels[firsts], done.learning_order[firsts], done.kept_labels[firsts])


def _notes_on_rounds(data: BagDataModule, rounds: Sequence[Round], selector: str) -> Notes:
    first = data.corpus.fate_of_votes(rounds[0])
    last = rounds[-1]
    detail = (
        f"{data.supervision.capitalize()} labelled {first.pseudo_labelled:,} of "
        f"{counted(len(first.labels), 'text')}, and {selector} kept {first.kept:,}. After "
        f"{counted(len(rounds), 'round')}, the model learnt from {last.kept:,}. {FATES} has each text's fate."
    )
    metrics = {"matched": first.pseudo_labelled, "kept_first": first.kept, "kept_last": last.kept}
    notes = Notes(details=[detail], metrics=metrics)
    if not data.has_true_labels:
        return notes
    before, after = (
        float((labels != data.true_labels())[labels != NO_LABEL].mean()) for labels in (first.labels, first.kept_labels)
    )
    sentence = f"By the true labels, {before:.1%} were wrong before that filter, and {after:.1%} after."
    return notes + Notes([sentence], metrics={"noise_before": before, "noise_after": after})
