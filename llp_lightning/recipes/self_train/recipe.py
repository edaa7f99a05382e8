"""Check that the evidence suits self-training, run its rounds, and sum them up."""

from llp_lightning.common.arrays import NO_LABEL
from llp_lightning.common.errors import counted, option, require
from llp_lightning.recipes.guessing import guessed_labels
from llp_lightning.recipes.run import Outcome, Run, high_rate
from llp_lightning.recipes.self_train import SelfTrainOptions
from llp_lightning.recipes.self_train.agreement import keyword_agreement, neighbour_agreement
from llp_lightning.recipes.self_train.fates import FATES, fates_table
from llp_lightning.recipes.self_train.round_loop import run_rounds
from llp_lightning.recipes.self_train.rounds import Steps


def fit(run: Run) -> Outcome:
    options: SelfTrainOptions = run.options
    corpus = run.data.corpus
    require(
        corpus.matches or corpus.pseudo_labelled,
        f"The recipe 'self_train' needs {option('keywords')}, {option('classes')} or {option('descriptions')}.",
    )
    require(
        corpus.pseudo_labelled,
        f"The recipe 'self_train' cannot use proportions or labels. For those, pass {option('recipe', 'select')}.",
    )
    require(
        options.selector.needs_probe or options.probe_epochs == SelfTrainOptions.probe_epochs,
        f"{type(options.selector).__name__} trains no probe. Remove {option('self_train.probe_epochs')}.",
    )
    require(
        not (run.data.validation_fraction and corpus.is_guessed),
        f"{option('data.validation_fraction')} holds out texts that keywords alone have labelled. Remove it.",
    )
    require(
        not run.data.validation_fraction
        or (corpus.validation is not None and run.data.training_bags(0).counts.sum(0).all()),
        f"The keywords match too few texts to hold out {run.data.validation_fraction:.0%} of them. Add keywords, or "
        f"change {option('data.validation_fraction')}.",
    )
    if options.selector.needs_labels:
        run.data.true_labels()
    first = run.built_module()
    if (options.neighbours and options.rounds > 1) or not first.finetune or corpus.is_guessed or corpus.validation:
        first.to(run.trainers.device).vectors(run.trainers.precision)
        first.cache_vectors(corpus.texts)
    steps = Steps(run.data, run.trainers, run.make_module, first, run.data.batch_size)
    labels = corpus.matches.labels if corpus.matches and not corpus.is_guessed else guessed_labels(corpus, first)
    if corpus.validation is not None:
        labels = labels.copy()
        labels[corpus.validation.rows] = NO_LABEL
    module, rounds = run_rounds(steps, run.trainers.agreed(labels), options, run.config_text)
    outcome = Outcome(module, attachments={FATES: fates_table(corpus, rounds)}, rounds=rounds)
    outcome.suspect_setting = high_rate(module)
    _summarize(outcome, run, type(options.selector).__name__)
    if corpus.matches and corpus.validation is not None:
        agreement = keyword_agreement(run, module, corpus.matches, corpus.validation.rows)
        score = agreement * neighbour_agreement(steps, module)
        outcome.metrics |= {"val_keyword_agreement": agreement, "val_keyword_score": score}
        outcome.summary.append(
            f"On {counted(len(corpus.validation), 'held-out text')} whose keywords were deleted, it agrees with those "
            f"keywords {agreement:.1%} of the time, which is no accuracy. Its score for ranking runs is {score:.3f}."
        )
    return outcome


def _summarize(outcome: Outcome, run: Run, selector: str) -> None:
    first, last = outcome.rounds[0], outcome.rounds[-1]
    outcome.metrics |= {"matched": first.pseudo_labelled, "kept_first": first.kept, "kept_last": last.kept}
    outcome.summary.append(
        f"{run.data.supervision.capitalize()} labelled {first.pseudo_labelled:,} of "
        f"{counted(len(first.labels), 'text')}, and {selector} kept {first.kept:,}. After "
        f"{counted(len(outcome.rounds), 'round')}, the model learnt from {last.kept:,}. {FATES} has each text's fate."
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
