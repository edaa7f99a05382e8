"""What goes to Weights & Biases besides the config and the curves."""

import numpy as np

from llp_lightning.answers.predictions import prediction_cells, prediction_header
from llp_lightning.common.texts import filled_rows, joined
from llp_lightning.modules import LLPModule
from llp_lightning.recipes.run import Run
from llp_lightning.recipes.runtime.prediction import predict_rows

_TEXTS, _CHARACTERS = 200, 1000


def log_predictions(run: Run, module: LLPModule) -> None:
    """A table of some test texts, or else training texts, with their predictions, if the user has asked for that."""
    if not run.config["wandb_texts"]:
        return
    test = run.data.test_set
    texts = test.texts if test else run.data.corpus.texts
    filled = filled_rows(texts)
    rows = np.sort(np.random.default_rng(0).permutation(filled)[:_TEXTS])
    probabilities = predict_rows(run.trainers.make(logger=False), module, texts, rows)
    header = ["text", *["true_label"] * bool(test), *prediction_header(module.classes, module.label_task)]
    table = [
        [joined(texts[row])[:_CHARACTERS], *([test.labels[row]] if test else []), *cells]
        for row, cells in zip(rows, prediction_cells(probabilities, module.classes, module.label_task), strict=True)
    ]
    for logger in run.trainers.wandb_loggers:
        logger.log_table("predictions", header, table)
