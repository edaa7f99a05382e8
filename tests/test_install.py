"""The package as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.samples import REPOSITORY


def run(*command, **options):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def installed(requirement, site):
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-compile",
        "--target",
        site,
        requirement,
    )
    files = [*site.glob("bin/*"), *site.glob("llp_lightning/**/*.*")]
    return {path.relative_to(site): path.read_bytes() for path in files}


def test_a_wheel_and_git_install_the_same_copy_and_it_fits_two_csv_files(reviews, encoder):
    source, site = Path("source").absolute(), Path("site").absolute()
    shutil.copytree(
        REPOSITORY / "llp_lightning", source / "llp_lightning", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, source)
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", source)
    for step in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m test"):
        run("git", *step.split(), cwd=source)
    assert installed(next(Path("dist").iterdir()), site) == installed(f"git+{source.as_uri()}", Path("from_git"))
    environment = os.environ | {"PYTHONPATH": str(site)}
    assert str(site) in run(
        sys.executable, "-c", "import llp_lightning; print(llp_lightning.__file__)", env=environment
    )
    assert (site / "llp_lightning/py.typed").exists()
    assert "label" in run(site / "bin/llp-lightning", "--help", env=environment)
    files = ("--texts", "texts.csv", "--proportions", "shares.csv", "--encoder", encoder, "--out", "model")
    assert "held-out groups" in run(site / "bin/lightning", "fit", *files, env=environment)
