"""sentence-transformers' back ends. Those of ONNX and OpenVINO need an older transformers, and so another Python.

As a script, it loads one, and then times `encode` on each line of JSON that it is sent.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sentence_transformers
import torch
from sentence_transformers import SentenceTransformer

ELSEWHERE = ("ONNX int8", "OpenVINO int8")
_CALIBRATION_TEXTS = 32


def load(backend: str, encoder: str, scratch: Path, texts: list[str], device: str = "cpu") -> SentenceTransformer:
    """``texts`` calibrate OpenVINO, as its own quantiser would by a data set from the hub."""
    if backend not in ELSEWHERE:
        return SentenceTransformer(encoder, device=device).to(torch.bfloat16 if backend == "bf16" else torch.float32)
    kind: Any = "onnx" if backend == "ONNX int8" else "openvino"
    folder = str(scratch / kind)
    SentenceTransformer(encoder, device="cpu").save(folder)
    model = SentenceTransformer(encoder, backend=kind)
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


def timer(model: SentenceTransformer, prefix: str, max_length: int) -> Callable[[list[str]], float]:
    model.max_seq_length = max_length

    def seconds(texts: list[str]) -> float:
        started = time.perf_counter()
        model.encode(texts, prompt=prefix, show_progress_bar=False)
        return time.perf_counter() - started

    return seconds


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    backend, encoder, scratch, prefix, max_length = sys.argv[1:]
    measure = None
    for line in sys.stdin:
        measure = measure or timer(load(backend, encoder, Path(scratch), json.loads(line)), prefix, int(max_length))
        print(measure(json.loads(line)), file=answers, flush=True)
