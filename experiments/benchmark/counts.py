"""What a group's known counts add to the labels of the very texts that a model was trained on."""

import numpy as np
from sklearn.metrics import f1_score

from experiments.benchmark.accuracy_report import TITLES
from experiments.benchmark.scores import Cell
from experiments.benchmark.sets import NATURAL_BAGS, natural_bags
from experiments.benchmark.settings import Settings
from experiments.benchmark.timing import DEVICE, VECTOR_PRECISION
from llp_lightning.encoders.embedder import DEFAULT_ENCODER
from llp_lightning.inference.known_counts import meeting_counts
from llp_lightning.modules import LLPModule
from llp_lightning.tables.formats.markdown import markdown_table


def run(settings: Settings) -> str:
    names = settings.sets or NATURAL_BAGS
    scores = np.array([_scores(settings, name) for name in names])
    rows = zip([*map(TITLES.__getitem__, names), "mean"], [*scores, scores.mean(0)], strict=True)
    header = ["data", "`label`", "with `--proportions`", "the group's majority"]
    return markdown_table(header, [[title, *(f"{score:.1f}" for score in own)] for title, own in rows])


def _scores(settings: Settings, name: str) -> list[float]:
    data, module = natural_bags(name, settings.out, seed=0), LLPModule(encoder=settings.encoder or DEFAULT_ENCODER)
    module.build(data.classes)
    module.to(DEVICE).vectors(VECTOR_PRECISION)
    Cell(data, module).ours()
    bags, labels = data.training_bags(0), data.true_labels()
    plain = module(data.corpus.texts).detach().cpu().double().softmax(-1).numpy()
    guesses = (plain[bags.rows], meeting_counts(plain, bags)[bags.rows], bags.counts[bags.index])
    return [100 * f1_score(labels[bags.rows], guess.argmax(1), average="weighted") for guess in guesses]
