"""The int8 path, against the encoder in torch."""

import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llp_lightning.models.encoders import compiling
from llp_lightning.models.encoders.compiling import compile_graph, embedder_for, int8_graph
from llp_lightning.models.encoders.encoder import TextEncoder
from tests import samples

TEXTS = [row["text"] for row in samples.reviews(films=8)]
PAIRS = list(zip(TEXTS[:12], TEXTS[12:24], strict=True))


def error_share(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected - expected.mean(0))


@pytest.fixture(scope="module")
def graph(encoder):
    return compile_graph(TextEncoder(encoder), "int8")


@pytest.mark.parametrize(
    ("kind", "pooling"),
    [("bert", "weightedmean"), ("bert", "cls"), ("roberta", "max"), ("distilbert", "lasttoken")],
)
def test_a_traced_graph_gives_the_vectors_of_torch(encoders, kind, pooling):
    encoder, texts = TextEncoder(encoders[kind], pooling, prefix="the "), [*TEXTS, *PAIRS, "great " * 500]
    found = compile_graph(encoder, "32-true").encode(texts)
    np.testing.assert_allclose(found, encoder.encode(texts, "32-true"), atol=1e-5)


def test_int8_is_near_float32_with_fused_attention_and_weights_that_cannot_saturate(encoder, graph):
    assert 0 < error_share(graph.encode(TEXTS), TextEncoder(encoder).encode(TEXTS, "32-true").numpy()) < 0.03
    model = onnx.load_from_string(graph.graph)
    kinds = [node.op_type for node in model.graph.node]
    assert (kinds.count("MultiHeadAttention"), kinds.count("MatMulIntegerToFloat")) == (2, 12)
    weights = [onnx.numpy_helper.to_array(t) for t in model.graph.initializer if t.data_type == onnx.TensorProto.INT8]
    # A CPU without VNNI adds two products of a byte and a weight in 16 bits.
    assert max(2 * 255 * np.abs(weight.astype(int)).max() for weight in weights) < 2**15


@settings(max_examples=20)
@given(st.lists(st.sampled_from(TEXTS + PAIRS), min_size=1, max_size=80))
def test_a_vector_does_not_depend_on_its_batch(graph, texts):
    assert np.array_equal(graph.encode(texts)[0], graph.encode(texts[:1])[0])


def test_a_graph_is_traced_once_and_again_when_the_weights_change(encoder, graph, monkeypatch):
    first = TextEncoder(encoder)
    assert int8_graph(first).graph == graph.graph == pickle.loads(pickle.dumps(graph)).graph
    with monkeypatch.context() as patch:
        patch.setattr(compiling, "trace_encoder", None)
        assert int8_graph(TextEncoder(encoder)).graph == graph.graph
    first.transformer.get_input_embeddings().weight.data.neg_()
    assert error_share(int8_graph(first).encode(TEXTS), first.encode(TEXTS, "32-true").numpy()) < 0.03


def test_an_encoder_that_cannot_be_traced_runs_in_torch_with_one_note(encoders, capsys):
    encoder = TextEncoder(encoders["longformer"])
    embedder, precision = embedder_for(encoder, "int8")
    assert embedder is encoder and precision != "int8" and embedder_for(encoder, "int8") == (encoder, precision)
    assert capsys.readouterr().err.count("runs in torch") == 1


def test_a_graph_that_is_too_far_off_is_not_used(encoder, monkeypatch, capsys):
    monkeypatch.setattr("llp_lightning.models.encoders.quantizing._HEADROOM", 0.01)
    assert int8_graph(TextEncoder(encoder)) is None
    assert "vectors are off by" in capsys.readouterr().err and not list(Path("cache").glob("*-int8*"))
