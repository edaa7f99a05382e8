"""What only a GPU can show, in under ten minutes: python -m experiments.gpu_check. It also runs on a CPU, slowly.

It needs DistilBERT and Financial PhraseBank, and no network once those are at hand.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch
import transformers
from torch.nn.functional import cosine_similarity

import llp_lightning as llp
from experiments.benchmark.finetuning import timed_rounds
from experiments.benchmark.settings import Settings
from experiments.benchmark.timing import DEVICE, PRECISION, describe_machine, seconds, spread
from llp_lightning.common.hardware import autocast
from llp_lightning.common.markdown import markdown_table
from llp_lightning.common.texts import Text
from llp_lightning.data import FinancialPhraseBank
from llp_lightning.encoders.encoder import TextEncoder

_REPOSITORY = Path(__file__).parent.parent
_DEVICE_TESTS = ["tests/test_devices.py", "tests/encoders/test_encoder.py", "tests/callbacks"]
_TEXTS, _BAG_SIZES = 512, (16, 256)
# Beyond these, two results differ by more than rounding.
_LEAST_COSINE, _MOST_DIFFERENCE = 0.999, 1e-3

#: A figure's name, its value, and whether it is as it must be.
Figure = tuple[str, str, bool]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/gpu-check.md"), help="where the figures go")
    parser.add_argument("--encoder", default="distilbert/distilbert-base-uncased", help="a name or a folder")
    parser.add_argument("--scale", type=float, default=1.0, help="of the texts, steps and epochs")
    parser.add_argument("--tests", nargs="+", default=_DEVICE_TESTS, help="for pytest")
    flags = parser.parse_args(arguments)
    heading = f"{describe_machine()} torch {torch.__version__}, transformers {transformers.__version__}."
    figures: list[Figure] = []
    with TemporaryDirectory() as scratch:
        settings = Settings(
            Path(scratch), encoder=flags.encoder, repeats=max(1, round(3 * flags.scale)), scale=flags.scale
        )
        parts: list[Callable[[Settings], list[Figure]]] = [_precisions, _packing, _beside_the_trainer, _paper_cell]
        for part in [*parts, lambda _: _tests(flags.tests)]:
            figures += part(settings)
            # After each part, so that a job that is cut short leaves its figures.
            rows = [[name, value + " FAILED" * (not passed)] for name, value, passed in figures]
            flags.out.parent.mkdir(parents=True, exist_ok=True)
            flags.out.write_text(f"{heading}\n\n{markdown_table(['figure', 'value'], rows)}\n", encoding="utf-8")
    print(flags.out.read_text(encoding="utf-8"))
    if not all(passed for *_, passed in figures):
        sys.exit("A check failed.")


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
        ("its lead in encoding", spread(leads), True),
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
        (f"its lead in a step on {len(texts)} texts", spread(leads[1:]), True),
    ]


def _beside_the_trainer(settings: Settings) -> list[Figure]:
    figures: list[Figure] = []
    for size in _BAG_SIZES:
        rounds = timed_rounds(settings, TextEncoder(str(settings.encoder), "cls"), FinancialPhraseBank, size)
        ours, theirs = median(r.texts / r.ours for r in rounds), median(r.texts / r.theirs for r in rounds)
        figures.append((f"bags of {size}: our texts/s, and the Trainer's", f"{ours:,.0f} and {theirs:,.0f}", True))
        figures.append(("our lead", spread([r.theirs / r.ours for r in rounds]), True))
        if rounds[0].peaks:
            peaks = (f"{max(r.peaks[name] for r in rounds) / 1e9:.1f}" for name in ("ours", "theirs"))
            figures.append(("our peak memory in GB, and the Trainer's", " and ".join(peaks), True))
    return figures


def _paper_cell(settings: Settings) -> list[Figure]:
    started, epochs = time.perf_counter(), settings.scaled(10)
    own = {"trainer.max_epochs": epochs, "save_model": False, "model.max_length": None}
    model = llp.fit(
        config=_REPOSITORY / "experiments/distilbert_phrasebank.yaml", encoder=settings.encoder, settings=own
    )
    metrics = model.record["metrics"]
    value = f"{100 * metrics['test_f1']:.1f}, in {time.perf_counter() - started:.0f} s"
    name = f"Financial PhraseBank, TV* + SSC, {epochs} of 10 epochs: weighted F1"
    return [(name, value, metrics["test_top_class_share"] < 1 or settings.scale < 1)]


def _tests(paths: Sequence[str]) -> list[Figure]:
    line = [sys.executable, "-m", "pytest", "--quiet", "--tb=short", *paths]
    done = subprocess.run(line, cwd=_REPOSITORY, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stdout, done.stderr, file=sys.stderr)
    return [("the device tests", "".join(done.stdout.splitlines()[-1:]), done.returncode == 0)]


if __name__ == "__main__":
    main()
