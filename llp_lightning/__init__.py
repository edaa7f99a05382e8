"""Train a text classifier without labelling a text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from llp_lightning.errors import InputError

if TYPE_CHECKING:
    from llp_lightning.api import fit
    from llp_lightning.classifier import TextClassifier

__version__ = "0.1.0"
__all__ = ["InputError", "TextClassifier", "fit"]

# Imported on first use: torch and Lightning take seconds, and `lightning check` needs neither.
_LAZY = {"fit": "llp_lightning.api", "TextClassifier": "llp_lightning.classifier"}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
