"""From an encoder to its graph: traced, quantised, checked against torch, and cached."""

import json
from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np
import onnx
import xxhash

from llp_lightning._utils.errors import reason_of
from llp_lightning._utils.hardware import best_precision
from llp_lightning._utils.messages import say
from llp_lightning._utils.precisions import EXACT, INT8, is_cpu
from llp_lightning._utils.texts import Text
from llp_lightning.models.encoders.cache import DiskCache
from llp_lightning.models.encoders.embedder import Embedder
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.graph import METADATA, PROBES, GraphEmbedder, UntraceableError
from llp_lightning.models.encoders.quantizing import quantize
from llp_lightning.models.encoders.tokens import Tokens
from llp_lightning.models.encoders.tracing import trace_encoder

# Raise it when a change here would give another graph, so that the cached ones are passed over.
_VERSION = 2
# How far a graph's vectors may be from torch's, as a share of how far texts are from their mean.
_TOLERANCES = {EXACT: 0.01, INT8: 0.25}
_CALIBRATION = [
    "ok",
    "Prices rose by 4.5% in March 2019, the ministry said in its report.",
    "@anna why is my order STILL not here?! https://example.org/1 #fail",
    "I asked for a refund twice. Nobody called back, and the parcel (which cost $40) arrived broken.\nNever again.",
    "A warm, funny story that the whole family loved.",
    "Das Essen war kalt. Le service est très lent. Очень хорошо! 我很喜欢这本书。",
]
_RANDOM_LENGTHS = (4, 12, 40, 120, 256)


def embedder_for(encoder: TextEncoder, precision: str) -> tuple[Embedder, str]:
    """Return what runs an encoder in this precision, and the precision that it really runs in.

    Where int8 cannot be had, torch takes over, in the fastest precision of the encoder's device.
    """
    if precision != INT8:
        return encoder, precision
    graph = int8_graph(encoder) if is_cpu(encoder.device) else None
    return (graph, INT8) if graph else (encoder, best_precision(encoder.device))


def int8_graph(encoder: TextEncoder) -> GraphEmbedder | None:
    """Return the int8 graph of the encoder's present weights. If it has none, say so once and return None."""
    is_stale = encoder.graph is None or encoder.graph.source != encoder.identity()
    if is_stale and not encoder.is_untraceable:
        try:
            encoder.graph = _cached_graph(encoder)
        except UntraceableError as error:
            say(f"The encoder {encoder.name} runs in torch, which is slower. It has no int8 graph: {error}.")
            encoder.graph, encoder.is_untraceable = None, True
    return encoder.graph


def _cached_graph(encoder: TextEncoder) -> GraphEmbedder:
    """Take the int8 graph from the cache, or else trace it and put it there."""
    if type(encoder) is not TextEncoder:
        raise UntraceableError(f"it is a {type(encoder).__name__}")
    cache = DiskCache(f"{encoder.fingerprint()}-graph")
    key = f"{_VERSION}".encode()
    for _, graph in cache.read([key]):
        # Another version of ONNX Runtime may not open it.
        with suppress(Exception):
            return GraphEmbedder(graph)
    embedder = compile_graph(encoder, INT8)
    cache.write([(key, embedder.graph)])
    return embedder


def compile_graph(encoder: TextEncoder, precision: str) -> GraphEmbedder:
    """Trace an encoder in ``precision``, which is int8 or 32-true, and check the graph's vectors against torch's."""
    if not hasattr(encoder.tokenizer, "backend_tokenizer"):
        raise UntraceableError("its tokenizer is written in Python")
    try:
        model = trace_encoder(encoder)
        if precision == INT8:
            quantize(model, _calibration(encoder))
        embedder = GraphEmbedder(_serialize(model, encoder))
        texts: list[Text] = [*PROBES, (PROBES[0], PROBES[1])]
        found = embedder.encode(texts)
        expected = encoder.encode(texts, EXACT).numpy()
    except Exception as error:
        raise UntraceableError(reason_of(error)) from error
    error_share = np.linalg.norm(found - expected) / np.linalg.norm(expected - expected.mean(0))
    if not error_share <= _TOLERANCES[precision]:
        raise UntraceableError(f"its graph's vectors are off by {error_share:.0%}")
    return embedder


def _calibration(encoder: TextEncoder) -> list[Tokens]:
    """Return the samples that set the int8 scales. None comes from a user's texts.

    Random words stand in for the languages and topics that our few sentences lack.
    """
    samples = encoder.windows_of([*_CALIBRATION, (_CALIBRATION[1], _CALIBRATION[4])]).tokens
    words = sorted(set(encoder.tokenizer.get_vocab().values()) - set(encoder.tokenizer.all_special_ids))
    generator = np.random.default_rng(0)
    frame = samples[0].ids
    for length in _RANDOM_LENGTHS:
        drawn = generator.choice(words, min(length, encoder.max_length - len(frame))).tolist()
        ids = [*frame[:-1], *drawn, frame[-1]]
        samples.append(Tokens(ids, [0] * len(ids), False))
    return samples


def _serialize(model: onnx.ModelProto, encoder: TextEncoder) -> bytes:
    """Return the graph as bytes, with its tokenizer and its fingerprint in its metadata."""
    tokenizer = asdict(replace(encoder.to_tokens, backend=encoder.tokenizer_rules()))
    metadata = {"tokenizer": tokenizer, "truncation_side": encoder.tokenizer.truncation_side}
    metadata |= {"dimension": encoder.dimension, "source": encoder.identity(), "mean_from": encoder.mean_from}
    digest = xxhash.xxh3_128(model.SerializeToString() + json.dumps(metadata, sort_keys=True).encode())
    onnx.helper.set_model_props(model, {METADATA: json.dumps(metadata | {"fingerprint": digest.hexdigest()})})
    return model.SerializeToString()
