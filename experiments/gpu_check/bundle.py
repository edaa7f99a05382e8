"""Gather the wheels, the encoder and the data that the GPU check needs on a machine without a network."""

import argparse
import subprocess
import sys
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from experiments.gpu_check.__main__ import BUNDLE, ENCODER
from llp_lightning._utils.staging import staged
from llp_lightning.data import FinancialPhraseBank
from llp_lightning.io.formats.reading import read_table
from llp_lightning.io.formats.writing import write_table
from llp_lightning.models.encoders.pretrained import load_pretrained, quiet_transformers

_PROJECT = Path(__file__).parents[2] / "pyproject.toml"
# torch has to suit the machine's driver, so the machine's own is used. The check never imports the others.
_LEFT_OUT = {"torch", "datasets", "deltalake", "wandb"}
# The check also runs on an older transformers than the package asks for, so that the machine's own can stay.
_FOR_THE_CHECK = ["accelerate", "hypothesis", "model2vec", "peft", "pytest", "transformers>=5.17,<6"]
# pip matches a platform by its exact tag.
_PLATFORMS = ["manylinux2014", "manylinux1", *(f"manylinux_2_{minor}" for minor in range(17, 36))]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=BUNDLE, help="the folder to write, or the bundle to replace")
    parser.add_argument("--encoder", default=ENCODER, help="a name or a folder")
    parser.add_argument("--python", default="{}.{}".format(*sys.version_info), help="that machine's version of Python")
    parser.add_argument("--machine", default="x86_64", help="its processor, as `uname -m` prints it")
    parser.add_argument("--has", type=Path, help="its `pip freeze`, so that only the wheels which it lacks are taken")
    flags = parser.parse_args(arguments)
    stated = tomllib.loads(_PROJECT.read_text(encoding="utf-8"))["project"]["dependencies"]
    by_name = {Requirement(line).name: line for line in stated + _FOR_THE_CHECK}
    requirements = [line for name, line in by_name.items() if name not in _LEFT_OUT]
    pins = wheels_for(requirements, _installed_there(flags.has), flags.python)
    with staged(flags.out, may_replace=lambda found: (found / "requirements.txt").is_file()) as draft:
        _save_data(draft / "data" / FinancialPhraseBank.folder)
        with quiet_transformers():
            for part in load_pretrained(flags.encoder):
                part.save_pretrained(draft / "encoder")
        _download([*pins, "pip"], flags.python, flags.machine, draft / "wheels")
        (draft / "requirements.txt").write_text("\n".join(requirements) + "\n", encoding="utf-8")
    size = sum(path.stat().st_size for path in flags.out.rglob("*"))
    print(f"Wrote {flags.out}: {len(pins)} wheels, {flags.encoder} and Financial PhraseBank, in {size / 1e6:.0f} MB.")


def _installed_there(listing: Path | None) -> dict[str, str]:
    """Return each package's version, which is empty where a line gives none."""
    lines = listing.read_text(encoding="utf-8").splitlines() if listing else []
    pins = (line.split()[0].partition("==") for line in lines if line.strip())
    return {canonicalize_name(name): version for name, _, version in pins}


def wheels_for(requirements: Sequence[str], there: Mapping[str, str], python: str) -> list[str]:
    """Pin, to the versions that are installed here, these packages and all they need, but for what is ``there``."""
    target = {"python_version": python, "python_full_version": f"{python}.0", "sys_platform": "linux"}
    pins = {}
    pending = list(map(Requirement, requirements))
    seen = set()
    while pending:
        wanted = pending.pop()
        name = canonicalize_name(wanted.name)
        is_there = name in there and (not there[name] or there[name] in wanted.specifier)
        if name in _LEFT_OUT or (is_there and not wanted.extras) or wanted in seen:
            continue
        seen.add(wanted)
        pins[name] = f"{name}=={metadata.version(name)}"
        for need in map(Requirement, metadata.requires(name) or ()):
            if not need.marker or any(need.marker.evaluate(target | {"extra": one}) for one in ["", *wanted.extras]):
                pending.append(need)
    # A package that is there may not suit the new version of one that it needs, so it gets its own new one too.
    replaced = there.keys() & pins.keys()
    staying = {name: version for name, version in there.items() if name in replaced or not replaced & _needs(name)}
    return sorted(pins.values()) if staying == there else wheels_for(requirements, staying, python)


def _needs(name: str) -> set[str]:
    with suppress(metadata.PackageNotFoundError):
        needs = map(Requirement, metadata.requires(name) or ())
        return {canonicalize_name(need.name) for need in needs if not need.marker}
    return set()


def _download(pins: Sequence[str], python: str, machine: str, folder: Path) -> None:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    platforms = [f"--platform={tag}_{machine}" for tag in _PLATFORMS]
    subprocess.run([*pip, f"--python-version={python}", *platforms, f"--dest={folder}", *pins], check=True)


def _save_data(folder: Path) -> None:
    for split, source in FinancialPhraseBank().load_splits().items():
        table = read_table(source)
        write_table(folder / f"{split}.jsonl.gz", table.header, table.rows)


if __name__ == "__main__":
    main()
