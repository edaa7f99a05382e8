"""What has to be replaced for torch and Lightning to find a GPU. Each patch is an owner, a name and a value."""

import threading
from contextlib import nullcontext
from types import SimpleNamespace

import torch
import torch.utils.checkpoint

from tests.simulated_gpu.placement import GPU, Placement, is_on_gpu, names_gpu, put_on_gpu

_MEMORY = 40 * 2**30
_HostGenerator = torch.Generator


def driver_patches(capability):
    return [*_hardware(capability), *_random_numbers(), *_backward_pass_and_threads()]


def _constant(value):
    return lambda *arguments, **options: value


def _hardware(capability):
    card = SimpleNamespace(name="simulated GPU", major=capability[0], minor=capability[1], total_memory=_MEMORY)
    facts = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_properties": card,
        "get_device_name": card.name,
        "get_device_capability": capability,
        "get_arch_list": ["sm_{}{}".format(*capability)],
        "is_bf16_supported": capability >= (8, 0),
        "is_current_stream_capturing": False,
        "mem_get_info": (_MEMORY, _MEMORY),
        "memory_allocated": 0,
        "max_memory_allocated": 0,
        "device": nullcontext(),
    }
    chores = ("set_device", "synchronize", "empty_cache", "reset_peak_memory_stats")
    yield from ((torch.cuda, name, _constant(value)) for name, value in (facts | dict.fromkeys(chores)).items())
    of_any_accelerator = {
        "is_available": True,
        "current_accelerator": torch.device("cuda"),
        "device_count": 1,
        "current_device_index": 0,
        "current_stream": SimpleNamespace(is_capturing=_constant(False)),
        **dict.fromkeys(["set_device_index", "synchronize", "empty_cache"]),
    }
    yield from ((torch.accelerator, name, _constant(value)) for name, value in of_any_accelerator.items())
    yield torch.Tensor, "pin_memory", lambda tensor, *arguments: tensor


class _GpuGenerator(_HostGenerator):
    device = GPU


class _EitherGenerator(type):
    """Makes a class stand for torch.Generator, in calls and in isinstance."""

    def __call__(cls, device="cpu"):
        return _GpuGenerator() if names_gpu(device) else _HostGenerator(device)

    def __instancecheck__(cls, value):
        return isinstance(value, _HostGenerator)


def _random_numbers():
    """Both devices draw from the CPU's stream."""
    yield torch, "Generator", _EitherGenerator("Generator", (), {})
    yield torch.cuda, "get_rng_state", lambda device=None: torch.get_rng_state()
    yield torch.cuda, "set_rng_state", lambda state, device=None: torch.set_rng_state(state)
    yield torch.cuda, "get_rng_state_all", lambda: [torch.get_rng_state()]
    yield torch.cuda, "set_rng_state_all", lambda states: torch.set_rng_state(states[0])


def _backward_pass_and_threads():
    """A mode is left behind on the way into autograd's engine or a new thread, so it is entered again there."""

    def placed(function):
        def run(*arguments, **options):
            with Placement():
                return function(*arguments, **options)

        return run

    call_backward = torch.autograd.function.BackwardCFunction.apply
    call_forward = torch.autograd.Function.apply.__func__

    def forward(cls, *arguments, **options):
        output = call_forward(cls, *arguments, **options)
        first = output[0] if isinstance(output, tuple) else output
        if first.grad_fn is not None:
            first.grad_fn.ran_on_gpu = is_on_gpu(first)
        return output

    def backward(context, *gradients):
        if getattr(context, "ran_on_gpu", False):
            gradients = put_on_gpu([gradient if gradient is None else gradient.clone() for gradient in gradients])
        return call_backward(context, *gradients)

    yield torch.autograd, "_engine_run_backward", placed(torch.autograd._engine_run_backward)
    yield threading.Thread, "run", placed(threading.Thread.run)
    yield torch.autograd.Function, "apply", classmethod(forward)
    yield torch.autograd.function.BackwardCFunction, "apply", backward
    # Checkpointing notes each saved tensor's device from inside an operation, where the real one shows.
    checks = torch.utils.checkpoint._allowed_determinism_checks_to_fns
    yield torch.utils.checkpoint, "_allowed_determinism_checks_to_fns", checks | {"default": _constant(None)}
