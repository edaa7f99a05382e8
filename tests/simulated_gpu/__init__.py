"""A GPU for machines that have none. Within `simulated_gpu()`, code takes its branches for CUDA, and fails as it would
there if it mixes devices, hands a GPU's tensor to NumPy, or draws from the other device's generator.

The arithmetic is the CPU's, so this shows nothing of speed, memory, CUDA's own kernels or several GPUs.
"""

from contextlib import ExitStack, contextmanager
from unittest import mock

from tests.simulated_gpu.driver import driver_patches
from tests.simulated_gpu.placement import Placement, locating_storages, work


@contextmanager
def simulated_gpu(capability=(8, 0)):
    """Yields a counter of the operations that have run on the GPU, by name. An A100 has the default capability."""
    work.clear()
    with ExitStack() as stack:
        for owner, name, replacement in driver_patches(capability):
            stack.enter_context(mock.patch.object(owner, name, replacement))
        stack.enter_context(locating_storages())
        stack.enter_context(Placement())
        yield work
