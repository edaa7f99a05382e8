"""The one way by which a user's text gets into the report."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from llp_lightning.common.texts import parts_of
from llp_lightning.evidence import Corpus

_CHARACTERS = 260


@dataclass(frozen=True)
class Excerpts:
    corpus: Corpus
    allowed: bool

    def of(self, noted_rows: Iterable[tuple[int, str]]) -> list[dict[str, Any]]:
        """Each row's number, note and the start of its text, which is None where texts are left out."""
        return [
            {"row": self.corpus.row_number(row), "note": note, "text": self._start(row) if self.allowed else None}
            for row, note in noted_rows
        ]

    def _start(self, row: int) -> str:
        parts = [" ".join(part[: 4 * _CHARACTERS].split()) for part in parts_of(self.corpus.texts[row])]
        return " ‖ ".join(part[:_CHARACTERS] + "…" * (len(part) > _CHARACTERS) for part in parts)
