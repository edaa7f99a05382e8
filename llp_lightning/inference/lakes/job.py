"""Label every shard of a table into a folder, and go on where an earlier run stopped."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from llp_lightning._utils.errors import InputError, counted, option
from llp_lightning._utils.messages import muted, progress_bar, say, warn
from llp_lightning._utils.urls import is_remote
from llp_lightning.inference.columns import TextColumns
from llp_lightning.inference.labeller import ModelAddress
from llp_lightning.inference.labelling import Additions, Labelling
from llp_lightning.inference.lakes import mirror
from llp_lightning.inference.lakes.files import Outcome, ShardLabeller, with_blanks_typed
from llp_lightning.io.formats.paths import stored_format
from llp_lightning.io.formats.shards import Shards
from llp_lightning.io.table import EmptyTableError
from llp_lightning.models.folder import ModelFolder

#: Labels each shard into its target, in any order, and counts the texts on the bar. The path is the folder of results.
Engine = Callable[[ShardLabeller, Mapping[Path, Path], Path, tqdm], Iterator[Outcome]]

# The columns' types are taken from this many shards at most.
_SHARDS_FOR_TYPES = 20
_MESSAGES_A_KIND = 3


def label_shards(
    shards: Shards,
    out: Path,
    model: ModelAddress,
    columns: TextColumns,
    additions: Additions,
    engine: Engine,
    overwrite: bool,
) -> list[Outcome]:
    """Return what became of each shard that was not finished before."""
    known = ModelFolder.open(model.path)
    additions.check(known)
    columns, types = _usual_columns(shards, known, columns, additions)
    settings = {"model": model.digest, "precision": model.precision, "device": model.device}
    names = " and ".join(repr(name) for name in columns[:2] if name)
    texts_a_row = 2 if known.description.pairs_apart else 1
    outcomes: list[Outcome] = []
    # The encoding is no setting of the folder, so that it can be named for one doubtful file.
    settings |= {"text_column": columns.text_column, "pair_column": columns.pair_column} | asdict(additions)
    with mirror.claimed(out, shards, settings, overwrite) as (claim, targets):
        finished = len(shards.paths) - len(targets)
        resumed = f" Finished before: {finished:,}." if finished else ""
        say(f"{shards.name}: labelling column {names} in {shards.count}.{resumed}")
        if finished and columns.encoding:
            say(f"{option('encoding')} applies to the unfinished files. For the others too, delete their results.")
        warn(*shards.warnings)
        label = ShardLabeller(model, columns, additions, types, claim)
        try:
            with progress_bar("Labelling", "texts", total=texts_a_row * _row_count(list(targets))) as bar:
                for outcome in engine(label, targets, out, bar) if targets else ():
                    outcomes.append(outcome)
                    bar.set_postfix_str(f"{len(outcomes):,} of {counted(len(targets), 'file')}", refresh=False)
        finally:
            # Also if the job is stopped, as the finished files are not read again.
            outcomes.sort(key=lambda outcome: outcome.source)
            _pass_on_messages(outcomes)
    return outcomes


def _pass_on_messages(outcomes: Sequence[Outcome]) -> None:
    """Show what was said of the shards. Of messages that differ only in their files and numbers, show the first few."""
    by_kind = defaultdict(list)
    for outcome in outcomes:
        for level, line in outcome.messages:
            kind = re.sub(r"\S*[/\\]\S*|(?<![\w-])[\d.,]+", "", line.replace(str(outcome.source), ""))
            by_kind[level, kind].append(line if str(outcome.source) in line else f"{outcome.source}: {line}")
    for (level, _), lines in by_kind.items():
        tell = warn if level >= logging.WARNING else say
        tell(*lines[:_MESSAGES_A_KIND])
        if others := lines[_MESSAGES_A_KIND:]:
            tell(f"So it is with {counted(len(others), 'more file')}.")


def in_this_process(label: ShardLabeller, targets: Mapping[Path, Path], out: Path, bar: tqdm) -> Iterator[Outcome]:
    """The usual engine. The encoder's calls run side by side, and so use all the cores."""
    return (label(source, target, bar) for source, target in targets.items())


def _usual_columns(
    shards: Shards, model: ModelFolder, asked: TextColumns, additions: Additions
) -> tuple[TextColumns, dict[str, Any]]:
    """Find the texts' columns, and the types of a labelled shard's columns, in the first shards that can be read."""
    columns, types = None, dict[str, Any]()
    errors = []
    read = 0
    for path in shards.paths:
        try:
            with muted():
                labelling = Labelling(path, model, columns or asked, additions, is_quiet=True)
        except InputError as error:
            errors.append(error)
            continue
        columns = columns or TextColumns(*labelling.first_block().columns)._replace(encoding=asked.encoding)
        shard_types = dict(zip(labelling.header, labelling.types, strict=True))
        types = with_blanks_typed(types or shard_types, shard_types)
        read += 1
        if read == _SHARDS_FOR_TYPES or "null" not in map(str, types.values()):
            break
    if columns is None:
        raise min(errors, key=lambda error: isinstance(error, EmptyTableError))
    return columns, types


def _row_count(paths: list[Path]) -> int:
    """Return how many rows the files have, or 0 if it would take reading them to know."""
    if any(is_remote(path) or stored_format(path) != ".parquet" for path in paths):
        return 0
    import pyarrow.parquet

    count = 0
    for path in paths:
        with suppress(OSError, pyarrow.ArrowException):
            count += pyarrow.parquet.read_metadata(path).num_rows
    return count
