"""How a model runs: on which device, in which precision, and in which mode."""

import re
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch

from llp_lightning._utils.cores import usable_cores
from llp_lightning._utils.errors import InputError, option, reason_of, require
from llp_lightning._utils.messages import warn
from llp_lightning._utils.precisions import TorchPrecision

_AUTOCAST_TYPES = {"32-true": None, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


def best_device() -> torch.device:
    """Return a CUDA GPU if there is one that this torch can run, else the CPU. A GPU that it cannot run is named."""
    if fault := gpu_fault():
        warn(f"{fault} The CPU is used.")
    return torch.device("cuda" if not fault and torch.cuda.is_available() else "cpu")


def gpu_fault(number: int | None = 0) -> str | None:
    """Say why this machine's GPU cannot be used. Return None if it can, or if torch sees none."""
    # torch gives its reason as a warning, once in a process. It can count the GPUs even with a driver that is too old.
    with warnings.catch_warnings(record=True, action="always") as caught:
        is_available = torch.cuda.is_available()
        count = torch.cuda.device_count()
    if is_available:
        return _missing_kernels(number) if (number or 0) < count else None
    reasons = [
        str(warning.message).partition(". ")[0] for warning in caught if "CUDA initialization" in str(warning.message)
    ]
    if not (reasons or count):
        return None
    return (
        f"torch {torch.__version__} cannot start this machine's GPU: {(reasons or ['its driver may be too old'])[0]}. "
        "Update the NVIDIA driver, or install a build of torch for an older CUDA."
    )


def _missing_kernels(number: int | None) -> str | None:
    """Say so if torch cannot run this GPU. Machine code runs on later GPUs of its generation, and PTX on all."""
    if torch.version.hip:
        return None
    capability = torch.cuda.get_device_capability(number)
    for kind, major, minor in re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list())):
        if (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0]):
            return None
    return (
        f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(number)}. To use that, install "
        f"a build of torch for compute capability {capability[0]}.{capability[1]}."
    )


def check_gpu(device: torch.device) -> None:
    """Refuse a GPU that was asked for, if its driver or this build of torch cannot run it."""
    if device.type == "cuda" and (fault := gpu_fault(device.index)):
        raise InputError(fault)


def to_device(tensor: torch.Tensor, device: torch.device, dtype: torch.dtype | None = None) -> torch.Tensor:
    """Move a tensor, without waiting on CUDA. Elsewhere that is unsafe: an Apple GPU may read a freed temporary."""
    return tensor.to(device, dtype, non_blocking=device.type == "cuda")


def usable_device(name: str | torch.device) -> torch.device:
    try:
        check_gpu(torch.device(name))
        return torch.zeros(1, device=name).cpu().new_empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"Cannot use the device {str(name)!r}: {reason_of(error)}. Pass {option('device', 'cpu')}, or leave it out."
        ) from error


def best_precision(device: torch.device) -> TorchPrecision:
    """Return a device's fastest precision. Where the hardware has to emulate bf16, that is 4 to 5 times slower."""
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
    """Run in eval mode and without gradients, but maybe with ``dropout``. Afterwards each part is as it was."""
    # An Apple GPU has attention with dropout only while gradients are recorded.
    records = dropout and any(weight.is_mps for weight in model.parameters())
    modes = {part: part.training for part in model.modules()}
    for part in modes:
        part.training = dropout and not getattr(part, "track_running_stats", False)
    try:
        with torch.set_grad_enabled(records):
            yield
    finally:
        for part, was_training in modes.items():
            part.training = was_training


@contextmanager
def at_most_threads(count: int | None = None) -> Iterator[None]:
    """Limit torch's threads, by default to the usable cores. It counts the machine's, also in a smaller container."""
    before = torch.get_num_threads()
    torch.set_num_threads(min(before, count or usable_cores()))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def from_all_processes(value: Any, processes: int) -> list[Any]:
    """Return every process's value, in every process."""
    values = [value] * processes
    if processes > 1:
        torch.distributed.all_gather_object(values, value)
    return values
