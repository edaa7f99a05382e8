"""What a result was measured with, so that it can be told from one of other code or another machine."""

import subprocess

import torch

from llp_lightning._utils.cores import usable_cores
from llp_lightning._utils.errors import counted

_INSTRUCTION_SETS = {"avx512_vnni": "VNNI", "avx512_bf16": "bf16", "amx_bf16": "AMX"}


def commit() -> str | None:
    """Return the working folder's git commit, with a + if files have changed since. Outside a repository it is None."""
    line = ["git", "describe", "--always", "--exclude=*", "--abbrev=7", "--dirty=+"]
    try:
        return subprocess.run(line, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def hardware(device: torch.device) -> str:
    """Name a GPU, or a CPU with the instructions that decide its speed."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type != "cpu":
        return device.type
    capabilities = torch.cpu.get_capabilities()
    found = [title for name, title in _INSTRUCTION_SETS.items() if capabilities.get(name)]
    cores = min(torch.get_num_threads(), usable_cores())
    return f"{capabilities.get('cpu_name') or 'CPU'} ({', '.join([*found, counted(cores, 'core')])})"
