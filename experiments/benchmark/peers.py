"""sentence-transformers' back ends. Those of ONNX and OpenVINO need an older transformers, and so another Python.

As a script, it loads one, and then runs `encode` on each line of JSON that it is sent.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import sentence_transformers
import torch
from sentence_transformers import SentenceTransformer

DEFAULT = "sentence-transformers"
ELSEWHERE = ("ONNX int8", "OpenVINO int8")
_CALIBRATION_TEXTS = 32


class Encoded(NamedTuple):
    seconds: float
    vectors: list[list[float]]


Peer = Callable[[list[str]], Encoded]


def start(encoder: Any, scratch: Path, other_python: Path | None, stack: ExitStack) -> dict[str, Peer]:
    """Return each back end that can run here, with the weights and the settings of one of our ``TextEncoder``s."""
    # The other Python does not have these.
    from experiments.benchmark.timing import DEVICE, PRECISION
    from llp_lightning.models.encoders.pretrained import quiet_transformers

    found = {}
    for backend in [DEFAULT, *["bf16"] * (PRECISION == "bf16-mixed")]:
        with quiet_transformers():
            model = load(backend, encoder.name, scratch, [], str(DEVICE))
        found[backend] = partial(_encode, model, encoder.prefix, encoder.max_length)
    for backend in ELSEWHERE if other_python else ():
        line = map(
            str, [other_python, "-P", __file__, backend, encoder.name, scratch, encoder.prefix, encoder.max_length]
        )
        process = subprocess.Popen(list(line), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        found[backend] = partial(_ask, stack.enter_context(process))
    return {name if name == DEFAULT else f"{DEFAULT}, {name}": peer for name, peer in found.items()}


def seconds_of(peer: Peer, texts: list[str]) -> float:
    return peer(texts).seconds


def _ask(process: subprocess.Popen, texts: list[str]) -> Encoded:
    assert process.stdin and process.stdout
    print(json.dumps(texts), file=process.stdin, flush=True)
    return Encoded(*json.loads(process.stdout.readline()))


def load(backend: str, encoder: str, scratch: Path, texts: list[str], device: str = "cpu") -> SentenceTransformer:
    """``texts`` calibrate OpenVINO, as its own quantiser would by a data set from the hub."""
    if backend not in ELSEWHERE:
        return SentenceTransformer(encoder, device=device).to(torch.bfloat16 if backend == "bf16" else torch.float32)
    kind: Any = "onnx" if backend == "ONNX int8" else "openvino"
    folder = str(scratch / kind)
    SentenceTransformer(encoder, device="cpu").save(folder)
    model = SentenceTransformer(folder, backend=kind)
    model.save(folder)
    if kind == "onnx":
        target: Any = "avx512_vnni" if torch.cpu.get_capabilities().get("avx512_vnni") else "avx2"
        sentence_transformers.export_dynamic_quantized_onnx_model(model, target, folder, file_suffix="int8")
        return SentenceTransformer(folder, backend=kind, model_kwargs={"file_name": "onnx/model_int8.onnx"})
    import nncf
    import openvino

    samples = [dict(model.tokenizer(text, return_tensors="np", truncation=True)) for text in texts[:_CALIBRATION_TEXTS]]
    graph = openvino.Core().read_model(f"{folder}/openvino/openvino_model.xml")
    graph = nncf.quantize(graph, nncf.Dataset(samples), model_type=nncf.ModelType.TRANSFORMER)
    openvino.save_model(graph, f"{folder}/openvino/openvino_model_int8.xml")
    return SentenceTransformer(folder, backend=kind, model_kwargs={"file_name": "openvino/openvino_model_int8.xml"})


def _encode(model: SentenceTransformer, prefix: str, max_length: int, texts: list[str]) -> Encoded:
    model.max_seq_length = max_length
    started = time.perf_counter()
    vectors = model.encode(texts, prompt=prefix, show_progress_bar=False)
    return Encoded(time.perf_counter() - started, vectors.tolist())


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    backend, encoder, scratch, prefix, max_length = sys.argv[1:]
    model = None
    for texts in map(json.loads, sys.stdin):
        model = model or load(backend, encoder, Path(scratch), texts)
        print(json.dumps(_encode(model, prefix, int(max_length), texts)), file=answers, flush=True)
