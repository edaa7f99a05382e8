"""A model as a small function from Arrow rows to labelled Arrow rows, for any engine to run."""

import os
import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from llp_lightning._utils.errors import require
from llp_lightning._utils.messages import muted
from llp_lightning._utils.precisions import check_placement, is_cpu
from llp_lightning.inference.columns import TextColumns
from llp_lightning.inference.labelling import Additions, Labelling
from llp_lightning.inference.predictor import GraphPredictor, Predictor
from llp_lightning.inference.statistics.stored import STATISTICS
from llp_lightning.io.table import without_clashes
from llp_lightning.models.folder import ModelFolder

# So many stay open in a process: enough to compare a new model with an old one.
_MODELS_KEPT = 2
# An engine may call from several threads. A model takes one call at a time, and gives it all the cores.
_ONE_AT_A_TIME = threading.Lock()


def open_predictor(source: ModelFolder, device: str | None = None, precision: Any = None) -> Predictor:
    """Open a model to run it. Importing torch takes seconds, so that is done only where the graphs cannot serve."""
    check_placement(precision, device)
    if source.has_graphs_for(precision) and is_cpu(device):
        return GraphPredictor(source)
    from llp_lightning.inference.torch_predictor import TorchPredictor, on_best_device
    from llp_lightning.models.storage import load_model

    return TorchPredictor(on_best_device(load_model(source), device, precision), precision)


@dataclass(frozen=True)
class ModelAddress:
    """Where a model is and how it runs. Its ``digest`` tells it from one that replaces it there."""

    path: str
    digest: str
    device: str | None = None
    precision: str | None = None

    def open(self) -> tuple[ModelFolder, Predictor]:
        """Load the model, unless this process has just used it. While it is open, its folder is not needed."""
        # A forked process inherits the parent's sessions, but not their threads.
        return _opened(self, os.getpid())


@lru_cache(_MODELS_KEPT)
def _opened(address: ModelAddress, process: int) -> tuple[ModelFolder, Predictor]:
    source = ModelFolder.open(address.path)
    require(source.digest == address.digest, f"{address.path} holds another model now. Start again.")
    source.attachment(STATISTICS)
    return source, open_predictor(source, address.device, address.precision)


@dataclass(frozen=True)
class Labeller:
    """Adds the columns of ``label`` to an Arrow table or record batch. Its other columns stay as they are."""

    model: ModelAddress
    columns: TextColumns
    additions: Additions

    def __call__(self, rows: Any) -> Any:
        import pyarrow

        require(
            isinstance(rows, pyarrow.Table | pyarrow.RecordBatch),
            f"A labeller takes an Arrow table or record batch, not a {type(rows).__name__}. Convert it first.",
        )
        # Every batch would say the same of itself.
        with _ONE_AT_A_TIME, muted():
            known, predictor = self.model.open()
            added = self.additions.columns(known.description)
            cells = self._cells(rows, known, predictor) if rows.num_rows else [[]] * len(added)
        rows = rows.rename_columns(without_clashes(rows.column_names, list(added)))
        for (name, kind), column in zip(added.items(), cells, strict=True):
            rows = rows.append_column(name, pyarrow.array(column, kind or "string"))
        return rows

    def _cells(self, rows: Any, known: ModelFolder, predictor: Predictor) -> list[Any]:
        columns = self.columns.by_name_in(rows.column_names, known)
        texts = rows.select([name for name in columns[:2] if name])
        labelling = Labelling(texts, known, columns, self.additions, is_quiet=True)
        return list(zip(*labelling.rows(predictor), strict=True))[texts.num_columns :]
