"""Self-train on weak labels: a head that only filters them, or the user's module as the model."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from llp_lightning._utils.arrays import NO_LABEL
from llp_lightning._utils.errors import counted, option, require
from llp_lightning._utils.hardware import evaluating
from llp_lightning.callbacks.frozen_vectors import cache_vectors
from llp_lightning.data import BagDataModule
from llp_lightning.evidence.signals import WeakLabels, covers_all_classes
from llp_lightning.losses.builtin import DLLPLoss
from llp_lightning.models.heads.head import Head, is_linear
from llp_lightning.models.heads.linear import Linear
from llp_lightning.models.subclassing import overridden
from llp_lightning.modules.building import attach_encoder
from llp_lightning.modules.llp import LLPModule
from llp_lightning.supervision.learning_order import Round
from llp_lightning.training.prompts import calibrated_as_guesses
from llp_lightning.training.results import Fit, Notes, advice_on_rate
from llp_lightning.training.runtime.trainers import Trainers
from llp_lightning.training.self_training.agreement import keyword_agreement, neighbour_agreement
from llp_lightning.training.self_training.fates import FATES
from llp_lightning.training.self_training.loop import run_rounds
from llp_lightning.training.self_training.steps import Steps, build_like
from llp_lightning.training.settings import SelfTrainOptions

_TEXTS_TO_CALIBRATE = 2000


def self_train_head(
    module: LLPModule,
    data: BagDataModule,
    trainers: Trainers,
    settings: Mapping[str, Any],
    config_text: str,
    votes: WeakLabels,
) -> tuple[Head, list[Round]]:
    """Self-train plain heads on a module's frozen vectors, and return the last one with every round.

    ``settings`` are those of self-training on a frozen encoder, by their config keys.
    """

    def section(name: str) -> dict[str, Any]:
        return {key.partition(".")[2]: value for key, value in settings.items() if key.startswith(f"{name}.")}

    def new_module() -> LLPModule:
        return LLPModule(loss=DLLPLoss(), lr=settings["model.lr"])

    options = SelfTrainOptions(**section("self_train"))
    if not covers_all_classes(votes.labels, len(data.classes)):
        # A classifier would give every other text one of the classes that have votes.
        options.rounds = 1
    cache_vectors(module, data.corpus.texts)
    device = module.device
    source = new_module()
    build_like(source, module)
    # Its vectors are frozen, whether or not the module's are.
    cast(Head, source.head).standardize = True
    try:
        steps = Steps(data, trainers.with_settings(section("trainer")), new_module, source)
        classifier, rounds = run_rounds(steps, votes.labels, options, config_text)
    finally:
        # The rounds have frozen the shared encoder, and left it on the CPU.
        attach_encoder(module.to(device), module.encoder)
    return cast(Head, classifier.head), rounds


def self_train_module(steps: Steps, votes: WeakLabels, options: SelfTrainOptions, config_text: str) -> Fit:
    """Train the user's module on the weak labels alone, round after round."""
    corpus = steps.data.corpus
    labels = votes.labels.copy()
    require(
        (labels != NO_LABEL).any(),
        f"The {votes.plural} tie on every text, as the encoder cannot tell them apart. Reword them, or add "
        f"{option('keywords')}.",
    )
    if corpus.validation is not None:
        labels[corpus.validation.rows] = NO_LABEL
    module, rounds = run_rounds(steps, steps.trainers.agreed(labels), options, config_text)
    _calibrate(module, votes, steps)
    notes = _notes_on_rounds(steps.data, rounds, type(options.selector).__name__) + Notes(advice=advice_on_rate(module))
    if corpus.matches and corpus.validation is not None:
        agreement = keyword_agreement(steps, module, corpus.matches, corpus.validation.rows)
        score = agreement * neighbour_agreement(steps, module)
        sentence = (
            f"On {counted(len(corpus.validation), 'held-out text')} whose keywords were deleted, it agrees with those "
            f"keywords {agreement:.1%} of the time, which is no accuracy. Its score for ranking runs is {score:.3f}."
        )
        notes += Notes([sentence], metrics={"val_keyword_agreement": agreement, "val_keyword_score": score})
    return Fit(module, notes, rounds=rounds)


def _calibrate(classifier: LLPModule, votes: WeakLabels, steps: Steps) -> None:
    """Give a classifier of guesses their shares, and an honest confidence. It has only seen those that LOPS kept."""
    if not (votes.are_guesses and is_linear(classifier.head)) or overridden(classifier, "forward"):
        return
    with evaluating(classifier.to(steps.trainers.device)):
        logits = classifier(steps.texts[:_TEXTS_TO_CALIBRATE]).cpu().double().numpy()
    layer = classifier.head.linear
    guesses = votes.scores[steps.rows[:_TEXTS_TO_CALIBRATE]]
    layer.load_state_dict(vars(calibrated_as_guesses(Linear(layer.weight.data, layer.bias.data), logits, guesses)))


def _notes_on_rounds(data: BagDataModule, rounds: Sequence[Round], selector: str) -> Notes:
    first = rounds[0]
    last = rounds[-1]
    detail = (
        f"{data.supervision.capitalize()} labelled {first.pseudo_labelled:,} of "
        f"{counted(len(first.labels), 'text')}, and {selector} kept {first.kept:,}. After "
        f"{counted(len(rounds), 'round')}, the model learnt from {last.kept:,}. {FATES} has each text's fate."
    )
    metrics = {"matched": first.pseudo_labelled, "kept_first": first.kept, "kept_last": last.kept}
    notes = Notes([f"Learnt from the {data.supervision}."], [detail], metrics)
    if not data.has_true_labels:
        return notes
    before, after = (
        float((labels != data.true_labels())[labels != NO_LABEL].mean()) for labels in (first.labels, first.kept_labels)
    )
    sentence = f"By the true labels, {before:.1%} were wrong before that filter, and {after:.1%} after."
    return notes + Notes([sentence], metrics={"noise_before": before, "noise_after": after})
