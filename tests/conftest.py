import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from llp_lightning.cli import main
from tests import samples

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_PUBLIC_DATA = Path(os.environ["LLP_LIGHTNING_DATA"]).resolve() if os.environ.get("LLP_LIGHTNING_DATA") else None


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """A small model of each architecture, by its type."""
    root = tmp_path_factory.mktemp("encoders")
    return {kind: str(samples.save_encoder(kind, root / kind)) for kind in samples.ARCHITECTURES}


@pytest.fixture(scope="session")
def encoder(encoders):
    return encoders["bert"]


@pytest.fixture(scope="session")
def steady_encoder(tmp_path_factory):
    """A small BERT without dropout."""
    return str(samples.save_encoder("bert", tmp_path_factory.mktemp("steady"), dropout=0.0))


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LLP_LIGHTNING_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def lightning(capsys):
    """Runs the real command line in this process, and checks its exit code."""

    def run(*arguments, code=0):
        capsys.readouterr()
        try:
            main([str(argument) for argument in arguments])
            actual = 0
        except SystemExit as stop:
            actual = stop.code or 0
        result = Result(actual, *capsys.readouterr())
        assert result.code == code, result.err
        return result

    return run


@pytest.fixture
def reviews():
    """Writes texts.csv, shares.csv and labelled.csv to the working folder, and returns the labelled rows."""
    rows = samples.reviews()
    samples.write_csv("texts.csv", [{"film": row["film"], "text": row["text"]} for row in rows])
    samples.write_csv("shares.csv", samples.shares(rows))
    samples.write_csv("labelled.csv", rows)
    return rows


@pytest.fixture
def fit(lightning, reviews, encoder):
    """`lightning fit` on the reviews with the small encoder."""

    def run(*arguments, code=0):
        files = ("--texts", "texts.csv", "--proportions", "shares.csv", "--encoder", encoder)
        return lightning("fit", *files, *arguments, code=code)

    return run


@pytest.fixture
def public_data():
    if _PUBLIC_DATA is None:
        pytest.skip("set LLP_LIGHTNING_DATA to a folder of public data sets")
    return _PUBLIC_DATA
