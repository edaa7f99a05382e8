"""Label one file into another."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from llp_lightning._utils.errors import InputError, listed, reason_of
from llp_lightning._utils.messages import collected_messages, say, warn
from llp_lightning.inference.columns import TextColumns
from llp_lightning.inference.labeller import ModelAddress
from llp_lightning.inference.labelling import Additions, Labelling
from llp_lightning.inference.lakes.claim import Claim, SupersededError, superseded_in
from llp_lightning.inference.predictor import Predictor
from llp_lightning.io.formats.paths import file_format
from llp_lightning.io.formats.writing import write_table
from llp_lightning.io.formats.xlsx_writing import Layout
from llp_lightning.io.table import EmptyTableError

_DECIMALS, _WORKBOOK_DECIMALS = 8, 4


def write_labels(
    out: Path,
    labelling: Labelling,
    model: Predictor,
    overwrite: bool,
    bar: tqdm | None = None,
    claim: Claim | None = None,
) -> None:
    """Write the labelled table. What a workbook hides stays hidden in xlsx, and is left out of other formats.

    A result in a folder of them is written only while the run's ``claim`` holds.
    """
    hidden, header = labelling.hidden, labelling.header
    is_workbook = file_format(out) == ".xlsx"
    is_written = [is_workbook or place not in hidden.columns for place in range(len(header))]
    if hidden.columns:
        names = listed(header[place] for place in sorted(hidden.columns))
        say(f"Hidden in the workbook, and so {'hidden in' if is_workbook else 'left out of'} {out}: {names}.")
    rows = labelling.rows(model, _WORKBOOK_DECIMALS if is_workbook else _DECIMALS, bar, with_hidden=is_workbook)

    def written() -> Iterator[list[Any]]:
        yield from (list(compress(row, is_written)) for row in rows)
        if claim:
            claim.check()

    types = list(compress(labelling.types, is_written))
    # In a folder, a result that was kept under another name would double its rows.
    write_table(out, list(compress(header, is_written)), written(), types, overwrite, Layout(hidden=hidden), not claim)
    if hidden.rows:
        rows_hidden = f"The workbook's hidden rows ({len(hidden.rows):,})"
        if is_workbook:
            say(f"{rows_hidden} are labelled too, and stay hidden.")
        else:
            warn(f"{rows_hidden} are left out of {out}. To keep them, unhide them, or write .xlsx.")


def with_blanks_typed(types: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """A column that is blank throughout a shard has no type of its own. Give it the one that it has in another."""
    return {name: others.get(name, kind) if str(kind) == "null" else kind for name, kind in types.items()}


@dataclass(frozen=True)
class Outcome:
    """What became of one shard: its texts by label and by theme, or else the ``error`` that stopped it."""

    source: Path
    counts: Counter[str | None] = field(default_factory=Counter)
    themes: Counter[str] = field(default_factory=Counter)
    unsure: int = 0
    #: Its notes and warnings, each after its level of logging.
    messages: list[tuple[int, str]] = field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True)
class ShardLabeller:
    """What is done to every shard. It is small, so that it can be sent to another process.

    Attributes:
        model: The model.
        columns: Where the texts are, which is decided once for all shards.
        additions: What to add beside the usual columns.
        usual_types: The columns of a labelled shard, with their Arrow types. An empty shard gets these.
        claim: The run's hold on the folder of results.
    """

    model: ModelAddress
    columns: TextColumns
    additions: Additions
    usual_types: dict[str, Any]
    claim: Claim

    def __call__(self, source: Path, target: Path, bar: tqdm | None = None) -> Outcome:
        """Write ``target``, whole or not at all. A fault of the shard is returned. One of the disk stops the job."""
        known, predictor = self.model.open()
        try:
            with collected_messages() as messages:
                try:
                    labelling = Labelling(source, known, self.columns, self.additions)
                except EmptyTableError:
                    types = self.usual_types
                    self.claim.check()
                    write_table(target, list(types), [], list(types.values()), overwrite=True, keeps=False)
                    return Outcome(source)
                shard_types = dict(zip(labelling.header, labelling.types, strict=True))
                labelling.types = list(with_blanks_typed(shard_types, self.usual_types).values())
                write_labels(target, labelling, predictor, overwrite=True, bar=bar, claim=self.claim)
            if not self.claim.holds:
                # Another run has begun since that last check.
                target.unlink(missing_ok=True)
                raise superseded_in(self.claim.out)
        except SupersededError:
            raise
        except InputError as error:
            return Outcome(source, error=str(error) if str(source) in str(error) else f"{source}: {error}")
        except OSError as error:
            raise OSError(
                f"Cannot write {target}: {error.strerror or reason_of(error)}. The finished files are kept, and the "
                "same command goes on from there."
            ) from error
        messages = [message for message in messages if message[1] != labelling.headline]
        return Outcome(source, labelling.counts, labelling.themes, labelling.unsure, messages)
