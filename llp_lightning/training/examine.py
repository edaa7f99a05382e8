"""The last stage: score the trained model, see what it shows without labels, and hand it over as a classifier."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from llp_lightning._utils.arrays import Floats, Integers
from llp_lightning._utils.errors import counted, option
from llp_lightning._utils.messages import log, progress_bar, say, warn
from llp_lightning._utils.texts import filled_rows, joined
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
from llp_lightning.reporting.findings import Findings
from llp_lightning.reporting.page import report_page
from llp_lightning.reporting.templating import REPORT
from llp_lightning.training.run import Run

_FEWEST_FOR_A_PROFILE = 20
_TEXTS_A_BLOCK = 4096
_TEXTS_FOR_WANDB = 200
_CHARACTERS_FOR_WANDB = 1000


def examine(run: Run, recipe: str) -> TextClassifier:
    """Return the trained module as a classifier, with its record, its statistics and its report."""
    module = run.module.to(run.trainers.device)
    # What is scored is what is saved.
    module.encode_as_saved()
    module.calibrate_task(run.data)
    if run.held_out and len(run.corpus.labelled_rows):
        # Labels have helped to choose, and so they score nothing.
        run.held_out = run.held_out.without_texts(run.corpus.labelled_rows)
    scores = [*_score_on_groups(run), *_score_on_test_set(run)]
    _note_truncation(run)

    # A test's Trainer has left the module on the CPU.
    model = TextClassifier(module.to(run.trainers.device).for_inference(shares_encoder=True))
    with model.reading_from(None if module.finetune else module.vectors()):
        findings, statistics = _findings_and_statistics(run, model)
        if run.settings.wandb_texts:
            _log_predictions(run, model)
    run.summary += [findings.accuracy.sentence(), *scores]
    log(*run.details)
    run.metrics["expected_accuracy"] = findings.accuracy.value
    run.trainers.log(run.metrics)
    warn(*findings.warnings)

    model.record = _record(run, recipe, findings)
    model.attachments = {folder.CONFIG: run.config_text, STATISTICS: statistics.as_text(), **run.attachments}
    if run.settings.save_model:
        model.attachments[REPORT] = report_page(findings, model.record, model.encoder.name, run.settings.report_texts)
    return model


def _score_on_groups(run: Run) -> list[str]:
    if run.held_out is None:
        return []
    run.metrics |= run.held_out.metrics()
    return [run.held_out.sentence()]


def _score_on_test_set(run: Run) -> list[str]:
    """Score on the true labels that the data keeps for that. Nothing that is learnt or chosen depends on them."""
    test_set = run.data.test_set
    results = test_set and run.trainers.make(fast_dev_run=False).test(run.module, datamodule=run.data, verbose=False)
    if not (test_set and results and "test_f1" in results[0]):
        return []
    run.metrics |= results[0]
    f1 = 100 * run.metrics["test_f1"]
    accuracy = 100 * run.metrics["test_accuracy"]
    texts = len(test_set.texts)
    return [f"On {counted(texts, 'test text')} with true labels: weighted F1 {f1:.1f}, accuracy {accuracy:.1f}."]


def _note_truncation(run: Run) -> None:
    inputs = run.module.encoder_inputs(run.corpus.texts)
    tokenizer = run.module.encoder.to_tokens.for_text(inputs[0])
    share = run.metrics["truncated_share"] = run.module.encoder.to_tokens.truncated_share(inputs)
    if share:
        limit = f"{tokenizer.most_tokens:,} tokens"
        if tokenizer.windows == 1:
            limit = f"{tokenizer.max_length} tokens ({option('model.max_length')})"
        say(f"About {share:.1%} of the texts were truncated to {limit}.")


def _findings_and_statistics(run: Run, model: TextClassifier) -> tuple[Findings, Statistics]:
    """Let the model predict a sample of the corpus and the held-out groups, just as it will for its user."""
    module, held_out = run.module, run.held_out
    rows = module.representative_rows(run.data)
    total = (len(rows) + (len(held_out.bags.rows) if held_out else 0)) * (2 if module.pairs_apart else 1)
    statistics = Statistics()
    with progress_bar("Checking the model", "texts", module.finetune, total=total) as bar:
        probabilities, vectors = _predict(run, model, rows, bar)
        if vectors is not None and len(rows) >= _FEWEST_FOR_A_PROFILE and np.isfinite(probabilities).all():
            statistics = Statistics(Profile.of(vectors, probabilities, _groups_of(run, rows)))
        if held_out:
            held_out, statistics = _calibrate_shares(run, model, held_out, statistics, bar)
    language = language_warnings(module.encoder.to_tokens, run.corpus.texts, module.encoder.name)
    corpus = replace(run.corpus, task=module.label_task)
    return Findings(corpus, rows, probabilities, held_out, run.rounds, language, run.suspect_setting), statistics


def _predict(run: Run, model: TextClassifier, rows: Integers, bar: tqdm) -> tuple[Floats, np.ndarray | None]:
    """Return some texts' probabilities, and their vectors if the model reads nothing else."""
    blocks: list[np.ndarray] = []

    def keep_vectors(places: Integers, probabilities: Floats, vectors: np.ndarray | None) -> None:
        if vectors is not None:
            blocks.append(vectors)

    answers = model.predict_batch([run.corpus.texts[row] for row in rows], bar, watch=keep_vectors)
    return answers.probabilities, np.concatenate(blocks) if blocks else None


def _groups_of(run: Run, rows: Integers) -> Integers:
    """Return a number for each of these texts, which those of one group share."""
    groups = np.arange(len(rows))
    if run.corpus.train and run.corpus.group_count:
        group_of = np.full(len(run.corpus.texts), -1)
        group_of[run.corpus.train.rows] = run.corpus.train.index
        groups = np.where(group_of[rows] < 0, groups + len(run.corpus.train), group_of[rows])
    return groups


def _calibrate_shares(
    run: Run, model: TextClassifier, held_out: HeldOut, statistics: Statistics, bar: tqdm
) -> tuple[HeldOut, Statistics]:
    """Fit the estimator of shares to the held-out groups, and give those their single texts' probabilities."""
    bags = held_out.bags
    totals = GroupTotals(run.corpus.task, statistics.profile)
    blocks = []
    for start in range(0, len(bags.rows), _TEXTS_A_BLOCK):
        block = slice(start, start + _TEXTS_A_BLOCK)
        probabilities, vectors = _predict(run, model, bags.rows[block], bar)
        # Where a stage kept no predictions for these texts, the model itself has never seen them.
        blocks.append(probabilities if held_out.probabilities is None else held_out.probabilities[block])
        totals.add(bags.index[block].tolist(), blocks[-1], vectors)
    estimator = ShareEstimator.calibrated(totals.signals(), bags)
    return replace(held_out, probabilities=np.concatenate(blocks)), replace(statistics, estimator=estimator)


def _log_predictions(run: Run, model: TextClassifier) -> None:
    """Send W&B a table of some test texts, or else of training texts, with their predictions."""
    test_set = run.data.test_set
    texts = test_set.texts if test_set else run.corpus.texts
    rows = np.sort(np.random.default_rng(0).permutation(filled_rows(texts))[:_TEXTS_FOR_WANDB])
    known = {"text": [joined(texts[row])[:_CHARACTERS_FOR_WANDB] for row in rows]}
    if test_set:
        known["true_label"] = [test_set.labels[row] for row in rows]
    predictions = prediction_cells(model.predict_proba([texts[row] for row in rows]), model.description)
    table = [[*own, *cells] for *own, cells in zip(*known.values(), predictions, strict=True)]
    for logger in run.trainers.wandb_loggers:
        logger.log_table("predictions", [*known, *prediction_header(model.description)], table)


def _record(run: Run, recipe: str, findings: Findings) -> dict[str, Any]:
    corpus = run.corpus
    warnings = corpus.warnings + findings.warnings
    return {
        "recipe": recipe,
        "supervision": run.data.supervision,
        "columns": list(corpus.columns),
        "lone_column": corpus.groups.lone_column if corpus.groups else None,
        "other": corpus.other,
        "labelled_texts": sorted({digest_of(corpus.texts[row]) for row in corpus.labelled_rows}),
        "summary": run.summary,
        "details": run.details,
        "warnings": warnings if run.settings.report_texts else list(map(without_keys, warnings)),
        "verdict": findings.verdict,
        "accuracy_curve": list(map(asdict, findings.accuracy.curve)),
        "metrics": run.metrics,
    }
