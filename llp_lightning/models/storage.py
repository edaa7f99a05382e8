"""Write a ``TextModel`` to a folder, and read it back."""

import json
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from llp_lightning._utils.class_paths import build, describe
from llp_lightning._utils.errors import InputError, reason_of, require
from llp_lightning._utils.hardware import evaluating
from llp_lightning._utils.messages import warn
from llp_lightning._utils.model_folders import DESCRIPTION, ENCODER, is_model_folder
from llp_lightning._utils.precisions import EXACT, INT8
from llp_lightning._utils.staging import staged
from llp_lightning.models import folder
from llp_lightning.models.description import ModelDescription
from llp_lightning.models.encoders.compiling import compile_graph, int8_graph
from llp_lightning.models.encoders.encoder import OLDER_READING, TextEncoder
from llp_lightning.models.encoders.graph import GraphEmbedder, UntraceableError, probes
from llp_lightning.models.export import Graphs
from llp_lightning.models.folder import ModelFolder
from llp_lightning.models.head_graph import trace_head
from llp_lightning.models.subclassing import custom_parts, is_subclassed
from llp_lightning.models.text_model import TextModel


def stored_description(model: TextModel, graph: GraphEmbedder | None) -> ModelDescription:
    """Describe a model for a folder or an export, which is in int8 only if it holds such a ``graph``."""
    description = model.model_description
    precision = None if description.precision == INT8 and not graph else description.precision
    return replace(description, precision=precision, encoder={"name": model.encoder.name, **description.encoder})


def graphs_of(model: TextModel) -> Graphs:
    """Trace a model for an export: in int8 if it runs in that, and else in float32."""
    int8 = int8_graph(model.encoder) if model.vector_precision == INT8 else None
    embedder = int8 or compile_graph(model.encoder, EXACT)
    if model.vector_precision == INT8 and not int8:
        warn("The encoder has no int8 graph, so the export is in float32.")
    description = replace(stored_description(model, int8), precision=INT8 if int8 else EXACT)
    return Graphs(description, embedder, trace_head(model).SerializeToString())


def save_model(
    model: TextModel,
    target: Path,
    record: Mapping[str, Any],
    attachments: Mapping[str, str],
    card: Callable[..., str],
    overwrite: bool = False,
) -> None:
    """Write a model from ``for_inference`` as a folder. Other files in a model folder at ``target`` stay.

    ``card`` writes the model card, from the model's description, its class if that is a user's, and its record.
    """
    encoder = model.encoder
    is_own = type(model) is not TextModel
    graph = int8_graph(encoder) if model.vector_precision == INT8 else None
    description = stored_description(model, graph)
    module = _describe_class(model) if is_own else None
    fields = description.stored() | {"module": module, "record": record, "attachments": sorted(attachments)}
    state = (model if is_own else model.head).state_dict()
    weights = {n: value.cpu().contiguous().clone() for n, value in state.items() if not n.startswith("encoder.")}
    with staged(target, may_replace=lambda found: overwrite and is_model_folder(found)) as draft:
        draft.mkdir()
        try:
            encoder.save(draft / ENCODER)
            save_file(weights, draft / folder.HEAD)
        except SafetensorError as error:
            raise OSError(f"Cannot write {target}: {error}") from error
        if graph:
            _write_graphs(model, graph, draft)
        for name, text in {folder.CARD: card(description, module, record), **attachments}.items():
            (draft / name).write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
        folder.write_description(draft, fields)
        for file in draft.rglob("*.safetensors"):
            # safetensors writes files that only their owner can read.
            shutil.copymode(draft / DESCRIPTION, file)
        if is_own or is_subclassed(model):
            _check_comes_back(model, draft)
        if overwrite:
            folder.copy_other_files(target, draft)


def _write_graphs(model: TextModel, graph: GraphEmbedder, draft: Path) -> None:
    (draft / folder.ENCODER_GRAPH).write_bytes(graph.graph)
    # A user's forward pass may read the texts in ways that no check of a trace would show.
    if type(model) is TextModel:
        # Without this graph, `label` only starts more slowly.
        with suppress(UntraceableError):
            (draft / folder.HEAD_GRAPH).write_bytes(trace_head(model).SerializeToString())


def load_model(source: ModelFolder) -> TextModel:
    """Read the model in a folder, on the CPU."""
    description, module = source.description, source.module
    for name in source.checksums:
        source.check_whole(name)
    try:
        settings = {name: description.encoder[name] for name in ("pooling", "max_length", "prefix")}
        settings |= {name: description.encoder.get(name, older) for name, older in OLDER_READING.items()}
        encoder = TextEncoder(str((source.path / ENCODER).resolve()), safetensors_only=True, **settings)
        encoder.name = description.encoder["name"]
        weights = load_file(source.path / folder.HEAD)
        with torch.random.fork_rng(devices=[]):
            model: TextModel = build(module, TextModel) if module else TextModel()
            model.adopt_description(description, encoder)
        if module:
            model.load_state_dict(weights | encoder.state_dict(prefix="encoder."))
        else:
            model.head.load_state_dict(weights)
    except (KeyError, TypeError, RuntimeError) as error:
        advice = f"Has {module['class_path']} changed? {reason_of(error)}." if module else "Copy the folder again."
        raise InputError(f"{source.path / DESCRIPTION} does not fit its weights. {advice}") from error
    if folder.ENCODER_GRAPH in source.checksums:
        encoder.graph = GraphEmbedder((source.path / folder.ENCODER_GRAPH).read_bytes())
    return model


def _cannot_save(model: TextModel, reason: str) -> str:
    if not (parts := " and ".join(custom_parts(model))):
        return f"The module has changed its encoder, and a folder builds that from its config. {reason}"
    return f"{type(model).__name__} has its own {parts}, so its folder has to build it again from its class. {reason}"


def _describe_class(model: TextModel) -> dict[str, Any]:
    description = describe(model)
    require(isinstance(description, dict), _cannot_save(model, "Subclass LLPModule."))
    require(
        "<locals>" not in str(description),
        _cannot_save(model, "Define that, and its loss, at the top of a module, not inside a function."),
    )
    if description["class_path"].startswith("__main__."):
        warn(_cannot_save(model, "It is defined in this script or notebook, so no other program can open the folder."))
    try:
        return json.loads(json.dumps(description))
    except TypeError as error:
        raise InputError(_cannot_save(model, f"Give it only arguments that JSON can hold: {error}.")) from error


def _check_comes_back(model: TextModel, draft: Path) -> None:
    """Load a folder again and compare its predictions, as all but parameters and buffers is lost on the way."""
    texts = [
        *probes(model.takes_pairs)[:3],
        *((name, name) if model.takes_pairs else name for name in model.classes[:5]),
    ]
    advice = "Make every layer in __init__ or build_head, and keep what it learns or draws in parameters or buffers."
    try:
        again = load_model(ModelFolder.open(draft))
    except InputError as error:
        raise InputError(_cannot_save(model, f"That fails: {reason_of(error)}. {advice}")) from error
    logits = []
    for candidate in (model, again.to(model.encoder.device)):
        with evaluating(candidate), candidate.embedding_with(candidate.encoder.__call__):
            logits.append(candidate(texts))
    require(
        torch.allclose(logits[0], logits[1], rtol=1e-3, atol=1e-4),
        _cannot_save(model, f"That predicts otherwise. {advice}"),
    )
