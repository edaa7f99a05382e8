"""Which tensors count as being on the GPU, and CUDA's rules for using them beside others."""

import weakref
from collections import Counter
from contextlib import contextmanager
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _device as default_device
from torch.utils._pytree import tree_leaves

HOST = torch.device("cpu")
GPU = torch.device("cuda:0")

#: How often each operation has run on the GPU.
work = Counter()
# By storage, so that a view, a Parameter and a swapped `.data` are all where their numbers are.
_video_memory = weakref.WeakSet()


def _tensors(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _storage(tensor):
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage() if torch._C._has_storage(tensor) else None


def is_on_gpu(tensor):
    return _storage(tensor) in _video_memory


def put_on_gpu(value):
    _video_memory.update(storage for storage in map(_storage, _tensors(value)) if storage is not None)
    return value


def names_gpu(device):
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda" and device.index not in (None, 0):
        raise RuntimeError(f"CUDA error: invalid device ordinal. There is one GPU, and no {device}.")
    return device.type == "cuda"


@contextmanager
def locating_storages():
    """torch.save records which tensors were on the GPU, and torch.load puts those back there."""

    def locate(storage):
        return str(GPU) if storage in _video_memory else None

    def restore(storage, location):
        if not location.startswith("cuda"):
            return None
        _video_memory.add(storage)
        return storage

    registry = [(0, locate, restore), *torch.serialization._package_registry]
    with mock.patch.object(torch.serialization, "_package_registry", registry):
        yield


class Placement(TorchFunctionMode):
    """Hands each call of torch to the rule for its name. A rule runs it on the CPU, and notes where the result is."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        rule = _RULES.get(getattr(function, "__name__", None), _compute)
        return rule(function, args, dict(kwargs or {}))


def _compute(function, args, kwargs, operands=None):
    """Most operations need all their operands on one device, but for plain numbers, and leave the result there."""
    name = getattr(function, "__name__", "")
    operands = _tensors(args, kwargs) if operands is None else operands
    on_gpu = any(map(is_on_gpu, operands))
    if on_gpu:
        is_in_place = name.endswith("_") and not name.endswith("__")
        takes_numbers = not name.endswith(("stack", "cat")) and not (is_in_place and not is_on_gpu(operands[0]))
        _refuse_host_tensors(name, [tensor for tensor in operands if tensor.ndim or not takes_numbers])
    if kwargs.get("device") is None and function in default_device._device_constructors():
        kwargs["device"] = default_device.CURRENT_DEVICE
    if kwargs.get("device") is not None and (on_gpu := names_gpu(kwargs["device"])):
        kwargs["device"] = HOST
    if kwargs.get("generator") is not None and names_gpu(kwargs["generator"].device) != on_gpu:
        raise RuntimeError(f"{name} got a generator of another device than its tensor's.")
    if not on_gpu:
        return function(*args, **kwargs)
    with _casting_as_cuda():
        result = function(*args, **kwargs)
    work[name] += bool(_tensors(result))
    return put_on_gpu(result)


def _refuse_host_tensors(name, tensors):
    if not all(map(is_on_gpu, tensors)):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {name} got some on the CPU.")


@contextmanager
def _casting_as_cuda():
    """Lend CUDA's autocast settings to the CPU, which does the arithmetic."""

    def apply(is_enabled, dtype):
        torch.set_autocast_enabled("cpu", is_enabled)
        torch.set_autocast_dtype("cpu", dtype)

    of_host, of_gpu = ((torch.is_autocast_enabled(kind), torch.get_autocast_dtype(kind)) for kind in ("cpu", "cuda"))
    apply(*of_gpu)
    try:
        yield
    finally:
        apply(*of_host)


def _across_devices(function, args, kwargs):
    return function(*args, **kwargs)


def _like_first(function, args, kwargs):
    """The other tensors give only a shape or plain numbers."""
    return _compute(function, args, kwargs, args[:1])


def _attribute(function, args, kwargs):
    if not is_on_gpu(args[0]):
        return function(*args)
    whereabouts = {"device": GPU, "is_cuda": True, "is_cpu": False}
    name = getattr(function.__self__, "__name__", None)
    return whereabouts[name] if name in whereabouts else put_on_gpu(function(*args))


def _move(function, args, kwargs):
    tensor, *targets = args
    name = function.__name__
    if name in ("cpu", "cuda"):
        targets, kwargs = [name, *targets, *([kwargs["device"]] if "device" in kwargs else [])], {}
    device, dtype = kwargs.pop("device", None), kwargs.pop("dtype", None)
    for target in targets:
        if isinstance(target, Tensor):
            device, dtype = GPU if is_on_gpu(target) else target.device, target.dtype
        elif isinstance(target, torch.dtype):
            dtype = target
        elif not isinstance(target, bool | None):
            device = target
    to_gpu = is_on_gpu(tensor) if device is None else names_gpu(device)
    kwargs["copy"] = kwargs.get("copy", False) or to_gpu != is_on_gpu(tensor)
    moved = tensor.to(device=HOST if to_gpu else device, dtype=dtype, **kwargs)
    return put_on_gpu(moved) if to_gpu else moved


def _convert(function, args, kwargs):
    """`as_tensor` and its like read anything, from either device, and may share its memory."""
    device = kwargs.pop("device", None) or default_device.CURRENT_DEVICE
    result = function(*args, **kwargs, device=HOST)
    if args and isinstance(args[0], Tensor) and is_on_gpu(args[0]):
        put_on_gpu(result)
    return _move(Tensor.to, (result, device), {})


def _to_numpy(function, args, kwargs):
    if is_on_gpu(args[0]) and not kwargs.get("force"):
        raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
    return function(*args, **kwargs)


def _index(function, args, kwargs):
    """A GPU's tensor takes indices from the CPU, but not the other way round. A slice takes values from anywhere."""
    tensor, key, *values = args
    indices = [index for index in _tensors(key) if index.ndim]
    if not is_on_gpu(tensor) and any(map(is_on_gpu, indices)):
        raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")
    scatters = indices or isinstance(key, list)
    if scatters and any(value.ndim and is_on_gpu(value) != is_on_gpu(tensor) for value in _tensors(values)):
        raise RuntimeError("Expected all tensors to be on the same device, but the assigned values are not.")
    return _like_first(function, args, kwargs)


def _gradients(function, args, kwargs):
    gradients = function(*args, **kwargs)
    put_on_gpu([gradient for gradient, source in zip(gradients, args[1], strict=True) if is_on_gpu(source)])
    return gradients


def _unsafe_in_autocast(function, args, kwargs):
    if is_on_gpu(args[0]) and torch.is_autocast_enabled("cuda"):
        raise RuntimeError("torch.nn.functional.binary_cross_entropy and torch.nn.BCELoss are unsafe to autocast.")
    return _compute(function, args, kwargs)


_RULES = {
    **dict.fromkeys(["to", "cpu", "cuda", "type_as"], _move),
    **dict.fromkeys(["tensor", "as_tensor", "asarray"], _convert),
    **dict.fromkeys(["numpy", "__array__"], _to_numpy),
    **dict.fromkeys(["__getitem__", "__setitem__"], _index),
    **dict.fromkeys(["expand_as", "view_as", "reshape_as", "new_tensor", "__deepcopy__"], _like_first),
    **dict.fromkeys(["copy_", "backward", "__set__", "device", "_parse_to"], _across_devices),
    "_has_compatible_shallow_copy_type": _across_devices,
    "__get__": _attribute,
    "grad": _gradients,
    "binary_cross_entropy": _unsafe_in_autocast,
}
