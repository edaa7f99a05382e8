"""The checks themselves. Import this once the GPU is there, as the benchmark's clocks choose their device then."""

import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from importlib import metadata
from pathlib import Path
from statistics import median

import torch
from torch.nn.functional import cosine_similarity

import llp_lightning as llp
from experiments.benchmark.finetuning import timed_rounds
from experiments.benchmark.settings import Settings
from experiments.benchmark.timing import DEVICE, PRECISION, describe_machine, seconds, spread
from llp_lightning._utils.errors import reason_of
from llp_lightning._utils.hardware import autocast
from llp_lightning._utils.markdown import markdown_table
from llp_lightning._utils.texts import Text
from llp_lightning.data import FinancialPhraseBank
from llp_lightning.models.encoders.encoder import TextEncoder

#: On a simulated GPU, times and sizes are the CPU's. Their code still runs, but they are not reported.
IS_SIMULATED = "simulated" in torch.cuda.get_device_name()

_REPOSITORY = Path(__file__).parents[2]
_LIBRARIES = ("torch", "transformers", "lightning")
_TEXTS, _BAG_SIZES = 512, (16, 256)
# Beyond these, two results differ by more than rounding.
_LEAST_COSINE, _MOST_DIFFERENCE = 0.999, 1e-3

#: A figure's name, its value, and whether it is as it must be.
Figure = tuple[str, str, bool]


def run(encoder: str, scale: float, tests: Sequence[str], scratch: Path, out: Path) -> bool:
    """Run every check, also after one has crashed, and write the figures to ``out``. Tell whether all have passed."""
    settings = Settings(scratch, encoder=encoder, repeats=max(1, round(3 * scale)), scale=scale)
    machine = "On a simulated GPU, which shows neither speed nor memory." if IS_SIMULATED else describe_machine()
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in _LIBRARIES)
    heading = f"{machine} {versions}. Encoder {encoder}, at scale {scale:g}."
    parts: dict[str, Callable[[], list[Figure]]] = {
        "the device tests": partial(_tests, tests),
        "half precision": partial(_precisions, settings),
        "packing": partial(_packing, settings),
        "fine-tuning beside transformers' Trainer": partial(_beside_the_trainer, settings),
        "a cell of the LLP paper": partial(_paper_cell, settings),
    }
    figures: list[Figure] = []
    for name, part in parts.items():
        print(f"Checking {name}.", file=sys.stderr, flush=True)
        try:
            figures += part()
        except Exception as error:
            traceback.print_exc()
            figures.append((name, reason_of(error), False))
        # After each part, so that a job that is cut short leaves its figures.
        rows = [[name, value + " FAILED" * (not passed)] for name, value, passed in figures]
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(f"{heading}\n\n{markdown_table(['figure', 'value'], rows)}\n", encoding="utf-8")
    return all(passed for *_, passed in figures)


def _measured(name: str, value: str) -> Figure:
    return name, "not on a simulated GPU" if IS_SIMULATED else value, True


def _encoder(settings: Settings, pack: bool = True) -> TextEncoder:
    return TextEncoder(str(settings.encoder), "cls", pack=pack).to(DEVICE).eval()


def _texts(settings: Settings) -> list[Text]:
    return FinancialPhraseBank().corpus.texts[: settings.scaled(_TEXTS)]


def _precisions(settings: Settings) -> list[Figure]:
    encoder, texts = _encoder(settings), _texts(settings)
    half = "bf16-mixed" if PRECISION == "32-true" else PRECISION
    exact, rounded = (encoder.encode(texts, precision) for precision in ("32-true", half))
    cosine = float(cosine_similarity(exact, rounded).min())
    leads = [
        seconds(lambda: encoder.encode(texts, "32-true")) / seconds(lambda: encoder.encode(texts, half))
        for _ in range(settings.repeats)
    ]
    return [
        (f"{half} against float32: the least cosine of two vectors", f"{cosine:.5f}", cosine > _LEAST_COSINE),
        _measured("its lead in encoding", spread(leads)),
    ]


def _packing(settings: Settings) -> list[Figure]:
    texts, (packed, padded) = _texts(settings), (_encoder(settings, pack) for pack in (True, False))
    weights = torch.randn(len(texts), packed.dimension, device=DEVICE)

    def step(encoder: TextEncoder, precision: str) -> list[torch.Tensor]:
        encoder.zero_grad()
        with autocast(DEVICE, precision):
            vectors = encoder(texts)
        (vectors * weights).sum().backward()
        return [vectors.detach(), torch.cat([p.grad.flatten() for p in encoder.parameters() if p.grad is not None])]

    pairs = zip(("vectors", "gradient"), step(packed, "32-true"), step(padded, "32-true"), strict=True)
    differences = {name: float((ours - theirs).norm() / theirs.norm()) for name, ours, theirs in pairs}
    # The first round warms both up.
    leads = [
        seconds(lambda: step(padded, PRECISION)) / seconds(lambda: step(packed, PRECISION))
        for _ in range(settings.repeats + 1)
    ]
    return [
        *(
            (f"packed against padded: relative difference of the {name}", f"{value:.1e}", value < _MOST_DIFFERENCE)
            for name, value in differences.items()
        ),
        _measured(f"its lead in a step on {len(texts)} texts", spread(leads[1:])),
    ]


def _beside_the_trainer(settings: Settings) -> list[Figure]:
    figures: list[Figure] = []
    for size in _BAG_SIZES:
        rounds = timed_rounds(settings, TextEncoder(str(settings.encoder), "cls"), FinancialPhraseBank, size)
        ours, theirs = median(r.texts / r.ours for r in rounds), median(r.texts / r.theirs for r in rounds)
        figures.append(_measured(f"bags of {size}: our texts/s, and the Trainer's", f"{ours:,.0f} and {theirs:,.0f}"))
        figures.append(_measured("our lead", spread([r.theirs / r.ours for r in rounds])))
        if rounds[0].peaks:
            peaks = (f"{max(r.peaks[name] for r in rounds) / 1e9:.1f}" for name in ("ours", "theirs"))
            figures.append(_measured("our peak memory in GB, and the Trainer's", " and ".join(peaks)))
    return figures


def _paper_cell(settings: Settings) -> list[Figure]:
    started, epochs = time.perf_counter(), settings.scaled(10)
    own = {"trainer.max_epochs": epochs, "save_model": False, "model.max_length": None}
    model = llp.fit(
        config=_REPOSITORY / "experiments/distilbert_phrasebank.yaml", encoder=settings.encoder, settings=own
    )
    metrics = model.record["metrics"]
    name = f"Financial PhraseBank, TV* + SSC, {epochs} of 10 epochs: weighted F1"
    return [
        (name, f"{100 * metrics['test_f1']:.1f}", metrics["test_top_class_share"] < 1),
        _measured("its seconds", f"{time.perf_counter() - started:.0f}"),
    ]


def _tests(paths: Sequence[str]) -> list[Figure]:
    line = [sys.executable, "-m", "pytest", "--quiet", "--tb=short", *paths]
    done = subprocess.run(line, cwd=_REPOSITORY, capture_output=True, text=True, check=False)
    print(done.stdout, done.stderr, file=sys.stderr)
    return [("the device tests", "".join(done.stdout.splitlines()[-1:]), done.returncode == 0)]
