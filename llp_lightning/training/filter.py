"""The stages that filter votes by LOPS: to hand them on to the head, or to keep the last classifier as the model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from llp_lightning._utils.arrays import NO_LABEL
from llp_lightning._utils.errors import counted, option, require
from llp_lightning._utils.hardware import evaluating
from llp_lightning.evidence.signals import WeakLabels, covers_all_classes, one_hot, pool_votes
from llp_lightning.losses.builtin import DLLPLoss
from llp_lightning.models.heads.head import Head, is_linear
from llp_lightning.models.heads.linear import Linear
from llp_lightning.modules.llp import LLPModule
from llp_lightning.supervision.learning_order import Round
from llp_lightning.training.guess import calibrated_as_guesses
from llp_lightning.training.run import Run
from llp_lightning.training.self_training.agreement import keyword_agreement, neighbour_agreement
from llp_lightning.training.self_training.fates import FATES, fates_table
from llp_lightning.training.self_training.loop import run_rounds
from llp_lightning.training.self_training.steps import Steps
from llp_lightning.training.settings import SelfTrainOptions

_TEXTS_TO_CALIBRATE = 2000


def filter_votes(run: Run, settings: Mapping[str, Any]) -> None:
    """Replace each signal's votes by those that self-training keeps. It reads no constraints, so all can judge it.

    Without groups, its last classifier is kept too: that is the model which the user would have had without labels.
    ``settings`` are those of self-training on a frozen encoder, by their config keys.
    """
    corpus = run.corpus
    if not corpus.task.picks_one_class:
        return
    for place, signal in enumerate(run.signals):
        if isinstance(signal, WeakLabels) and signal.needs_filter:
            classifier, run.rounds = _rounds_on_frozen_vectors(run, signal, settings)
            run.signals[place] = replace(signal, scores=one_hot(run.rounds[-1].kept_labels, len(corpus.classes)))
            if not corpus.group_count:
                run.head_of_signals = cast(Head, classifier.head)
            run.attachments[FATES] = fates_table(corpus, run.rounds)


def _rounds_on_frozen_vectors(
    run: Run, votes: WeakLabels, settings: Mapping[str, Any]
) -> tuple[LLPModule, list[Round]]:
    def section(name: str) -> dict[str, Any]:
        return {key.partition(".")[2]: value for key, value in settings.items() if key.startswith(f"{name}.")}

    def new_module() -> LLPModule:
        return LLPModule(loss=DLLPLoss(), lr=settings["model.lr"])

    options = SelfTrainOptions(**section("self_train"))
    if not covers_all_classes(votes.labels, len(run.corpus.classes)):
        # A classifier would give every other text one of the classes that have votes.
        options.rounds = 1
    run.module.cache_vectors(run.corpus.texts)
    source = new_module()
    with run.module.lending_encoder(source):
        steps = Steps(run.data, run.trainers.with_settings(section("trainer")), new_module, source)
        return run_rounds(steps, votes.labels, options, run.config_text)


def _calibrate(run: Run, classifier: LLPModule, votes: WeakLabels) -> None:
    """Give a classifier of guesses their shares, and an honest confidence. It has only seen those that LOPS kept."""
    if not (votes.are_guesses and is_linear(classifier.head)) or classifier.overridden("forward", of=LLPModule):
        return
    rows = run.corpus.shuffled_rows[:_TEXTS_TO_CALIBRATE]
    with evaluating(classifier.to(run.trainers.device)):
        logits = classifier([run.corpus.texts[row] for row in rows]).cpu().double().numpy()
    layer = classifier.head.linear
    head = calibrated_as_guesses(Linear(layer.weight.data, layer.bias.data), logits, votes.scores[rows])
    layer.load_state_dict(vars(head))


def self_train(run: Run) -> None:
    """Train the user's module on the votes alone, round after round."""
    corpus, options = run.corpus, run.settings.self_train
    votes = pool_votes([signal for signal in run.signals if isinstance(signal, WeakLabels)])
    labels = votes.labels.copy()
    require(
        (labels != NO_LABEL).any(),
        f"The {votes.plural} tie on every text, as the encoder cannot tell them apart. Reword them, or add "
        f"{option('keywords')}.",
    )
    if corpus.validation is not None:
        labels[corpus.validation.rows] = NO_LABEL
    steps = Steps(run.data, run.trainers, run.new_module, run.module, run.data.batch_size)
    run.module, run.rounds = run_rounds(steps, run.trainers.agreed(labels), options, run.config_text)
    _calibrate(run, run.module, votes)
    run.attachments[FATES] = fates_table(corpus, run.rounds)
    run.suspect_setting = run.advice_on_rate()
    _sum_up_rounds(run)
    if corpus.matches and corpus.validation is not None:
        agreement = keyword_agreement(steps, run.module, corpus.matches, corpus.validation.rows)
        score = agreement * neighbour_agreement(steps, run.module)
        run.metrics |= {"val_keyword_agreement": agreement, "val_keyword_score": score}
        run.summary.append(
            f"On {counted(len(corpus.validation), 'held-out text')} whose keywords were deleted, it agrees with those "
            f"keywords {agreement:.1%} of the time, which is no accuracy. Its score for ranking runs is {score:.3f}."
        )


def _sum_up_rounds(run: Run) -> None:
    first = run.rounds[0]
    last = run.rounds[-1]
    selector = type(run.settings.self_train.selector).__name__
    run.metrics |= {"matched": first.pseudo_labelled, "kept_first": first.kept, "kept_last": last.kept}
    run.summary.append(f"Learnt from the {run.data.supervision}.")
    run.details.append(
        f"{run.data.supervision.capitalize()} labelled {first.pseudo_labelled:,} of "
        f"{counted(len(first.labels), 'text')}, and {selector} kept {first.kept:,}. After "
        f"{counted(len(run.rounds), 'round')}, the model learnt from {last.kept:,}. {FATES} has each text's fate."
    )
    if run.data.has_true_labels:
        before, after = (
            float((labels != run.data.true_labels())[labels != NO_LABEL].mean())
            for labels in (first.labels, first.kept_labels)
        )
        run.metrics |= {"noise_before": before, "noise_after": after}
        run.summary.append(f"By the true labels, {before:.1%} were wrong before that filter, and {after:.1%} after.")
