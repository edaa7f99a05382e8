"""From texts to vectors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from llp_lightning.encoders.embedder import Embedder
    from llp_lightning.encoders.encoder import TextEncoder
    from llp_lightning.encoders.pooling import Pooling
    from llp_lightning.encoders.store import VectorStore

# Imported on first use, so that a graph can run without torch.
_LAZY = {"Embedder": "embedder", "TextEncoder": "encoder", "Pooling": "pooling", "VectorStore": "store"}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
