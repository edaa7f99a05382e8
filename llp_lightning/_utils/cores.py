"""How many cores a process may use. No torch here."""

import os
from functools import cache


def usable_cores() -> int:
    """Return what ``$OMP_NUM_THREADS`` says, or else the cores that this process has, within a container's quota."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(asked)) if asked.isdigit() else _granted_cores()


@cache
def _granted_cores() -> int:
    import joblib

    return joblib.cpu_count()
