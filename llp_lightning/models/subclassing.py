"""What a user's subclass has changed of a model, and so what a copy for inference has to keep."""

import copy
from typing import Any, cast

import torch
from torch import Tensor

from llp_lightning._utils.class_paths import is_ours
from llp_lightning._utils.hardware import evaluating
from llp_lightning.models.encoders.adapting import without_adapters
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.store import VectorStore
from llp_lightning.models.heads.head import Head, is_linear
from llp_lightning.models.text_model import TextModel


def is_subclassed(model: TextModel) -> bool:
    """Tell whether a user's class made the model, which may have changed any part of it."""
    return model.stems_from_subclass or not is_ours(type(model).__module__)


def overridden(model: TextModel, *methods: str) -> list[str]:
    """List those of the methods that are not the package's own."""
    functions = {name: getattr(getattr(model, name), "__func__", None) for name in methods}
    return [name for name, function in functions.items() if not (function and is_ours(function.__module__))]


def custom_parts(model: TextModel) -> list[str]:
    """List what a subclass has changed of the forward pass. With any, weights alone do not give its predictions."""
    parts = overridden(model, "embed", "forward")
    if not (is_linear(model.head) and model.head.linear.weight.shape == (len(model.classes), model.dimension)):
        parts.append("head")
    if type(model.encoder) is not TextEncoder:
        parts.append("encoder")
    if not parts and _is_hooked(model):
        parts.append("forward")
    return parts


def for_inference(model: TextModel, shares_encoder: bool = False) -> TextModel:
    """Return a copy that predicts the same, with any adapters merged. Without custom parts it is a ``TextModel``."""
    encoder = without_adapters(model.encoder)
    if encoder is model.encoder and not shares_encoder:
        encoder = copy.deepcopy(encoder)
    if custom_parts(model):
        replacements: dict[int, Any] = {id(model.encoder): encoder}
        for value in (value for part in model.modules() for value in vars(part).values()):
            # Neither the cache nor an activation that a subclass has kept can be copied.
            if isinstance(value, VectorStore) or (isinstance(value, Tensor) and not value.is_leaf):
                replacements[id(value)] = value.detach() if isinstance(value, Tensor) else None
        whole = copy.deepcopy(model, replacements)
        whole.trainer_precision = None
        return whole
    plain = TextModel()
    with torch.random.fork_rng(devices=[]):
        plain.adopt_description(model.model_description, encoder)
    plain.head = _plain_head(model).to(model.encoder.device)
    plain.stems_from_subclass = is_subclassed(model)
    return plain


def _is_hooked(model: TextModel) -> bool:
    """Tell whether a hook changes the logits. Hooks change no class, so only a trial shows them."""
    texts: list[Any] = [("a", "b") if model.takes_pairs or model.pairs_apart else "a"] * 8
    shape = (len(model.encoder_inputs(texts)), model.encoder.dimension)
    vectors = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    with evaluating(model), model.embedding_with(lambda _: vectors):
        plain = _plain_head(model)(TextModel.embed(model, texts).cpu())
        return not torch.allclose(model(texts).cpu(), plain, rtol=1e-2, atol=1e-3)


def _plain_head(model: TextModel) -> Head:
    head = cast(Head, model.head)
    return Head.of(head.folded_state(), head.standardize)
