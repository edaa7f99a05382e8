"""The engine that labels each shard in a task of Ray's, which schedules them and runs a lost one again."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

from tqdm.auto import tqdm

from llp_lightning._utils.errors import InputError, Spelling, current_spelling, option, reason_of, require, spelling
from llp_lightning._utils.messages import say, warn
from llp_lightning._utils.precisions import INT8
from llp_lightning._utils.urls import forget_copies
from llp_lightning.inference.labeller import ModelAddress
from llp_lightning.inference.lakes.files import Outcome, ShardLabeller
from llp_lightning.io.formats.table_logs import MANIFEST
from llp_lightning.models import folder

_THIS_MACHINE = "local"
_OLDEST_WITH_A_TOKEN = (2, 52)
# These tokenize the next texts while a GPU encodes.
_MOST_CORES_A_GPU = 8
# For each model that this worker has loaded, the address that it was loaded from.
_LOADED: dict[ModelAddress, ModelAddress] = {}


def import_ray() -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if _address() == _THIS_MACHINE and "ray" not in sys.modules:
        # Anyone who can reach an instance could else run code in it.
        os.environ.setdefault("RAY_AUTH_MODE", "token")
        # Despite its name, this holds on Linux too. Ray then uses loopback, and seeks no route to the internet.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    try:
        import ray
    except ImportError as error:
        raise InputError(f'{option("engine", "ray")} needs Ray. Run: pip install "llp-lightning[ray]"') from error
    version = tuple(map(int, ray.__version__.split(".")[:2]))
    require(
        version >= _OLDEST_WITH_A_TOKEN,
        f'Ray {ray.__version__} lets anyone connect to it. Run: pip install -U "llp-lightning[ray]"',
    )
    return ray


def on_ray(label: ShardLabeller, targets: Mapping[Path, Path], out: Path, bar: tqdm) -> Iterator[Outcome]:
    """Run on the cluster that ``$RAY_ADDRESS`` names, or else on this machine."""
    ray = import_ray()
    is_ours = not ray.is_initialized()
    if is_ours:
        _start(ray)
    try:
        resources = _resources_of_a_task(ray, label, len(targets))
        path = Path(label.model.path)
        model_files = [
            file for entry in folder.own_files(path) for file in (entry, *entry.rglob("*")) if file.is_file()
        ]
        files = ray.put({file.relative_to(path): file.read_bytes() for file in set(model_files)})
        task = ray.remote(max_calls=0, **resources)(_label_on_a_worker)
        # In a list, the files are only fetched by a worker that asks for them.
        label = replace(label, claim=replace(label.claim, out=out.absolute()))
        common = (ray.put(label), [files], (out / MANIFEST).absolute(), current_spelling(), resources)
        waiting = {
            task.remote(*common, source.absolute(), target.absolute()): source for source, target in targets.items()
        }
        while waiting:
            (done,), _ = ray.wait(list(waiting))
            source = waiting.pop(done)
            try:
                outcome = replace(ray.get(done), source=source)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except ray.exceptions.RayError as error:
                outcome = Outcome(source, error=f"{source}: its workers died each time. {reason_of(error)}.")
            bar.update(outcome.counts.total() + outcome.unsure)
            yield outcome
    finally:
        if is_ours:
            ray.shutdown()


def _address() -> str:
    return os.environ.get("RAY_ADDRESS") or _THIS_MACHINE


def _start(ray: Any) -> None:
    # Without a dashboard, Ray's API server only gathers usage statistics. It asks the clouds' metadata addresses where
    # it runs even if those are off, and has no switch. Should Ray rename this method, patching it fails aloud.
    try:
        with mock.patch("ray._private.node.Node.start_api_server"):
            ray.init(_address(), include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(f"Cannot start or join Ray: {reason_of(error)}. Check RAY_ADDRESS, or unset it.") from error


def _resources_of_a_task(ray: Any, label: ShardLabeller, shards: int) -> dict[str, int]:
    """Give a task a GPU where torch can run them. Else it gets a core, or several if the shards are too few for all."""
    nodes = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    cores = [int(node["CPU"]) for node in nodes.values() if node.get("CPU", 0) >= 1] or [1]
    gpus = {name: int(node["GPU"]) for name, node in nodes.items() if node.get("GPU", 0) >= 1}
    device = label.model.device
    require(device in (None, "cpu", "cuda"), f"Ray chooses each task's GPU. Pass {option('device', 'cuda')}, or cpu.")
    say(f"Running on Ray, which has {sum(cores):,} cores and {sum(gpus.values()):,} GPUs.")
    if device == "cuda" or (gpus and device is None and label.model.precision != INT8):
        require(gpus, f"Ray has no GPU. Remove {option('device')}.")
        if not (fault := _gpu_fault_among(ray, gpus)):
            each = min(int(nodes[name].get("CPU", 1)) // count for name, count in gpus.items())
            return {"num_cpus": max(1, min(_MOST_CORES_A_GPU, each)), "num_gpus": 1}
        require(device is None, f"On a node of Ray's, {fault}")
        warn(f"On a node of Ray's, {fault} The CPUs are used.")
    return {"num_cpus": max(1, min(*cores, sum(cores) // shards)), "num_gpus": 0}


def _gpu_fault_among(ray: Any, nodes: Iterable[str]) -> str | None:
    """Try a GPU of each node. Ray also counts an Apple's, and one that torch has no kernels or no driver for."""
    pinned_to = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
    trial = ray.remote(num_cpus=0, num_gpus=1)(_gpu_fault)
    faults = ray.get([trial.options(scheduling_strategy=pinned_to(node, soft=False)).remote() for node in nodes])
    return next(filter(None, faults), None)


def _gpu_fault() -> str | None:
    import torch

    from llp_lightning._utils.hardware import gpu_fault

    return gpu_fault() or (None if torch.cuda.is_available() else f"torch {torch.__version__} finds no CUDA GPU.")


def _label_on_a_worker(
    label: ShardLabeller,
    files: list[Any],
    manifest: Path,
    spell: Spelling,
    resources: dict[str, int],
    source: Path,
    target: Path,
) -> Outcome:
    # Each library would else take all of the machine's cores.
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "RAYON_NUM_THREADS"), str(resources["num_cpus"]))
    model = replace(label.model, device="cuda" if resources["num_gpus"] else "cpu")
    with spelling(spell):
        require(
            manifest.exists(),
            f"A worker cannot see {manifest.parent}. Put the texts and {option('out')} on a disk that all "
            "share, or on a store that all have the keys to.",
        )
        if model not in _LOADED:
            _LOADED[model] = _load(model, import_ray().get(files[0]))
        try:
            return replace(label, model=_LOADED[model])(source, target)
        finally:
            forget_copies()


def _load(model: ModelAddress, files: Mapping[Path, bytes]) -> ModelAddress:
    """Load a model from its files' contents. They are deleted at once, as Ray ends a worker without any clean-up."""
    with TemporaryDirectory(prefix="llp-lightning-") as root:
        for name, content in files.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_bytes(content)
        local = replace(model, path=root)
        local.open()
    return local
