"""The precisions that a user can name. No torch here."""

from typing import Final, Literal, get_args

from llp_lightning._utils.errors import listed, option, require

INT8: Final = "int8"
EXACT: Final = "32-true"
TorchPrecision = Literal["32-true", "bf16-mixed", "16-mixed"]
#: int8 runs in ONNX Runtime, on a CPU, and trains nothing.
Precision = Literal["int8", "32-true", "bf16-mixed", "16-mixed"]
PRECISIONS = get_args(Precision)


def check_placement(precision: str | None, device: object = None) -> None:
    require(
        precision in (None, *PRECISIONS), f"{option('precision')} is one of {listed(PRECISIONS)}, not {precision!r}."
    )
    require(
        precision != INT8 or is_cpu(device),
        f"{option('precision', INT8)} runs on a CPU, not on {device}. Choose another precision or device.",
    )


def is_cpu(device: object) -> bool:
    """Tell whether a device's name, or the lack of one, allows the CPU."""
    return device is None or str(device).partition(":")[0] == "cpu"
