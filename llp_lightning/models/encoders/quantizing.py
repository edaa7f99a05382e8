"""Turn a graph's linear layers into int8 products with fixed scales.

A few channels of a transformer's activations are many times larger than the rest, and would take most of the 256
levels. Before a layer that widens, each channel is divided by the root of its peak, and the weights take that on (as
in SmoothQuant). Before one that narrows, the largest channels stay in float32 (as in LLM.int8).
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from llp_lightning.models.encoders.graph import RUNTIME_DOMAIN, open_session, run_rows
from llp_lightning.models.encoders.tokens import Tokens

# Without VNNI, a CPU sums two products in 16 bits. Larger weights would saturate there, and only there.
_LARGEST_WEIGHT = 64
# Clipping costs far more than coarser steps do, so the ranges are wider than the samples need.
_HEADROOM = 1.3
_OUTLIERS = 8

Array = NDArray[np.float32]


@dataclass(frozen=True)
class _Channels:
    """What the samples put into a layer, by channel."""

    lowest: Array
    highest: Array
    mean: Array

    @property
    def peaks(self) -> Array:
        return np.maximum(-self.lowest, self.highest)


def quantize(model: onnx.ModelProto, samples: Sequence[Tokens]) -> None:
    """Rewrite the graph in place, so that its linear layers run in int8. The ``samples`` set the scales."""
    graph = _Rewriter(model.graph)
    readers = defaultdict(list)
    for node in graph.old_nodes:
        if node.op_type == "MatMul" and graph.is_matrix(node.input[1]):
            readers[node.input[0]].append(node)
    channels = _measure(model, list(readers), samples)
    users = defaultdict(list)
    for node in graph.old_nodes:
        for name in node.input:
            users[name].append(node)
    replaced: set[str] = set()
    for node in graph.old_nodes:
        if node.output[0] in replaced:
            continue
        if node.op_type == "MatMul" and node in readers.get(node.input[0], ()):
            layers = [graph.layer(product, users[product.output[0]]) for product in readers[node.input[0]]]
            _add_layers(graph, node.input[0], channels[node.input[0]], layers)
            replaced |= {*(reader.output[0] for reader in readers[node.input[0]]), *(layer.output for layer in layers)}
        elif node.op_type == "Gather" and graph.is_matrix(node.input[0]):
            table = graph.constant(graph.value(node.input[0]).astype(np.float16))
            graph.add("Cast", graph.add("Gather", table, node.input[1]), to=onnx.TensorProto.FLOAT, out=node.output[0])
        else:
            if node.op_type == "MultiHeadAttention":
                # Its inputs were split into heads and joined again, which changes nothing.
                node.input[:] = map(graph.before_reshaping, list(node.input))
            graph.nodes.append(node)
    graph.finish()
    if RUNTIME_DOMAIN not in (opset.domain for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))


def _measure(model: onnx.ModelProto, names: list[str], samples: Sequence[Tokens]) -> dict[str, _Channels]:
    if not names:
        # A static encoder has no layers, and ONNX Runtime takes no names for all the outputs.
        return {}
    output_count = len(model.graph.output)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session(model.SerializeToString())
    del model.graph.output[output_count:]
    seen = defaultdict(list)
    for sample in samples:
        for name, values in zip(names, run_rows(session, [sample], names), strict=True):
            rows = values.reshape(-1, values.shape[-1])
            seen[name].append(np.stack([rows.min(0), rows.max(0), rows.mean(0)]))
    stacks = {name: np.stack(parts, 1) for name, parts in seen.items()}
    return {name: _Channels(low.min(0), high.max(0), mean.mean(0)) for name, (low, high, mean) in stacks.items()}


@dataclass(frozen=True)
class _Layer:
    """A linear layer, which computes the value named ``output`` as input @ ``weight`` + ``bias``."""

    weight: Array
    bias: Array
    output: str


def _add_layers(graph: "_Rewriter", source: str, channels: _Channels, layers: list[_Layer]) -> None:
    width = len(channels.mean)
    outputs = sum(len(layer.bias) for layer in layers)
    factors = np.ones(width, np.float32)
    outliers = np.zeros(0, np.int64)
    scaled = source
    if outputs > width:
        factors = channels.peaks.clip(min=0.1) ** -0.5
        scaled = graph.add("Mul", source, graph.constant(factors))
    elif outputs < width:
        outliers = np.sort(channels.peaks.argsort()[-min(_OUTLIERS, width // 2) :])
    usual = ~np.isin(range(width), outliers)
    lowest = _HEADROOM * min(0.0, (channels.lowest * factors)[usual].min())
    step = np.float32(max(1e-8, _HEADROOM * (channels.highest * factors)[usual].max() - lowest) / 255)
    scale = graph.constant(step)
    zero = graph.constant(np.uint8(min(255, round(-lowest / step))))
    levels = graph.add("QuantizeLinear", scaled, scale, zero)
    for layer in layers:
        weight = layer.weight * (usual / factors)[:, None]
        steps = np.abs(weight).max(0).clip(min=1e-12) / _LARGEST_WEIGHT
        rounded = (weight / steps).round()
        # What rounding takes from the mean input goes into the bias.
        bias = layer.bias + (channels.mean * factors) @ (weight - rounded * steps)
        inputs = [levels, graph.constant(rounded.astype(np.int8)), scale, graph.constant(steps), zero, ""]
        out = None if len(outliers) else layer.output
        product = graph.add("MatMulIntegerToFloat", *inputs, graph.constant(bias), domain=RUNTIME_DOMAIN, out=out)
        if len(outliers):
            large = graph.add("Gather", source, graph.constant(outliers), axis=-1)
            graph.add(
                "Add", product, graph.add("MatMul", large, graph.constant(layer.weight[outliers])), out=layer.output
            )


class _Rewriter:
    """Builds a graph's nodes anew, from old and new ones."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self.old_nodes = list(graph.node)
        self.nodes: list[onnx.NodeProto] = []
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        # The exporter stores equal weights once, under several names.
        for node in self.old_nodes:
            if node.op_type == "Identity" and node.input[0] in self._constants:
                self._constants[node.output[0]] = self._constants[node.input[0]]
        self._makers = {name: node for node in self.old_nodes for name in node.output}
        self._added: Counter[str] = Counter()

    def is_matrix(self, name: str) -> bool:
        tensor = self._constants.get(name)
        return tensor is not None and len(tensor.dims) == 2 and tensor.data_type == onnx.TensorProto.FLOAT

    def value(self, name: str) -> Array:
        return numpy_helper.to_array(self._constants[name])

    def before_reshaping(self, name: str) -> str:
        while (maker := self._makers.get(name)) and maker.op_type in ("Reshape", "Transpose"):
            name = maker.input[0]
        return name

    def layer(self, product: onnx.NodeProto, users: list[onnx.NodeProto]) -> _Layer:
        """Return the linear layer of a product, with its bias if all that follows the product is to add one."""
        weight = self.value(product.input[1])
        if len(users) == 1 and users[0].op_type == "Add":
            for name in users[0].input:
                if name in self._constants and self.value(name).shape == weight.shape[1:]:
                    return _Layer(weight, self.value(name), users[0].output[0])
        return _Layer(weight, np.zeros(weight.shape[1], np.float32), product.output[0])

    def _name(self, kind: str) -> str:
        self._added[kind] += 1
        return f"int8/{kind}_{self._added[kind]}"

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        name = self._name("constant")
        self._graph.initializer.append(
            numpy_helper.from_array(array.astype("f4") if array.dtype == "f8" else array, name)
        )
        return name

    def add(self, kind: str, *inputs: str, out: str | None = None, **attributes: Any) -> str:
        name = self._name(kind)
        self.nodes.append(helper.make_node(kind, inputs, [out or name], name, **attributes))
        return out or name

    def finish(self) -> None:
        """Keep only what the output needs."""
        needed = {output.name for output in self._graph.output}
        kept = []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input, _outer_names(node))
                kept.append(node)
        del self._graph.node[:]
        self._graph.node.extend(reversed(kept))
        for place in reversed(range(len(self._graph.initializer))):
            if self._graph.initializer[place].name not in needed:
                del self._graph.initializer[place]


def _outer_names(node: onnx.NodeProto) -> list[str]:
    """Return the names of the values that the branches of an If or the body of a Loop read."""
    inner = [part for attribute in node.attribute for part in attribute.g.node]
    return [name for part in inner for name in (*part.input, *_outer_names(part))]
