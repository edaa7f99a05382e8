"""A trained classifier: strings in, class names out."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from llp_lightning.answers.audits.auditing import Audited, score_sheet
from llp_lightning.answers.audits.drawing import draw_sample
from llp_lightning.answers.audits.scores import Audit
from llp_lightning.answers.columns import TextColumns
from llp_lightning.answers.labelling import Labelling
from llp_lightning.answers.predictor import Predictor
from llp_lightning.answers.report.templating import REPORT
from llp_lightning.common.errors import option, require
from llp_lightning.common.hardware import autocast, best_device, usable_device
from llp_lightning.common.precisions import EXACT, INT8, Precision, check_placement
from llp_lightning.common.texts import Text
from llp_lightning.encoders.encoder import TextEncoder
from llp_lightning.encoders.store import VectorStore
from llp_lightning.encoders.tokens import Tokenizer
from llp_lightning.model import folder
from llp_lightning.model.checkpoints import load_checkpoint_model
from llp_lightning.model.description import ModelDescription
from llp_lightning.model.export import export_model
from llp_lightning.model.folder import ModelFolder
from llp_lightning.model.storage import load_model, save_model
from llp_lightning.model.text_model import TextModel
from llp_lightning.tables.formats.objects import as_frame, with_new_columns
from llp_lightning.tables.table import TableSource


class TextClassifier(Predictor):
    """What :func:`llp_lightning.fit` returns and a model folder holds.

    Attributes:
        classes: The class names, in the order of :meth:`predict_proba`'s columns.
        record: How the model was trained. ``record["summary"]`` has it in sentences, ``record["metrics"]`` in numbers.
        attachments: Files that are saved with the model, as name and text.
    """

    def __init__(
        self,
        model: TextModel,
        record: Mapping[str, Any] | None = None,
        attachments: Mapping[str, str] | None = None,
        precision: Precision | None = None,
    ) -> None:
        self.model = model.to(model.encoder.device).eval()
        self.record = dict(record or {})
        self.attachments = dict(attachments or {})
        self.reads_only_vectors = not model.overridden("embed", "forward")
        self._store: VectorStore | None = None
        if precision:
            self.precision = precision

    @property
    def description(self) -> ModelDescription:
        return self.model.model_description

    def attachment(self, name: str) -> str | None:
        return self.attachments.get(name)

    @property
    def classes(self) -> list[str]:
        return self.model.classes

    @classes.setter
    def classes(self, names: Sequence[str]) -> None:
        self.model.classes = list(names)

    @property
    def encoder(self) -> TextEncoder:
        return self.model.encoder

    @property
    def head(self) -> torch.nn.Module:
        return self.model.head

    def __repr__(self) -> str:
        return f"TextClassifier(classes={self.classes}, encoder={self.encoder.name!r})"

    @property
    def precision(self) -> str:
        """The precision that was asked for or stored, if the device has it, and else the device's fastest."""
        return self.model.encoder_precision

    @precision.setter
    def precision(self, precision: str) -> None:
        check_placement(precision, self.encoder.device)
        self.model.vector_precision, self._store = precision, None

    @property
    def to_tokens(self) -> Tokenizer:
        return self.encoder.to_tokens

    @property
    def _lookup(self) -> VectorStore:
        if self._store is None:
            self._store = self.model.new_store(keeps=False)
            self.model.embed_with(self._store)
        return self._store

    @contextmanager
    def reading_from(self, store: VectorStore | None) -> Iterator[None]:
        """Within the block, use the vectors that a fit still holds."""
        before = self._store
        self._store = store or self._store
        try:
            yield
        finally:
            self._store = before

    def _fetch(self, inputs: Sequence[Text], bar: tqdm | None) -> np.ndarray:
        with self._lookup.counting(bar):
            return self._lookup(inputs).numpy()

    @torch.no_grad()
    def _logits(self, texts: Sequence[Text], vectors: np.ndarray | None, bar: tqdm | None = None) -> np.ndarray:
        store = self._lookup
        with (
            self.model.embedding_with(store if vectors is None else lambda _: torch.from_numpy(vectors)),
            autocast(self.encoder.device, EXACT if store.precision == INT8 else store.precision),
            store.counting(bar),
        ):
            return self.model(texts).cpu().double().numpy()

    def label(
        self,
        table: TableSource,
        proportions: TableSource | None = None,
        min_confidence: float | None = None,
        explain: bool = False,
        unlike: bool = False,
        *,
        group_column: str | Sequence[str] | None = None,
        text_column: str | None = None,
        pair_column: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        """Return what ``lightning label`` writes: the table with ``predicted_label``, ``confidence`` and ``p_<class>``.

        With ``proportions``, the groups' known counts inform their texts' labels, and ``group_column`` names their
        key. Below ``min_confidence``, the label is empty. ``explain`` adds a column ``because``, with the words that
        weighed most. ``unlike`` adds the columns ``unlike`` and ``theme``, for texts unlike those of training.

        A frame comes back as a frame of its own library, and any other table as a pandas DataFrame.
        """
        require(
            proportions is not None or not group_column,
            f"{option('group_column')} names the key of {option('proportions')}. For the groups' shares, use `shares`.",
        )
        columns = TextColumns(text_column, pair_column, encoding)
        labelling = Labelling(table, self, columns, min_confidence, explain, unlike)
        if proportions is not None:
            labelling.inform_by(proportions, group_column)
        return with_new_columns(table, labelling.header, list(labelling.rows(self)), len(labelling.added))

    def shares(
        self,
        table: TableSource,
        group_column: str | Sequence[str] | None = None,
        period: str | None = None,
        date_column: str | None = None,
        audit: TableSource | None = None,
        *,
        text_column: str | None = None,
        pair_column: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        """Return each group's ``texts`` and ``share_<class>``, with 90% intervals where the model has those.

        A ``period`` is ``day``, ``week``, ``month``, ``quarter`` or ``year``, and adds each ``change_<class>``. An
        ``audit`` is a filled sample of this table. It corrects the shares, and gives any model intervals.
        """
        labelling = Labelling(table, self, TextColumns(text_column, pair_column, encoding))
        counter = labelling.count_by(group_column, period, date_column, audit)
        labelling.run(self)
        shares = counter.table(as_given=True)
        return as_frame(shares.header, shares.rows(), table)

    def audit_sample(
        self,
        table: TableSource,
        size: int = 100,
        seed: int = 0,
        *,
        least_sure: bool = False,
        text_column: str | None = None,
        pair_column: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        """Return a frame of random texts, with an empty column ``your_label`` to fill in for :meth:`audit`.

        With ``least_sure``, the texts whose labels would teach most. That sheet is for ``llp.fit`` alone.
        """
        columns = TextColumns(text_column, pair_column, encoding)
        header, rows = draw_sample(table, self, columns, size, seed, self if least_sure else None)
        return as_frame(header, rows, table)

    def audit(
        self,
        sheet: TableSource,
        against: "TextClassifier | str | os.PathLike[str] | None" = None,
        *,
        encoding: str | None = None,
    ) -> Audit:
        """Return the accuracy, and each class's precision and recall, on a filled sample.

        ``against`` is an older model or its folder, and adds the ``gain`` over that. The result and its mistakes go
        into the report, which :meth:`save` writes.
        """
        old = TextClassifier.load(against) if isinstance(against, str | os.PathLike) else against
        require(isinstance(old, TextClassifier | None), f"{option('against')} must be a model, or its folder.")
        older = Audited(old, old) if old else None
        audit, self.attachments[REPORT] = score_sheet(sheet, Audited(self, self), older, encoding)
        return audit

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model folder, whole or not at all. ``overwrite`` replaces a model, and keeps other files in it."""
        target = Path(path).expanduser()
        folder.check_model_path(target, overwrite)
        save_model(self.model, target, self.record, self.attachments, overwrite)

    def export(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write ``model.onnx``, ``tokenizer.json`` and ``classes.json``, which need only onnxruntime and tokenizers."""
        target = Path(path).expanduser()
        folder.check_export_path(target, overwrite)
        export_model(self.model, self.model.vector_precision or EXACT, target, overwrite)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        device: str | torch.device | None = None,
        precision: Precision | None = None,
        revision: str | None = None,
    ) -> "TextClassifier":
        """Open a model folder, a ``.ckpt``, or a model on the hub by ``owner/name``. It runs no code from any."""
        if not folder.is_checkpoint(path):
            return cls.of_folder(ModelFolder.open(path, revision), device, precision)
        require(revision is None, f"`revision` is for a model on the hub, and {path} is a checkpoint. Remove it.")
        check_placement(precision, device)
        model = load_checkpoint_model(Path(path).expanduser())
        return cls(_on_best_device(model, device, precision), precision=precision)

    @classmethod
    def of_folder(
        cls, source: ModelFolder, device: str | torch.device | None = None, precision: Precision | None = None
    ) -> "TextClassifier":
        check_placement(precision, device)
        model = _on_best_device(load_model(source), device, precision)
        # An audit gives a report to a model that had none.
        texts = {Path(name).name: source.attachment(name) for name in [*source.attachment_names, REPORT]}
        attachments = {name: text for name, text in texts.items() if text is not None}
        return cls(model, source.record, attachments, precision)


def _on_best_device(model: TextModel, device: str | torch.device | None, precision: Precision | None) -> TextModel:
    if device is None:
        # A model stays in the precision that it was fitted in, and so labels alike on every machine.
        device = "cpu" if (precision or model.vector_precision) == INT8 else best_device()
    return model.to(usable_device(device))
