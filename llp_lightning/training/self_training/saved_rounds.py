"""Finished rounds on disk, so that the same command goes on where it was stopped. They hold no text."""

from contextlib import suppress
from dataclasses import fields
from zipfile import BadZipFile

import numpy as np

from llp_lightning._utils.arrays import Integers
from llp_lightning._utils.messages import warn
from llp_lightning._utils.staging import staged
from llp_lightning.models.encoders.cache import cache_folder
from llp_lightning.supervision.learning_order import Round


class SavedRounds:
    """The rounds of one run. ``digest`` stands for everything that they depend on."""

    def __init__(self, digest: str) -> None:
        self.path = cache_folder() / f"rounds-{digest}.npz"

    def read(self) -> tuple[list[Round], Integers] | None:
        """Return the finished rounds, and the pseudo-labels for the next one."""
        try:
            with self.path.open("rb") as file, np.load(file) as saved:
                columns = [saved[field.name] for field in fields(Round)]
                return [Round(*arrays) for arrays in zip(*columns, strict=True)], saved["next"]
        except (OSError, ValueError, KeyError, EOFError, NotImplementedError, BadZipFile):
            return None

    def write(self, rounds: list[Round], labels: Integers) -> None:
        columns: dict = {field.name: [getattr(done, field.name) for done in rounds] for field in fields(Round)}
        try:
            with staged(self.path, keeps=False) as draft:
                np.savez(draft, next=labels, **columns)
        except OSError as error:
            warn(f"Cannot save this round in {self.path.parent} ({error.strerror}), so a stopped run would repeat it.")

    def remove(self) -> None:
        with suppress(OSError):
            self.path.unlink()
