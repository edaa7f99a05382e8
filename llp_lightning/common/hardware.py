"""How a model runs: on which device, in which precision, and in which mode."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

from llp_lightning.common.errors import InputError, option, reason_of, require
from llp_lightning.common.precisions import TorchPrecision

_AUTOCAST_TYPES = {"32-true": None, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


def best_device() -> torch.device:
    """A GPU if there is one, else the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def usable_device(name: str | torch.device) -> torch.device:
    try:
        return torch.zeros(1, device=name).cpu().new_empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"Cannot use the device {str(name)!r}: {reason_of(error)}. Pass {option('device', 'cpu')}, or leave it out."
        ) from error


def best_precision(device: torch.device) -> TorchPrecision:
    """Mixed precision only where the hardware has instructions for it: emulated bf16 is 4 to 5 times slower."""
    if device.type == "cuda":
        generation = torch.cuda.get_device_capability(device)[0]
        return "bf16-mixed" if generation >= 8 else "16-mixed" if generation == 7 else "32-true"
    if device.type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        if capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"):
            return "bf16-mixed"
    return "32-true"


def check_precision(precision: str) -> None:
    """Refuse precisions that convert the weights: the head and the losses need float32."""
    require(precision in _AUTOCAST_TYPES, f"Precision {precision} is not supported. Use {', '.join(_AUTOCAST_TYPES)}.")


def autocast(device: torch.device, precision: str) -> AbstractContextManager[object]:
    """Run in exactly this precision, whatever the surrounding context says."""
    check_precision(precision)
    dtype = _AUTOCAST_TYPES[precision]
    return torch.autocast(device.type, dtype=dtype, enabled=dtype is not None)


@contextmanager
def evaluating(model: torch.nn.Module, dropout: bool = False) -> Iterator[None]:
    """Eval mode without gradients, but maybe with ``dropout``. Afterwards each part is in the mode that it had."""
    modes = {part: part.training for part in model.modules()}
    for part in modes:
        part.training = dropout and not getattr(part, "track_running_stats", False)
    try:
        with torch.no_grad():
            yield
    finally:
        for part, was_training in modes.items():
            part.training = was_training
