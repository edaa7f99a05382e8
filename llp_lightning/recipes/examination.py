"""What a trained model shows without labels, and what it keeps of that to judge new texts by."""

from dataclasses import replace

import numpy as np
from tqdm.auto import tqdm

from llp_lightning.answers.classifier import TextClassifier
from llp_lightning.answers.report.findings import Findings
from llp_lightning.answers.statistics.estimates import GroupTotals, ShareEstimator
from llp_lightning.answers.statistics.profile import Profile
from llp_lightning.answers.statistics.stored import Statistics
from llp_lightning.common.arrays import Floats, Integers
from llp_lightning.common.messages import progress_bar
from llp_lightning.common.texts import filled_rows
from llp_lightning.encoders.language import language_warnings
from llp_lightning.heads.held_out import HeldOut, average_shares
from llp_lightning.recipes.run import Outcome, Run
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.task import Task

# A frozen encoder's vectors are there already. A fine-tuned one has to read each text again.
_TEXTS_PREDICTED = {False: 50_000, True: 2000}
_THRESHOLDS = (0.05, 0.8)
_SAMPLE_STREAM, _FEWEST_FOR_A_PROFILE, _TEXTS_A_BLOCK = 7, 20, 4096


def examine(run: Run, outcome: Outcome, model: TextClassifier) -> tuple[Findings, Statistics | None]:
    """``model`` predicts here just as it will for its user."""
    corpus, module, held_out = run.data.corpus, outcome.module, outcome.held_out
    rows = filled_rows(corpus.texts)
    if not module.finetune and not corpus.pseudo_labelled:
        # Texts outside every group were never encoded.
        encoded = np.array([module.encoder_inputs([corpus.texts[row]])[-1] in module.vectors() for row in rows])
        rows = rows[encoded] if encoded.any() else rows
    rows = np.sort(run.data.generator(_SAMPLE_STREAM).permutation(rows)[: _TEXTS_PREDICTED[module.finetune]])
    total = (len(rows) + (len(held_out.bags.rows) if held_out else 0)) * (2 if model.pairs_apart else 1)
    with (
        model.reading_from(None if module.finetune else module.vectors()),
        progress_bar("Checking the model", "texts", module.finetune, total=total) as bar,
    ):
        probabilities, vectors = _predicted(run, model, rows, bar)
        if corpus.task.multi_label:
            model.task = model.model.label_task = _with_thresholds(
                corpus.task, probabilities, run.data.training_bags(0)
            )
            corpus = replace(corpus, task=model.task)
        profile = None
        if vectors is not None and len(rows) >= _FEWEST_FOR_A_PROFILE and np.isfinite(probabilities).all():
            profile = Profile.of(vectors, probabilities, _half(run, rows))
        estimator = ShareEstimator()
        if held_out:
            held_out, estimator = _on_held_out(run, model, held_out, profile if corpus.task.is_plain else None, bar)
    language = language_warnings(module.encoder.to_tokens, corpus.texts, module.encoder.name)
    findings = Findings(corpus, rows, probabilities, held_out, outcome.rounds, language, outcome.suspect_setting)
    return findings, Statistics(profile, estimator) if profile else None


def _with_thresholds(task: Task, probabilities: Floats, bags: Bags) -> Task:
    """Each class gets as many of the texts as it has in the groups. A rare one would seldom reach one half."""
    rates = np.clip(average_shares(bags), 0, 1)
    found = [np.quantile(own, 1 - rate) if rate else 1.0 for own, rate in zip(probabilities.T, rates, strict=True)]
    # Where the classes are plain to see, that quantile falls on one of the surest texts, and would lose others like it.
    return replace(task, thresholds=tuple(np.where(rates > 0, np.clip(found, *_THRESHOLDS), 1).tolist()))


def _predicted(run: Run, model: TextClassifier, rows: Integers, bar: tqdm) -> tuple[Floats, np.ndarray | None]:
    parts: list[np.ndarray | None] = []
    texts = [run.data.corpus.texts[row] for row in rows]
    answers = model.answers(texts, bar, watch=lambda *seen: parts.append(seen[2]))
    found = [part for part in parts if part is not None]
    return answers.probabilities, np.concatenate(found) if found else None


def _half(run: Run, rows: Integers) -> np.ndarray:
    """Every other group's texts, or every other text where that gives no even halves."""
    bags, group_of = run.data.training_bags(0), np.arange(len(run.data.corpus.texts))
    group_of[bags.rows] = bags.index
    half = group_of[rows] % 2 == 0
    return half if 0.3 < half.mean() < 0.7 else np.arange(len(rows)) % 2 == 0


def _on_held_out(
    run: Run, model: TextClassifier, held_out: HeldOut, profile: Profile | None, bar: tqdm
) -> tuple[HeldOut, ShareEstimator]:
    """Where a recipe kept no predictions for the held-out texts, the model itself has never seen them."""
    bags, totals, parts = held_out.bags, GroupTotals(profile), []
    for start in range(0, len(bags.rows), _TEXTS_A_BLOCK):
        block = slice(start, start + _TEXTS_A_BLOCK)
        own, vectors = _predicted(run, model, bags.rows[block], bar)
        parts.append(own if held_out.probabilities is None else held_out.probabilities[block])
        totals.add(bags.index[block].tolist(), parts[-1], vectors)
    estimator = ShareEstimator.calibrated(totals.signals(), bags)
    return replace(held_out, probabilities=np.concatenate(parts)), estimator
