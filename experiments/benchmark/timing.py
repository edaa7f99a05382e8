"""Clocks, the machine's own speed, and figures with their spread."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import onnx
import torch

from llp_lightning._utils.hardware import autocast, best_device, best_precision
from llp_lightning.models.encoders.graph import open_session

DEVICE = best_device()
PRECISION = best_precision(DEVICE)
#: What a new fit encodes in.
VECTOR_PRECISION = "int8" if DEVICE.type == "cpu" else PRECISION
_INSTRUCTION_SETS = ("avx2", "avx_vnni", "avx512_f", "avx512_vnni", "avx512_bf16", "amx_int8", "amx_bf16", "neon")
# A process inherits the peak memory of the one that starts it, so a small one has to.
_GO_BETWEEN = """import resource, subprocess, sys
code = subprocess.run(sys.argv[1:]).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)"""


def now() -> float:
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds(work: Callable[[], object]) -> float:
    started = now()
    work()
    return now() - started


def in_turns(number: int, ours: Callable[[], float], theirs: Callable[[], float]) -> tuple[float, float]:
    """Who goes first changes with the round's ``number``, so that a machine's drift favours neither."""
    if number % 2:
        first = theirs()
        return ours(), first
    return ours(), theirs()


def matmul_rate() -> float:
    """FLOP/s in the precision in use: the median over products of the shape of a feed-forward layer."""
    left, right = torch.randn(2048, 768, device=DEVICE), torch.randn(768, 3072, device=DEVICE)
    with autocast(DEVICE, PRECISION):
        return 2 * left.numel() * right.shape[1] / median(seconds(lambda: left @ right) for _ in range(9))


def int8_rate(threads: int) -> float:
    """The same for ONNX Runtime's int8 products, with a call on each thread."""
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 20]> product (uint8[256, 768] x) => (int32[256, 768] y) '
        "{ y = MatMulInteger(x, w) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((768, 768), np.int8), "w"))
    session, calls = open_session(model.SerializeToString()), [{"x": np.ones((256, 768), np.uint8)}] * 20 * threads
    with ThreadPoolExecutor(threads) as pool:
        taken = median(seconds(lambda: list(pool.map(lambda x: session.run(None, x), calls))) for _ in range(5))
    return 2 * 256 * 768**2 * len(calls) / taken


def describe_machine() -> str:
    sets = [name for name in _INSTRUCTION_SETS if torch.cpu.get_capabilities().get(name)]
    name = torch.cuda.get_device_name() if DEVICE.type == "cuda" else f"{DEVICE.type} ({', '.join(sets)})"
    return f"On {name} with {torch.get_num_threads()} threads, in {PRECISION}, at {matmul_rate() / 1e9:.0f} GFLOP/s."


def spread(values: Sequence[float] | np.ndarray, form: str = ".2f") -> str:
    """The median, and the range."""
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


@dataclass(frozen=True)
class Finished:
    seconds: float
    megabytes: float


def command(folder: Path, *arguments: object, code: int = 0) -> Finished:
    """Run ``lightning`` in a process of its own, so that its start and peak memory count, and expect ``code``."""
    started = now()
    line = [sys.executable, "-c", _GO_BETWEEN, sys.executable, "-m", "llp_lightning", *map(str, arguments)]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != code:
        raise ChildProcessError(done.stderr)
    return Finished(now() - started, int(done.stdout.split()[-1]) / (1e6 if sys.platform == "darwin" else 1e3))
