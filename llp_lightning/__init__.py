"""Train a text classifier without labelling a text.

Notes and warnings go to standard error, and to any handler of the logger `llp_lightning`, whose level turns them off.
At the level `DEBUG`, a handler also gets how a model is made.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from llp_lightning._utils.errors import InputError

if TYPE_CHECKING:
    from llp_lightning.api import fit
    from llp_lightning.evidence.preview import check
    from llp_lightning.inference.classifier import TextClassifier
    from llp_lightning.models.heads.bag_classifier import BagClassifier

# ONNX Runtime sends telemetry unless this is set when it is imported, and other libraries import it too.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__version__ = "0.3.0"
__all__ = ["BagClassifier", "InputError", "TextClassifier", "check", "fit"]

# Imported on first use: torch and Lightning take seconds, and `lightning check` needs neither.
_LAZY = {
    "fit": "api",
    "check": "evidence.preview",
    "BagClassifier": "models.heads.bag_classifier",
    "TextClassifier": "inference.classifier",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
