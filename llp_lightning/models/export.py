"""A model as a folder that needs only onnxruntime and tokenizers. No torch here."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import compose, parser
from tokenizers import Tokenizer

from llp_lightning._utils.errors import InputError
from llp_lightning._utils.model_folders import DESCRIPTION
from llp_lightning._utils.staging import staged
from llp_lightning._utils.texts import single_texts
from llp_lightning.models import folder
from llp_lightning.models.description import ModelDescription
from llp_lightning.models.encoders.graph import (
    OPSET,
    RUNTIME_DOMAIN,
    GraphEmbedder,
    UntraceableError,
    open_session,
    probes,
)
from llp_lightning.models.export_tokenizer import standalone_tokenizer
from llp_lightning.supervision.tasks import SeveralClasses

_HEADER = f'<ir_version: 9, opset_import: ["": {OPSET}, "{RUNTIME_DOMAIN}": 1]>'
# Each row goes through the encoder alone and without its padding, just as it does in `label`.
# Its vector is the mean of its windows' vectors, weighted by their lengths, as in `encoders/windows.py`.
_ROW = """row (int64[tokens] row_ids, int64[tokens] row_types, bool[tokens] row_kept) => (float[width] vector) {{
    first_axis = Constant<value_ints = [0]>()
    none = Constant<value_int = 0>()
    step = Constant<value_int = 1>()
    opening = Constant<value_int = {opening}>()
    closing_count = Constant<value_int = {closing}>()
    room = Constant<value_int = {room}>()
    kept_ids = Compress<axis = 0>(row_ids, row_kept)
    kept_types = Compress<axis = 0>(row_types, row_kept)
    length = Size(kept_ids)
    end = Sub(length, closing_count)
    opened = Min(opening, end)
    before = Range(none, opened, step)
    after = Range(end, length, step)
    past_first = Add(opened, step)
    last = Max(end, past_first)
    starts = Range(opened, last, room)
    window_vectors, lengths = Scan<num_scan_inputs = 1, body = window (int64 start)
    => (float[width] one_vector, int64 size) {{
        full = Add(start, room)
        stop = Min(full, end)
        between = Range(start, stop, step)
        places = Concat<axis = 0>(before, between, after)
        size = Size(places)
        in_a_row = Unsqueeze(places, first_axis)
        own_ids = Gather(kept_ids, in_a_row)
        own_types = Gather(kept_types, in_a_row)
        one_vector = Squeeze(own_vectors, first_axis)
    }}>(starts)
    weights = Cast<to = 1>(lengths)
    total = ReduceSum(weights)
    shares = Div(weights, total)
    vector = MatMul(shares, window_vectors)
}}"""
_WHOLE_ROWS = """
    ids = Identity(input_ids)
    types = {types}
    kept = Cast<to = 9>(attention_mask)
"""
# A pair's row becomes two, by its token types. Each is cut as a single text is: to its first tokens and its last ones.
_SPLIT_ROWS = """
    one = Constant<value_ints = [1]>()
    twice = Constant<value_ints = [1, 2]>()
    sides = Constant<value = int64[2, 1] {{0, 1}}>()
    any_count = Constant<value_ints = [-1]>()
    last_axis = Constant<value_int = 1>()
    most = Constant<value_int = {most}>()
    closing = Constant<value_int = {closing}>()
    width = Shape<start = 1>(input_ids)
    shape = Concat<axis = 0>(any_count, width)
    both_ids = Tile(input_ids, twice)
    ids = Reshape(both_ids, shape)
    types = Sub(ids, ids)
    types_apart = Unsqueeze(token_type_ids, one)
    mask_apart = Unsqueeze(attention_mask, one)
    is_own = Equal(types_apart, sides)
    own = Cast<to = 7>(is_own)
    own_present = Mul(own, mask_apart)
    present = Reshape(own_present, shape)
    from_start = CumSum(present, last_axis)
    from_end = CumSum<reverse = 1>(present, last_axis)
    is_early = LessOrEqual(from_start, most)
    is_closing = LessOrEqual(from_end, closing)
    fits = Or(is_early, is_closing)
    is_present = Cast<to = 9>(present)
    kept = And(fits, is_present)
"""


class Graphs(NamedTuple):
    """What an export is put together from: the encoder's graph, and the head's as bytes."""

    description: ModelDescription
    embedder: GraphEmbedder
    head: bytes

    @classmethod
    def stored_in(cls, source: folder.ModelFolder) -> "Graphs":
        embedder = GraphEmbedder(source.read_checked(folder.ENCODER_GRAPH))
        return cls(source.description, embedder, source.read_checked(folder.HEAD_GRAPH))


def export_model(get_graphs: Callable[[], Graphs], target: Path, overwrite: bool = False) -> None:
    """Write the export, once it is seen to predict as the model does."""
    try:
        graphs = get_graphs()
        description = graphs.description
        tokenizer = standalone_tokenizer(graphs.embedder.tokenizer, description.pairs, description.pairs_apart)
        graph = _whole_graph(graphs)
        _check(graphs, graph, tokenizer)
    except UntraceableError as error:
        raise InputError(
            f"This model cannot be exported: {error}. Serve its folder with llp_lightning.TextClassifier.load."
        ) from error
    with staged(target, may_replace=lambda found: overwrite and folder.is_export(found)) as draft:
        draft.mkdir()
        graph_file, tokenizer_file, classes_file = (draft / name for name in folder.EXPORTED)
        graph_file.write_bytes(graph.SerializeToString())
        tokenizer.save(str(tokenizer_file))
        classes_file.write_text(json.dumps(description.classes) + "\n", encoding="utf-8")
        for name, value in description.task.stored().items():
            # A server needs these to read the probabilities.
            if value and (file := f"{name}.json") in folder.TASK_FILES:
                (draft / file).write_text(json.dumps(value) + "\n", encoding="utf-8")
        folder.carry_over(target, draft, replaced=[*folder.EXPORTED, *folder.TASK_FILES])


def _whole_graph(graphs: Graphs) -> onnx.ModelProto:
    description, embedder = graphs.description, graphs.embedder
    encoder = onnx.load_from_string(embedder.graph).graph
    has_types = "token_type_ids" in (port.name for port in encoder.input)
    needs_types = description.pairs_apart or (description.pairs is not False and has_types)
    names = ["input_ids", "attention_mask"]
    if needs_types:
        names.append("token_type_ids")
    opening, closing = embedder.tokenizer.frame
    row = _ROW.format(opening=opening, closing=closing, room=embedder.tokenizer.max_length - opening - closing)
    if description.pairs_apart:
        rows = _SPLIT_ROWS.format(most=embedder.tokenizer.most_tokens - closing, closing=closing)
    else:
        rows = _WHOLE_ROWS.format(types="Identity(token_type_ids)" if needs_types else "Sub(ids, ids)")
    to_probabilities = "Sigmoid" if isinstance(description.task, SeveralClasses) else "Softmax<axis = -1>"
    whole = parser.parse_model(f"""{_HEADER}
    classifier ({", ".join(f"int64[texts, tokens] {name}" for name in names)})
    => (float[texts, {len(description.classes)}] probabilities) {{
        {rows}
        vectors = Scan<num_scan_inputs = 3, body = {row}>(ids, types, kept)
        probabilities = {to_probabilities}(logits)
    }}""")
    links = {"input_ids": "own_ids", "token_type_ids": "own_types", "vectors": "own_vectors"}
    _insert(_scanned(_scanned(whole.graph)), encoder, "encoder/", links)
    _insert(whole.graph, onnx.load_from_string(graphs.head).graph, "head/", {"vectors": "vectors", "logits": "logits"})
    onnx.helper.set_model_props(whole, {DESCRIPTION: json.dumps(description.stored())})
    return whole


def _scanned(graph: onnx.GraphProto) -> onnx.GraphProto:
    """Return the body of a graph's one ``Scan``."""
    return next(attribute.g for node in graph.node for attribute in node.attribute if attribute.name == "body")


def _insert(outer: onnx.GraphProto, part: onnx.GraphProto, prefix: str, links: dict[str, str]) -> None:
    """Put ``part`` before the last node. ``links`` give the outer name of its inputs and its first output."""
    inputs, outputs = ([value.name for value in values] for values in (part.input, part.output))
    part = compose.add_prefix_graph(part, prefix)
    last = outer.node.pop()
    outer.node.extend(onnx.helper.make_node("Identity", [links[name]], [prefix + name]) for name in inputs)
    outer.node.extend(part.node)
    outer.node.extend(onnx.helper.make_node("Identity", [prefix + name], [links[name]]) for name in outputs[:1])
    outer.node.append(last)
    outer.initializer.extend(part.initializer)


def _check(graphs: Graphs, graph: onnx.ModelProto, tokenizer: Tokenizer) -> None:
    texts = probes(graphs.description.pairs)[:4]
    encoded = tokenizer.encode_batch(texts)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    inputs = {port.name: np.array([getattr(e, fields[port.name]) for e in encoded]) for port in graph.graph.input}
    found = onnxruntime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"]).run(
        None, inputs
    )
    vectors = graphs.embedder.encode(single_texts(texts) if graphs.description.pairs_apart else texts)
    (logits,) = open_session(graphs.head).run(None, {"vectors": vectors})
    if not np.allclose(found[0], graphs.description.task.probabilities(logits.astype(np.float64)), atol=0.05):
        raise UntraceableError("its graph predicts otherwise than it does")
