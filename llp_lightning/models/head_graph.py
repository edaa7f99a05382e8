"""Trace the part of a model's forward pass that follows its encoder."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from llp_lightning._utils.errors import reason_of
from llp_lightning.models.encoders.graph import UntraceableError, open_session, probes
from llp_lightning.models.encoders.tracing import trace
from llp_lightning.models.subclassing import for_inference
from llp_lightning.models.text_model import TextModel


def trace_head(model: TextModel) -> onnx.ModelProto:
    """Trace a graph from the encoder's ``vectors`` to ``logits``. With pairs apart, a pair has two rows of vectors."""
    texts = probes(model.takes_pairs)
    vectors = model.encoder.encode(model.encoder_inputs(texts), "32-true")
    # Traced on two texts and checked on the others: a forward pass that reads the texts themselves then fails.
    rows = 2 * len(vectors) // len(texts)
    try:
        with torch.inference_mode(False), torch.autocast("cpu", enabled=False), torch.no_grad():
            after = _AfterEncoder(_on_cpu(model), texts[:2]).eval()
            graph = trace(after, {"vectors": vectors[:rows].clone()}, ["logits"], ["texts"])
            after.texts = texts[2:]
            expected = after(vectors[rows:]).numpy()
        found = open_session(graph.SerializeToString()).run(None, {"vectors": vectors[rows:].numpy()})[0]
    except Exception as error:
        raise UntraceableError(reason_of(error)) from error
    if found.shape != expected.shape or not np.allclose(found, expected, rtol=1e-3, atol=1e-3):
        raise UntraceableError("its forward pass reads more than the texts' vectors")
    return graph


def _on_cpu(model: TextModel) -> TextModel:
    return model if model.encoder.device.type == "cpu" else copy.deepcopy(for_inference(model, True)).cpu()


class _AfterEncoder(nn.Module):
    def __init__(self, model: TextModel, texts: Sequence[Any]) -> None:
        super().__init__()
        self.texts = texts
        # The tracer needs the weights as its own, but would be slow over the encoder's, and stumble over a Trainer's.
        self.parts = nn.ModuleList(part for part in model.children() if part is not model.encoder)
        self.own = nn.ParameterList(model.parameters(recurse=False))
        self._model = [model]

    def forward(self, vectors: Tensor) -> Tensor:
        (model,) = self._model
        with model.embedding_with(lambda _: vectors):
            return model.forward(self.texts)
