"""Run a recipe, score the result, and hand it over as a classifier."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from llp_lightning.classifier import TextClassifier
from llp_lightning.errors import counted
from llp_lightning.messages import say
from llp_lightning.modules.labels import class_numbers
from llp_lightning.supervision.share_intervals import ShareIntervals
from llp_lightning.training.findings import Findings, examine
from llp_lightning.training.run import Outcome, Run
from llp_lightning.training.select import select
from llp_lightning.training.self_train import self_train
from llp_lightning.training.single import single
from llp_lightning.training.tracking import log_predictions

RECIPES: dict[str, Callable[..., Outcome]] = {"single": single, "select": select, "self_train": self_train}

_TEXTS_SAMPLED = 2000


def train(recipe: str, run: Run, options: Any = None) -> tuple[TextClassifier, Findings]:
    """``options`` are the recipe's own."""
    # Read first, so that a mistake in any file shows before the long work.
    corpus, test_set = run.data.corpus, run.data.test_set
    run.data.training_bags(0)
    class_numbers(test_set.labels if test_set else [], corpus.classes)
    say(f"Loading the encoder {run.make_module().encoder_name}.")
    outcome = RECIPES[recipe](run) if options is None else RECIPES[recipe](run, options)
    module = outcome.module
    intervals = None
    if held_out := outcome.held_out:
        outcome.summary.append(held_out.sentence())
        outcome.metrics |= held_out.metrics()
        intervals = ShareIntervals.calibrated(held_out.bags, held_out.shares, held_out.stated_shares)
    _report_truncation(run, outcome)
    findings = examine(run, outcome)
    if test_set is not None:
        scores = run.trainers.make(fast_dev_run=False).test(module, datamodule=run.data, verbose=False)
        outcome.metrics |= scores[0] if scores else {}
    if "test_f1" in outcome.metrics and test_set:
        f1, accuracy = outcome.metrics["test_f1"], outcome.metrics["test_accuracy"]
        texts = counted(len(test_set.texts), "test text")
        outcome.summary.append(
            f"On {texts} with true labels: weighted F1 {100 * f1:.1f}, accuracy {100 * accuracy:.1f}."
        )
    run.trainers.log(outcome.metrics)
    record = {
        "recipe": recipe,
        "supervision": run.data.supervision,
        "columns": list(corpus.columns),
        "summary": outcome.summary,
        "warnings": corpus.warnings + findings.warnings,
        "verdict": findings.verdict,
        "share_intervals": asdict(intervals) if intervals else None,
        "metrics": outcome.metrics,
    }
    log_predictions(run, module)
    module.to(run.trainers.device)
    return module.to_classifier(record, {"config.yaml": run.config, **outcome.attachments}), findings


def _report_truncation(run: Run, outcome: Outcome) -> None:
    texts, encoder = run.data.corpus.texts, outcome.module.encoder
    sample = texts[:: -(-len(texts) // _TEXTS_SAMPLED)]
    share = sum(tokens.truncated for tokens in encoder.tokenize(sample)) / len(sample)
    outcome.metrics["truncated_share"] = share
    if share:
        about = "About " if len(sample) < len(texts) else ""
        say(f"{about}{share:.1%} of the texts were truncated to {encoder.max_length} tokens (--model.max_length).")
