"""Trace our torch modules into ONNX graphs."""

import copy
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.graph import OPSET, RUNTIME_DOMAIN
from llp_lightning.models.encoders.pooling import pool_rows, with_words
from llp_lightning.models.encoders.pretrained import first_position, quiet_transformers

_FUSED = "llp_lightning_fused"


def trace(
    module: nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str], axes: Sequence[str]
) -> onnx.ModelProto:
    """Trace a module on these inputs. ``axes`` name their first dimensions, which may vary.

    A trace can be wrong for other inputs, so the caller has to check it.
    """
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), quiet_transformers(), torch.inference_mode(False), torch.no_grad():
        # The newer exporter needs onnxscript, and does not take the symbolic function below.
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: dict(enumerate(axes)) for name in inputs} | {name: {0: "rows"} for name in outputs},
        )
    return onnx.load_from_string(file.getvalue())


def trace_encoder(encoder: TextEncoder) -> onnx.ModelProto:
    """Trace an encoder for texts of one length, from their tokens' ids and types to ``vectors`` and ``states``."""
    with torch.inference_mode(False), torch.autocast("cpu", enabled=False):
        ids = torch.tensor([encoder.windows_of(["a text to trace"]).tokens[0].ids] * 2)
        inputs = {"input_ids": ids} | ({"token_type_ids": torch.zeros_like(ids)} if encoder.has_token_types else {})
        return trace(_Unpadded(copy.deepcopy(encoder).cpu()), inputs, ["vectors", "states"], ["texts", "tokens"])


class _Unpadded(nn.Module):
    def __init__(self, encoder: TextEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        if encoder.packs:
            AttentionInterface.register(_FUSED, _attend)
            encoder.transformer.set_attn_implementation(_FUSED)

    def forward(self, ids: Tensor, types: Tensor | None = None) -> tuple[Tensor, Tensor]:
        encoder = self.encoder
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        if encoder.packs:
            inputs["attention_mask"] = torch.ones(1, 1, 1, 1, dtype=torch.bool)
            inputs["position_ids"] = torch.ones_like(ids).cumsum(1) - 1 + first_position(encoder.transformer)
        if encoder.transformer.config.model_type == "longformer":
            raise NotImplementedError("its windows of attention depend on a text's length")
        states = encoder.transformer(**inputs, **({} if types is None else {"token_type_ids": types}))[0]
        if encoder.pools_words:
            states = with_words(states, encoder.transformer.get_input_embeddings()(ids))
        pooled = [pool_rows(states, mode, encoder.skipped_tokens) for mode in encoder.layout.modes]
        return encoder.layers(torch.cat(pooled, -1)), states.flatten(0, 1)


class _Attention(torch.autograd.Function):
    """ONNX Runtime's attention as one node, on ``[texts, tokens, heads × d]``."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
        # Only its shape goes into the trace.
        return value.clone()

    @staticmethod
    def symbolic(graph: Any, query: Any, key: Any, value: Any, heads: int) -> Any:
        node = graph.op(f"{RUNTIME_DOMAIN}::MultiHeadAttention", query, key, value, num_heads_i=heads)
        return node.setType(value.type().with_sizes([None] * 3))


def _attend(module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, **_: Any) -> tuple[Tensor, None]:
    flat = [states.transpose(1, 2).flatten(2) for states in (query, key, value)]
    return _Attention.apply(*flat, module.config.num_attention_heads), None
