"""Run a recipe, score the result, and hand it over as a classifier. The command and Python both come here."""

from dataclasses import asdict
from typing import Any

from lightning.pytorch.utilities.seed import isolate_rng

from llp_lightning.answers.classifier import TextClassifier
from llp_lightning.answers.report.findings import Findings
from llp_lightning.answers.report.page import report_page
from llp_lightning.answers.report.templating import REPORT
from llp_lightning.answers.statistics.intervals import ShareIntervals
from llp_lightning.answers.statistics.stored import STATISTICS
from llp_lightning.common.errors import counted, option, require
from llp_lightning.common.messages import say, warn
from llp_lightning.common.precisions import INT8
from llp_lightning.common.texts import are_pairs
from llp_lightning.losses import DLLPLoss, LLPSelfCLRLoss, OracleLoss
from llp_lightning.modules.metrics import class_numbers
from llp_lightning.recipes.config.files import flattened
from llp_lightning.recipes.config.resolve import Plan
from llp_lightning.recipes.examination import examine
from llp_lightning.recipes.run import Outcome, Run
from llp_lightning.recipes.runtime.loggers import logging_to
from llp_lightning.recipes.runtime.tracking import log_predictions
from llp_lightning.tables.labels import digest_of


def train(plan: Plan, run: Run, will_be_saved: bool = False) -> TextClassifier:
    # Read first, so that a mistake in any file shows before the long work.
    corpus, test_set, trainers = run.data.corpus, run.data.test_set, run.trainers
    run.data.training_bags(0)
    require(
        not run.module.pairs_apart or are_pairs(corpus.texts),
        f"{option('model.pairs_apart')} is for pairs of texts. Remove it, or pass {option('pair_column')}.",
    )
    require(
        corpus.task.is_plain or test_set is None,
        f"{option('data.test_texts')} scores one class a text, and not several or a rating. Remove it.",
    )
    require(
        not (corpus.task.multi_label and isinstance(run.module.loss, DLLPLoss | LLPSelfCLRLoss | OracleLoss)),
        f"{type(run.module.loss).__name__} needs one class a text. Remove it, or {option('multi_label')}.",
    )
    class_numbers(test_set.labels if test_set else [], corpus.classes)
    say(plan.announcement, f"Loading the encoder {run.module.encoder_name}.")
    _check_saveable(run, will_be_saved)
    with logging_to(trainers.loggers if trainers.is_first_process else [], flattened(run.config)):
        outcome = plan.recipe(run)
        module = outcome.module
        if module.finetune and module.vector_precision == INT8:
            # What is scored is what is saved.
            module.embed_with(module.new_store(trainers.precision, keeps=False))
        told = len(outcome.summary)
        if outcome.held_out and len(corpus.labelled_rows):
            # Labels have helped to choose, and so they score nothing.
            outcome.held_out = outcome.held_out.without_texts(corpus.labelled_rows)
        _score(run, outcome)
        model = module.to(trainers.device).for_inference(shares_encoder=True)
        if model.vector_precision == INT8 and not model.encoder.graph:
            model.vector_precision = None
        classifier = TextClassifier(model, {}, {"config.yaml": run.config_text, **outcome.attachments})
        findings, statistics = examine(run, outcome, classifier)
        outcome.summary.insert(told, findings.accuracy.sentence())
        outcome.metrics["expected_accuracy"] = findings.accuracy.value
        trainers.log(outcome.metrics)
        module.label_task = model.label_task
        log_predictions(run, module)
        model.to(trainers.device)
    warn(*findings.warnings)
    classifier.record = _record(plan, run, outcome, findings)
    if statistics:
        classifier.attachments[STATISTICS] = statistics.as_text()
    if run.config["save_model"]:
        page = report_page(findings, classifier.record, model.encoder.name, run.config["report_texts"])
        classifier.attachments[REPORT] = page
    return classifier


def _record(plan: Plan, run: Run, outcome: Outcome, findings: Findings) -> dict[str, Any]:
    corpus, held_out = run.data.corpus, outcome.held_out
    # Those of the mean prediction, for a model without statistics and for earlier releases.
    intervals = held_out and ShareIntervals.calibrated(held_out.bags, held_out.shares, held_out.stated_shares)
    return {
        "recipe": plan.recipe.name,
        "supervision": run.data.supervision,
        "columns": list(corpus.columns),
        "lone_column": corpus.groups.lone_column if corpus.groups else None,
        "other": corpus.other,
        "labelled_texts": sorted({digest_of(corpus.texts[row]) for row in corpus.labelled_rows}),
        "summary": outcome.summary,
        "warnings": corpus.warnings + findings.warnings,
        "verdict": findings.verdict,
        "share_intervals": asdict(intervals) if intervals else None,
        "accuracy_curve": list(map(asdict, findings.accuracy.curve)),
        "metrics": outcome.metrics,
    }


def _check_saveable(run: Run, will_be_saved: bool) -> None:
    """Before the texts are encoded. Each ``Trainer.fit`` checks again, once its own hooks have run."""
    run.module.if_unsaveable = "refuse" if will_be_saved else "warn" if run.config["save_model"] else None
    if run.module.if_unsaveable and run.module.is_subclassed:
        with isolate_rng():
            module = run.built_module()
        module.check_saveable()
        run.module.if_unsaveable = module.if_unsaveable


def _score(run: Run, outcome: Outcome) -> None:
    """Adds the scores to ``outcome``."""
    corpus, test_set, module = run.data.corpus, run.data.test_set, outcome.module
    if outcome.held_out:
        outcome.summary.append(outcome.held_out.sentence(corpus.task))
        outcome.metrics |= outcome.held_out.metrics()
    outcome.metrics["truncated_share"] = share = module.encoder.truncated_share(module.encoder_inputs(corpus.texts))
    if share:
        limit = f"{module.encoder.max_length} tokens ({option('model.max_length')})"
        say(f"About {share:.1%} of the texts were truncated to {limit}.")
    scores = test_set and run.trainers.make(fast_dev_run=False).test(module, datamodule=run.data, verbose=False)
    if test_set and scores and "test_f1" in scores[0]:
        f1, accuracy, texts = (
            scores[0]["test_f1"],
            scores[0]["test_accuracy"],
            counted(len(test_set.texts), "test text"),
        )
        outcome.summary.append(
            f"On {texts} with true labels: weighted F1 {100 * f1:.1f}, accuracy {100 * accuracy:.1f}."
        )
    outcome.metrics |= scores[0] if scores else {}
