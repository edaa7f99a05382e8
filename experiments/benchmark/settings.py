"""What the command line tells each part."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from unittest.mock import patch


@dataclass(frozen=True)
class Settings:
    scratch: Path
    out: Path = Path("results/benchmark")
    encoder: str | None = None
    repeats: int = 3
    scale: float = 1.0
    pooling: Literal["mean", "cls"] = "mean"
    precision: str | None = None
    rivals: bool = True
    peer_python: Path | None = None
    sets: Sequence[str] | None = None
    bags: Sequence[int] = (16, 32, 128, 512)

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    @contextmanager
    def empty_cache(self) -> Iterator[None]:
        with TemporaryDirectory(dir=self.scratch) as folder, patch.dict(os.environ, LLP_LIGHTNING_CACHE=folder):
            yield
