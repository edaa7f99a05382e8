"""Write a ``TextModel`` to a folder, and read it back."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from llp_lightning import __version__
from llp_lightning.common.class_paths import build, describe
from llp_lightning.common.errors import InputError, reason_of, require
from llp_lightning.common.hardware import evaluating
from llp_lightning.common.messages import warn
from llp_lightning.common.model_folders import DESCRIPTION, ENCODER, is_model_folder
from llp_lightning.common.precisions import EXACT, INT8
from llp_lightning.common.staging import staged
from llp_lightning.encoders.compiling import UntraceableError, int8_graph, probes
from llp_lightning.encoders.encoder import TextEncoder
from llp_lightning.encoders.graph import GraphEmbedder
from llp_lightning.heads.head import Head
from llp_lightning.model import folder
from llp_lightning.model.card import model_card
from llp_lightning.model.head_graph import trace_head
from llp_lightning.model.text_model import TextModel
from llp_lightning.supervision.task import Task


def save_model(
    model: TextModel, target: Path, record: Mapping[str, Any], attachments: Mapping[str, str], overwrite: bool = False
) -> None:
    """``model`` is from ``for_inference``. Other files in a model folder at ``target`` stay."""
    encoder, is_own = model.encoder, type(model) is not TextModel
    graph = int8_graph(encoder) if model.vector_precision == INT8 else None
    task = None if model.label_task.is_plain else asdict(model.label_task)
    is_format_1 = not (is_own or encoder.layout.extras or graph or model.pairs_apart or task)
    fields = {
        # Format 1 wherever it suffices, so that earlier releases open the folder too.
        "format_version": 1 if is_format_1 else folder.FORMAT_VERSION,
        "written_by": __version__,
        "classes": model.classes,
        "task": task,
        "pairs": model.takes_pairs,
        "pairs_apart": model.pairs_apart,
        # Half precisions are left to the hardware that opens the folder: elsewhere they may be very slow.
        "precision": INT8 if graph else EXACT if model.vector_precision == EXACT else None,
        "encoder": {"name": encoder.name, **encoder.settings},
        "standardize": bool(getattr(model.head, "standardize", False)),
        "module": _described(model) if is_own else None,
        "record": record,
        "attachments": sorted(attachments),
    }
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
        for name, text in {folder.CARD: model_card(fields), **attachments}.items():
            (draft / name).write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
        folder.write_description(draft, fields)
        for file in draft.rglob("*.safetensors"):
            # safetensors writes files that only their owner can read.
            shutil.copymode(draft / DESCRIPTION, file)
        if is_own or model.is_subclassed:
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


def load_model(source: Path, description: Mapping[str, Any]) -> TextModel:
    """On the CPU. ``description`` is the folder's."""
    own = description.get("module")
    folder.check_whole(source, description)
    try:
        settings = {name: description["encoder"][name] for name in ("pooling", "max_length", "prefix")}
        encoder = TextEncoder(str((source / ENCODER).resolve()), safetensors_only=True, **settings)
        encoder.name, weights = description["encoder"]["name"], load_file(source / folder.HEAD)
        with torch.random.fork_rng(devices=[]):
            model: TextModel = build(own, TextModel) if own else TextModel()
            model.pairs_apart = bool(description.get("pairs_apart"))
            model.assemble(description["classes"], encoder)
        if own:
            model.load_state_dict(weights | encoder.state_dict(prefix="encoder."))
        else:
            model.head.load_state_dict(weights)
    except (KeyError, TypeError, RuntimeError) as error:
        advice = f"Has {own['class_path']} changed? {reason_of(error)}." if own else "Copy the folder again."
        raise InputError(f"{source / DESCRIPTION} does not fit its weights. {advice}") from error
    if isinstance(model.head, Head):
        model.head.standardize = description["standardize"]
    model.takes_pairs, model.vector_precision = description["pairs"], description.get("precision")
    model.label_task = Task.read(description.get("task"))
    if folder.ENCODER_GRAPH in description["checksums"]:
        encoder.graph = GraphEmbedder((source / folder.ENCODER_GRAPH).read_bytes())
    return model


def _cannot_save(model: TextModel, reason: str) -> str:
    if not (parts := " and ".join(model.own_parts)):
        return f"The module has changed its encoder, and a folder builds that from its config. {reason}"
    return f"{type(model).__name__} has its own {parts}, so its folder has to build it again from its class. {reason}"


def _described(model: TextModel) -> dict[str, Any]:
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
    """Anything but parameters and buffers is lost on the way, and only the predictions can show that."""
    texts = [
        *probes(model.takes_pairs)[:3],
        *((name, name) if model.takes_pairs else name for name in model.classes[:5]),
    ]
    advice = "Make every layer in __init__ or build_head, and keep what it learns or draws in parameters or buffers."
    try:
        again = load_model(draft, folder.read_description(draft))
    except InputError as error:
        raise InputError(_cannot_save(model, f"That fails: {reason_of(error)}. {advice}")) from error
    logits = []
    for one in (model, again.to(model.encoder.device)):
        with evaluating(one), one.embedding_with(one.encoder):
            logits.append(one(texts))
    require(
        torch.allclose(logits[0], logits[1], rtol=1e-3, atol=1e-4),
        _cannot_save(model, f"That predicts otherwise. {advice}"),
    )
