"""A few labels a class and nothing else. The peer is SetFit on the same encoder, which needs `pip install setfit`."""

import time

from datasets import Dataset
from sklearn.metrics import f1_score

import llp_lightning as llp
from experiments.benchmark.sets import whole_table
from experiments.benchmark.settings import Settings
from experiments.benchmark.vectors import predicted
from llp_lightning.models.encoders.known_models import DEFAULT_ENCODER

_UNLABELLED, _SCORED = 2000, 500


def many_classes(settings: Settings, name: str, seed: int) -> dict[str, float]:
    """Five labels for each class, beside the other training texts. Accuracy on the test split."""
    train, test = whole_table(name, "train"), whole_table(name, "test")
    labels = train.sample(frac=1, random_state=seed).groupby("label").head(5)
    model = settings.fit(train[["text"]], labels=labels[["text", "label"]])
    return {"accuracy": 100 * float((predicted(model, test["text"]) == test["label"]).mean())}


def beside_setfit(settings: Settings, name: str, count: int) -> dict[str, float]:
    """Both times are CPU time, for training and labelling, and ours includes encoding the unlabelled texts."""
    from setfit import SetFitModel, Trainer, TrainingArguments

    table = whole_table(name).sample(_UNLABELLED + _SCORED, random_state=0)[["text", "label"]]
    corpus, scored = table[:_UNLABELLED], table[_UNLABELLED:]
    labels = corpus.groupby("label").head(count)
    encoder = settings.encoder or DEFAULT_ENCODER
    with settings.empty_cache():
        started = time.process_time()
        ours = llp.fit(corpus[["text"]], labels=labels, encoder=encoder).predict(scored["text"])
        our_seconds = time.process_time() - started
    started = time.process_time()
    model = SetFitModel.from_pretrained(encoder)
    # Twenty pairs of each kind a label, as in its paper. Its default of all pairs takes hours at 64 a class.
    arguments = TrainingArguments(str(settings.scratch), num_iterations=20, save_strategy="no", report_to="none")
    Trainer(model, arguments, Dataset.from_pandas(labels, preserve_index=False)).train()
    theirs = model.predict(scored["text"].tolist())
    return {
        "our F1": 100 * f1_score(scored["label"], ours, average="weighted"),
        "SetFit's F1": 100 * f1_score(scored["label"], theirs, average="weighted"),
        "our seconds": our_seconds,
        "SetFit's seconds": time.process_time() - started,
    }
