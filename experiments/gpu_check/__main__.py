"""Check training on this machine's GPU, or on a simulated one if it has none: python -m experiments.gpu_check.

With a bundle from `make gpu-bundle`, it needs no network, and of the machine's Python only torch.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

# Until a bundle's wheels are installed, this file can count on the standard library alone.
BUNDLE = Path("gpu-bundle")
ENCODER = "distilbert/distilbert-base-uncased"
_SCALE_IF_SIMULATED = 0.1


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/gpu-check.md"), help="where the figures go")
    parser.add_argument("--bundle", type=Path, help=f"the folder of wheels and weights; {BUNDLE} if that exists")
    parser.add_argument("--encoder", help="a name or a folder; by default the bundle's, or else DistilBERT")
    parser.add_argument("--scale", type=float, help="of the texts, steps and epochs; 1 on a real GPU, and else 0.1")
    parser.add_argument("--tests", nargs="+", default=["tests/gpu"], help="for pytest")
    flags = parser.parse_args(arguments)
    bundle = flags.bundle or (BUNDLE if BUNDLE.is_dir() else None)
    with TemporaryDirectory() as scratch:
        if bundle:
            _use_bundle(bundle.absolute(), Path(scratch, "site"))
        # Vectors that were cached elsewhere would spare the GPU its work.
        os.environ["LLP_LIGHTNING_CACHE"] = str(Path(scratch, "cache"))
        with _gpu():
            from experiments.gpu_check import checks

            encoder = flags.encoder or (str(bundle / "encoder") if bundle else ENCODER)
            scale = flags.scale or (_SCALE_IF_SIMULATED if checks.IS_SIMULATED else 1.0)
            has_passed = checks.run(encoder, scale, flags.tests, Path(scratch), flags.out)
    print(flags.out.read_text(encoding="utf-8"))
    if not has_passed:
        sys.exit("A check failed.")


def _use_bundle(bundle: Path, site: Path) -> None:
    """Install, for this run alone, the wheels that this Python lacks or has in a version that we cannot use."""
    if not (bundle / "requirements.txt").is_file():
        sys.exit(f"{bundle} is no whole bundle. Make one with `make gpu-bundle`, on a machine with a network.")
    wheels = bundle / "wheels"
    # The machine's own pip may be too old, or missing.
    pip = [
        sys.executable,
        str(next(wheels.glob("pip-*.whl")) / "pip"),
        "install",
        "--isolated",
        "--quiet",
        "--no-index",
        "--root-user-action=ignore",
    ]
    asking = ["--dry-run", "--report=-", f"--find-links={wheels}", f"--requirement={bundle / 'requirements.txt'}"]
    plan = subprocess.run([*pip, *asking], stdout=subprocess.PIPE, check=False)
    if plan.returncode:
        sys.exit(f"{bundle} does not suit this Python, as pip says above. Give `make gpu-bundle` this machine's facts.")
    if needed := [one["download_info"]["url"] for one in json.loads(plan.stdout)["install"]]:
        subprocess.run([*pip, "--no-deps", "--no-compile", f"--target={site}", *needed], check=True)
        sys.path.insert(0, str(site))
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    os.environ["LLP_LIGHTNING_DATA"] = str(bundle / "data")
    print(f"Took {len(needed)} packages, the encoder and the data from {bundle}.", file=sys.stderr)


def _gpu() -> AbstractContextManager[object]:
    """Return what gives the checks a GPU. One that is there and cannot be used is a failure, and is not simulated."""
    import torch

    from llp_lightning._utils.hardware import gpu_fault

    if fault := gpu_fault():
        sys.exit(fault)
    if torch.cuda.is_available():
        return nullcontext()
    if shutil.which("nvidia-smi"):
        sys.exit(f"This machine has NVIDIA's driver, and torch {torch.__version__} finds no GPU. Is it built for CUDA?")
    from tests.simulated_gpu import simulated_gpu

    print("This machine has no GPU, so a simulated one is checked.", file=sys.stderr)
    return simulated_gpu()


if __name__ == "__main__":
    main()
