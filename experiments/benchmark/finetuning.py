"""Fine-tuning against transformers' Trainer on the same batches, and the time to the paper's F1."""

import gc
import json
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from statistics import geometric_mean, median
from typing import Any

import numpy as np
import torch
import transformers
from lightning import Trainer
from lightning.pytorch.callbacks import LambdaCallback

from experiments.benchmark.findings import TITLES, Findings, Table
from experiments.benchmark.sets import AirlineTweets
from experiments.benchmark.settings import Settings
from experiments.benchmark.timing import DEVICE, PRECISION, command, in_turns, matmul_rate, now, spread
from llp_lightning.data import IMDB, BagBatch, RottenTomatoes
from llp_lightning.losses import TVLoss
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.known_models import REVISIONS
from llp_lightning.models.encoders.pretrained import quiet_transformers
from llp_lightning.modules import DistilBertModule

#: The data, and the texts in a bag. Padded, 32 IMDB reviews would need 15 GB.
CASES = {"rotten_tomatoes": (RottenTomatoes, 32), "tweets": (AirlineTweets, 32), "imdb": (IMDB, 16)}
STEPS_A_ROUND = 20
PAPERS_EPOCHS, PAPERS_F1 = 10, 0.77


@dataclass(frozen=True)
class Round:
    texts: int
    steps: int
    ours: float
    theirs: float
    share_of_rate: float
    #: The most bytes that each held on a GPU.
    peaks: dict[str, int]


def run(settings: Settings) -> Findings:
    encoder = TextEncoder(settings.encoder or "distilbert/distilbert-base-uncased", "cls")
    encoder.max_length = min(512, encoder.transformer.config.max_position_embeddings)
    rounds = {
        name: timed_rounds(settings, encoder, *case) for name, case in CASES.items() if name in (settings.sets or CASES)
    }
    rows = [
        [
            TITLES[name],
            f"{median(r.texts / r.ours for r in done):.2f}",
            f"{median(r.texts / r.theirs for r in done):.2f}",
            spread([r.theirs / r.ours for r in done]),
            spread([r.share_of_rate for r in done], ".0%"),
        ]
        for name, done in rounds.items()
    ]
    means = [geometric_mean(r.theirs / r.ours for r in each) for each in zip(*rounds.values(), strict=True)]
    rows.append(["geometric mean", "", "", spread(means), ""])
    table = Table(["data", "our texts/s", "Trainer's texts/s", "ratio", "our share of the matmul rate"], rows)
    if "rotten_tomatoes" not in rounds:
        return {"finetuning": table}
    return {"finetuning": table, "time to the paper's F1": _time_to_f1(settings, rounds["rotten_tomatoes"])}


def timed_rounds(settings: Settings, encoder: TextEncoder, source: Any, bag_size: int) -> list[Round]:
    loader, done = cycle(source(bag_size=bag_size).train_dataloader()), []
    for number in range(settings.repeats):
        batches = [next(loader) for _ in range(settings.scaled(STEPS_A_ROUND))]
        # The first step allocates the optimizer's state, and is not timed.
        warmed = [replace(batches[0], texts=["a"] * len(batches[0].texts)), *batches]
        rate = matmul_rate()
        peaks: dict[str, int] = {}
        ours, theirs = in_turns(
            number,
            partial(_noting_peak, peaks, "ours", partial(_ours, encoder, warmed)),
            partial(_noting_peak, peaks, "theirs", partial(_theirs, settings, encoder, warmed)),
        )
        lengths = np.array([len(tokens.ids) for batch in batches for tokens in encoder.tokenize(batch.texts)])
        share = _useful_operations(encoder, lengths) / ours / median([rate, matmul_rate()])
        done.append(Round(len(lengths), len(batches), ours, theirs, share, peaks))
    return done


def _noting_peak(peaks: dict[str, int], name: str, work: Callable[[], float]) -> float:
    if DEVICE.type != "cuda":
        return work()
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    before, taken = torch.cuda.memory_allocated(), work()
    peaks[name] = torch.cuda.max_memory_allocated() - before
    return taken


def _useful_operations(encoder: TextEncoder, lengths: np.ndarray) -> float:
    """The products of a forward and a backward pass. Padding, second passes and skipped tokens count for nothing."""
    width, layers = encoder.dimension, encoder.transformer.config.num_hidden_layers
    dense = (12 * layers - 8) * width**2 * lengths.sum() + 8 * width**2 * len(lengths)
    return 6.0 * (dense + 2 * layers * width * np.square(lengths).sum())


def _ours(encoder: TextEncoder, batches: Sequence[BagBatch]) -> float:
    ends: list[float] = []
    module = DistilBertModule(
        encoder=encoder.name, max_length=encoder.max_length, loss=TVLoss(), classes=_names(batches)
    )
    Trainer(
        max_steps=len(batches),
        limit_val_batches=0,
        accelerator=DEVICE.type,
        devices=1,
        precision=PRECISION,
        gradient_clip_val=1.0,
        callbacks=[LambdaCallback(on_train_batch_end=lambda *_: ends.append(now()))],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    ).fit(module, iter(batches))
    return ends[-1] - ends[0]


def _names(batches: Sequence[BagBatch]) -> list[str]:
    return [str(number) for number in range(batches[0].counts.lower.shape[1])]


def _theirs(settings: Settings, encoder: TextEncoder, batches: Sequence[BagBatch]) -> float:
    """Its texts are tokenized before the clock starts, and each is labelled with its bag's commonest class."""
    ends: list[float] = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            ends.append(now())

    tokenize = partial(encoder.tokenizer, truncation=True, max_length=encoder.max_length)
    bags = [[{**tokenize(text), "label": int(b.counts.lower.argmax())} for text in b.texts] for b in batches]
    pad = transformers.DataCollatorWithPadding(encoder.tokenizer)
    with quiet_transformers(), redirect_stdout(None):
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            encoder.name, revision=REVISIONS.get(encoder.name), num_labels=len(_names(batches)), use_kernels=False
        )
        arguments = transformers.TrainingArguments(
            str(settings.scratch),
            per_device_train_batch_size=1,
            num_train_epochs=1,
            train_sampling_strategy="sequential",
            bf16=PRECISION == "bf16-mixed",
            fp16=PRECISION == "16-mixed",
            use_cpu=DEVICE.type == "cpu" or not torch.accelerator.is_available(),
            save_strategy="no",
            remove_unused_columns=False,
            disable_tqdm=True,
            report_to="none",
        )
        transformers.Trainer(model, arguments, lambda one: pad(one[0]), bags, callbacks=[Clock()]).train()
    return ends[-1] - ends[0]


def _time_to_f1(settings: Settings, rounds: Sequence[Round]) -> str:
    flags = ["--recipe=select", "--data=RottenTomatoes", "--out=model"]
    with settings.empty_cache():
        ours = command(settings.scratch, "fit", *flags, *[f"--encoder={settings.encoder}"] * bool(settings.encoder))
    f1 = json.loads((settings.scratch / "model/model.json").read_bytes())["record"]["metrics"]["test_f1"]
    text = f"The default fit reaches F1 {100 * f1:.1f} on Rotten Tomatoes in {ours.seconds:.0f} s from an empty cache."
    if f1 < PAPERS_F1:
        return f"{text} That is below the paper's F1."
    steps = PAPERS_EPOCHS * len(RottenTomatoes().training_bags(0))
    padded = [steps * r.theirs / r.steps / ours.seconds for r in rounds]
    packed = [steps * r.ours / r.steps / ours.seconds for r in rounds]
    return (
        f"{text} The {steps:,} steps to the paper's F1 of 77 would take {spread(padded, '.0f')} times as long with "
        f"the Trainer, and {spread(packed, '.0f')} times with our own fine-tuning."
    )
