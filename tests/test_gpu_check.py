"""`make gpu-check` and its bundle."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pip
import pytest
import torch

from experiments.gpu_check import bundle
from experiments.gpu_check.__main__ import main
from tests import samples

FAILS_AFTER_ITS_IMPORT = "import only_bundled\n\ndef test_it():\n    assert False\n"


def write_wheels(pins, python, machine, folder):
    """Stands in for the download: pip itself, and one package that no machine has."""
    folder.mkdir()
    with zipfile.ZipFile(folder / "pip-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("pip/__main__.py", f"import runpy\nrunpy.run_path({pip.__path__[0]!r}, run_name='__main__')")
    with zipfile.ZipFile(folder / "only_bundled-1-py3-none-any.whl", "w") as wheel:
        facts = {"METADATA": "Metadata-Version: 2.1\nName: only_bundled\nVersion: 1", "WHEEL": "Wheel-Version: 1.0"}
        for name, text in (facts | {"RECORD": ""}).items():
            wheel.writestr(f"only_bundled-1.dist-info/{name}", text)
        wheel.writestr("only_bundled.py", "")


def test_the_check_runs_from_a_bundle_to_its_end_and_can_fail(encoders, monkeypatch):
    Path("data/financial_phrasebank").mkdir(parents=True)
    for seed, split in enumerate(("train", "test")):
        samples.write_csv(f"data/financial_phrasebank/{split}.csv", samples.reviews(60, seed=seed))
    with monkeypatch.context() as patch:
        patch.setenv("LLP_LIGHTNING_DATA", "data")
        patch.setattr(bundle, "_download", write_wheels)
        bundle.main([f"--encoder={encoders['distilbert']}"])
    with Path("gpu-bundle/requirements.txt").open("a") as requirements:
        requirements.write("only_bundled\n")
    (test := Path("test_failing.py").absolute()).write_text(FAILS_AFTER_ITS_IMPORT)
    # The other machine need not have what the bundle leaves out.
    Path("sitecustomize.py").write_text("import sys\nsys.modules.update(datasets=None, deltalake=None, wandb=None)")
    done = subprocess.run(
        [sys.executable, "-m", "experiments.gpu_check", "--scale=0.1", f"--tests={test}"],
        env=os.environ | {"PYTHONPATH": f"{samples.REPOSITORY}{os.pathsep}{Path.cwd()}", "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1 and done.stderr.endswith("A check failed.\n"), done.stderr
    heading, _, _, _, *rows = Path("results/gpu-check.md").read_text().splitlines()
    assert ["FAILED" in row for row in rows] == [True] + [False] * (len(rows) - 1), done.stderr
    assert all(word in "".join(rows) for word in ("1 failed", "float32", "padded", "Trainer's", "weighted F1"))
    assert ("simulated" in heading) != torch.cuda.is_available()


def test_a_bundle_has_what_the_machine_lacks_or_has_too_old():
    there = {"transformers": "5.17.0", "regex": "", "numpy": "2.5.2"}
    names = {pin.partition("==")[0] for pin in bundle.wheels_for(["transformers>=5.23", "accelerate"], there, "3.12")}
    assert {"transformers", "tokenizers", "accelerate", "psutil"} <= names
    assert names.isdisjoint({"regex", "numpy", "torch", "sympy"})


@pytest.mark.cpu_only
def test_a_gpu_that_cannot_be_used_is_not_simulated(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(SystemExit, match="Update the NVIDIA driver"):
        main([])
