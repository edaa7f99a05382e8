"""``lightning label`` against sentence-transformers' ``encode``. Both load their model within the time."""

from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import torch
from sentence_transformers import SentenceTransformer

import llp_lightning as llp
from experiments.benchmark.settings import Settings
from experiments.benchmark.timing import DEVICE, PRECISION, in_turns, seconds, spread
from llp_lightning.cli import main
from llp_lightning.common.hardware import autocast
from llp_lightning.data import IMDB, RottenTomatoes
from llp_lightning.encoders.embedder import DEFAULT_ENCODER
from llp_lightning.encoders.pretrained import quiet_transformers
from llp_lightning.tables.formats.markdown import markdown_table

CASES = {"short (Rotten Tomatoes)": (RottenTomatoes, 800), "long (IMDB)": (IMDB, 96)}


def run(settings: Settings) -> str:
    folder, rows = settings.scratch, []
    with settings.empty_cache():
        model = _trained_model(settings)
    model.save(folder / "model")
    for name, (source, most) in CASES.items():
        texts = list(map(str, source().corpus.texts[: settings.scaled(most)]))
        pd.DataFrame({"text": texts}).to_csv(folder / "texts.csv", index=False)
        vectors: list[torch.Tensor] = []
        ours, theirs = partial(_ours, settings), partial(_theirs, model, texts, vectors)
        times = np.array(
            [in_turns(n, partial(seconds, ours), partial(seconds, theirs)) for n in range(settings.repeats)]
        )
        expected = model.head(vectors[-1]).softmax(-1).detach().numpy()
        difference = np.abs(_probabilities(folder, model) - expected).max()
        rates = [f"{median(len(texts) / column):.1f}" for column in times.T]
        rows.append([name, *rates, spread(times[:, 1] / times[:, 0]), f"{difference:.0e}"])
    return markdown_table(
        ["texts", "our texts/s", "their texts/s", "ratio", "largest difference in a probability"], rows
    )


def _trained_model(settings: Settings) -> llp.TextClassifier:
    data = RottenTomatoes(bag_size=4, max_texts=128)
    bags = data.training_bags(0)
    texts = pd.DataFrame({"text": data.texts_in(bags), "bag": bags.index})
    counts = pd.DataFrame(bags.lower, columns=data.classes).assign(bag=range(len(bags)))
    return llp.fit(texts, counts, encoder=settings.encoder or DEFAULT_ENCODER)


def _ours(settings: Settings) -> None:
    model, texts, out = (str(settings.scratch / name) for name in ("model", "texts.csv", "labelled.csv"))
    with settings.empty_cache(), redirect_stdout(None), redirect_stderr(StringIO()):
        main(["label", model, texts, "--out", out, "--overwrite"])


def _theirs(model: llp.TextClassifier, texts: list[str], vectors: list[torch.Tensor]) -> None:
    with quiet_transformers():
        peer = SentenceTransformer(model.encoder.name, device=str(DEVICE), local_files_only=True)
    # Our head reads the mean of the tokens, before it is normalised.
    del peer[2:]
    peer.max_seq_length = model.encoder.max_length
    with autocast(DEVICE, PRECISION):
        vectors.append(torch.from_numpy(peer.encode(texts, prompt=model.encoder.prefix, show_progress_bar=False)))


def _probabilities(folder: Path, model: llp.TextClassifier) -> np.ndarray:
    return pd.read_csv(folder / "labelled.csv")[[f"p_{name}" for name in model.classes]].to_numpy()
