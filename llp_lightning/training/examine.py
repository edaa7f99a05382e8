"""Score a trained model, see what it shows without labels, and hand it over as a classifier."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.errors import counted, option
from llp_lightning._utils.messages import log, progress_bar, say, warn
from llp_lightning._utils.texts import filled_rows, joined
from llp_lightning.callbacks.calibration import calibrate, representative_rows
from llp_lightning.callbacks.frozen_vectors import encode_as_saved
from llp_lightning.data import BagDataModule
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.preview import describe_sources
from llp_lightning.inference.classifier import TextClassifier
from llp_lightning.inference.columns import prediction_cells, prediction_header
from llp_lightning.inference.statistics.estimates import ShareEstimator
from llp_lightning.inference.statistics.profile import Profile
from llp_lightning.inference.statistics.signals import GroupTotals
from llp_lightning.inference.statistics.stored import STATISTICS, Statistics
from llp_lightning.io.keys import without_keys
from llp_lightning.io.labels.sheets import digest_of
from llp_lightning.models import folder
from llp_lightning.models.encoders.language import language_warnings
from llp_lightning.models.heads.held_out import HeldOut
from llp_lightning.models.subclassing import for_inference
from llp_lightning.modules import LLPModule
from llp_lightning.reporting.findings import Findings
from llp_lightning.reporting.page import report_page, shown_classes
from llp_lightning.reporting.templating import REPORT
from llp_lightning.reporting.verdict import ONE_CLASS, OTHER_LANGUAGE, SUSPECT_WORDS
from llp_lightning.reporting.wording import wording_of
from llp_lightning.reporting.words import suspects_among, telling_words
from llp_lightning.training.inputs import FitInputs
from llp_lightning.training.pseudo_labels import PseudoLabels
from llp_lightning.training.results import Fit, Notes
from llp_lightning.training.runtime.trainers import Trainers
from llp_lightning.training.self_training.fates import FATES, fates_table

_FEWEST_FOR_A_PROFILE = 20
_TEXTS_A_BLOCK = 4096
_TEXTS_FOR_WANDB = 200
_CHARACTERS_FOR_WANDB = 1000


def examine(fit: Fit, inputs: FitInputs, recipe: str) -> TextClassifier:
    """Return a recipe's module as a classifier, with its record, its statistics and its report."""
    data, corpus, trainers, settings = inputs.data, inputs.corpus, inputs.trainers, inputs.settings
    module = fit.module.to(trainers.device)
    # What is scored is what is saved.
    encode_as_saved(module)
    calibrate(module, data, fit.pseudo_labels.guesses.probabilities if fit.pseudo_labels else None)
    if fit.held_out and len(corpus.labelled_rows):
        # Labels have helped to choose, and so they score nothing.
        fit = replace(fit, held_out=fit.held_out.without_texts(corpus.labelled_rows))
    fit = replace(fit, held_out=fit.held_out and fit.held_out.for_whole_groups())
    scores = _score_on_groups(fit.held_out) + _score_on_test_set(module, data, trainers) + _truncation(module, corpus)

    # A test's Trainer has left the module on the CPU.
    model = TextClassifier(for_inference(module.to(trainers.device), shares_encoder=True))
    with model.reading_from(None if module.finetune else module.vectors()):
        findings, statistics = _findings_and_statistics(fit, data, model)
        if settings.wandb_texts:
            _log_predictions(data, trainers, model)
    accuracy = findings.accuracy
    notes = (
        fit.notes
        + _untagged(findings)
        + Notes([accuracy.sentence()], metrics={"expected_accuracy": accuracy.value})
        + scores
    )
    log(*notes.details)
    trainers.log(notes.metrics)
    warn(*findings.warnings)

    words = telling_words(findings, shown_classes(findings)) if settings.save_model else {}
    faults = {
        ONE_CLASS: findings.predicts_one_class,
        OTHER_LANGUAGE: findings.encoder_warnings,
        SUSPECT_WORDS: suspects_among(words),
    }
    model.record = {"recipe": recipe, **_record(data, notes, findings, settings.report_texts)}
    model.record["faults"] = [name for name, is_found in faults.items() if is_found]
    model.attachments = {folder.CONFIG: inputs.config_text, STATISTICS: statistics.as_text()}
    if fit.rounds:
        model.attachments[FATES] = fates_table(corpus, list(fit.rounds))
    if settings.save_model:
        model.attachments[REPORT] = report_page(findings, words, model, model.encoder.name, settings.report_texts)
    return model


def _untagged(findings: Findings) -> Notes:
    """Where words alone have decided how many texts get a class at all, say how many do."""
    if findings.corpus.has_constraints or findings.corpus.task.picks_one_class:
        return Notes()
    share = findings.chosen.any(1).mean()
    advice = f"If far fewer or far more have one, add overall shares as {option('proportions')}, or {option('labels')}."
    return Notes([f"It gives {share:.0%} of the texts at least one class. {advice}"])


def _score_on_groups(held_out: HeldOut | None) -> Notes:
    if held_out is None:
        return Notes()
    return Notes([wording_of(held_out.bags.task).held_out_error(held_out)], metrics=held_out.metrics())


def _score_on_test_set(module: LLPModule, data: BagDataModule, trainers: Trainers) -> Notes:
    """Score on the true labels that the data keeps for that. Nothing that is learnt or chosen depends on them."""
    test_set = data.test_set
    results = test_set and trainers.make(fast_dev_run=False).test(module, datamodule=data, verbose=False)
    if not (test_set and results and "test_f1" in results[0]):
        return Notes()
    metrics = dict(results[0])
    f1 = 100 * metrics["test_f1"]
    accuracy = 100 * metrics["test_accuracy"]
    texts = counted(len(test_set.texts), "test text")
    return Notes([f"On {texts} with true labels: weighted F1 {f1:.1f}, accuracy {accuracy:.1f}."], metrics=metrics)


def _truncation(module: LLPModule, corpus: Corpus) -> Notes:
    inputs = module.encoder_inputs(corpus.texts)
    tokenizer = module.encoder.to_tokens.for_text(inputs[0])
    share = module.encoder.to_tokens.truncated_share(inputs)
    if share:
        limit = f"{tokenizer.most_tokens:,} tokens"
        if tokenizer.windows == 1:
            limit = f"{tokenizer.max_length} tokens ({option('model.max_length')})"
        say(f"About {share:.1%} of the texts were truncated to {limit}.")
    return Notes(metrics={"truncated_share": share})


def _findings_and_statistics(fit: Fit, data: BagDataModule, model: TextClassifier) -> tuple[Findings, Statistics]:
    """Let the model predict a sample of the corpus and the held-out groups, just as it will for its user."""
    module, held_out, corpus = fit.module, fit.held_out, data.corpus
    rows = representative_rows(module, data)
    total = (len(rows) + (len(held_out.bags.rows) if held_out else 0)) * (2 if module.pairs_apart else 1)
    statistics = Statistics()
    with progress_bar("Checking the model", "texts", module.finetune, total=total) as bar:
        probabilities, vectors = _predict(corpus, model, rows, bar)
        if vectors is not None and len(rows) >= _FEWEST_FOR_A_PROFILE and np.isfinite(probabilities).all():
            statistics = Statistics(Profile.of(vectors, probabilities, _groups_of(corpus, rows)))
        if held_out:
            held_out, statistics = _calibrate_shares(corpus, model, held_out, statistics, bar)
    language = language_warnings(module.encoder.to_tokens, corpus.texts, module.encoder.name)
    corpus = replace(corpus, task=module.label_task)
    sources = _sources(fit.pseudo_labels, corpus)
    return Findings(
        corpus, rows, probabilities, held_out, list(fit.rounds), language, fit.notes.advice, sources
    ), statistics


def _sources(pseudo_labels: PseudoLabels | None, corpus: Corpus) -> list[dict[str, Any]]:
    """Describe each keyword, pattern, column and teacher. Only the label model estimates a precision."""
    sources = describe_sources(pseudo_labels.signals if pseudo_labels else corpus.weak_labels, corpus)
    precisions = pseudo_labels.precisions() if pseudo_labels else np.full(len(sources), np.nan)
    return [
        source | {"precision": None if np.isnan(precision) else round(float(precision), 4)}
        for source, precision in zip(sources, precisions, strict=False)
    ]


def _predict(corpus: Corpus, model: TextClassifier, rows: Integers, bar: tqdm) -> tuple[Floats, np.ndarray | None]:
    """Return some texts' probabilities, and their vectors if the model reads nothing else."""
    blocks: list[np.ndarray] = []

    def keep_vectors(places: Integers, probabilities: Floats, vectors: np.ndarray | None) -> None:
        if vectors is not None:
            blocks.append(vectors)

    answers = model.predict_batch([corpus.texts[row] for row in rows], bar, watch=keep_vectors)
    return answers.probabilities, np.concatenate(blocks) if blocks else None


def _groups_of(corpus: Corpus, rows: Integers) -> Integers:
    """Return a number for each of these texts, which those of one group share."""
    groups = np.arange(len(rows))
    if corpus.train and corpus.group_count:
        group_of = np.full(len(corpus.texts), -1)
        group_of[corpus.train.rows] = corpus.train.index
        groups = np.where(group_of[rows] < 0, groups + len(corpus.train), group_of[rows])
    return groups


def _calibrate_shares(
    corpus: Corpus, model: TextClassifier, held_out: HeldOut, statistics: Statistics, bar: tqdm
) -> tuple[HeldOut, Statistics]:
    """Fit the estimator of shares to the held-out groups, and give those their single texts' probabilities."""
    bags = held_out.bags
    totals = GroupTotals(corpus.task, statistics.profile)
    blocks = []
    for start in range(0, len(bags.rows), _TEXTS_A_BLOCK):
        block = slice(start, start + _TEXTS_A_BLOCK)
        probabilities, vectors = _predict(corpus, model, bags.rows[block], bar)
        # Where a stage kept no predictions for these texts, the model itself has never seen them.
        blocks.append(probabilities if held_out.probabilities is None else held_out.probabilities[block])
        totals.add(bags.index[block].tolist(), blocks[-1], vectors)
    estimator = ShareEstimator.calibrated(totals, bags)
    return replace(held_out, probabilities=np.concatenate(blocks)), replace(statistics, estimator=estimator)


def _log_predictions(data: BagDataModule, trainers: Trainers, model: TextClassifier) -> None:
    """Send W&B a table of some test texts, or else of training texts, with their predictions."""
    test_set = data.test_set
    texts = test_set.texts if test_set else data.corpus.texts
    rows = np.sort(np.random.default_rng(0).permutation(filled_rows(texts))[:_TEXTS_FOR_WANDB])
    known = {"text": [joined(texts[row])[:_CHARACTERS_FOR_WANDB] for row in rows]}
    if test_set:
        known["true_label"] = [test_set.labels[row] for row in rows]
    predictions = prediction_cells(model.predict_proba([texts[row] for row in rows]), model.description)
    table = [[*given, *cells] for *given, cells in zip(*known.values(), predictions, strict=True)]
    for logger in trainers.wandb_loggers:
        logger.log_table("predictions", [*known, *prediction_header(model.description)], table)


def _record(data: BagDataModule, notes: Notes, findings: Findings, with_keys: bool) -> dict[str, Any]:
    corpus = data.corpus
    warnings = corpus.warnings + findings.warnings
    return {
        "supervision": data.supervision,
        "columns": list(corpus.columns),
        "lone_column": corpus.groups.lone_column if corpus.groups else None,
        "other": corpus.other,
        "labelled_texts": sorted({digest_of(corpus.texts[row]) for row in corpus.labelled_rows}),
        "sources": list(findings.sources),
        "summary": notes.summary,
        "details": notes.details,
        "warnings": warnings if with_keys else list(map(without_keys, warnings)),
        "verdict": findings.on_groups,
        "accuracy_curve": list(map(asdict, findings.accuracy.curve)),
        "metrics": notes.metrics,
    }
