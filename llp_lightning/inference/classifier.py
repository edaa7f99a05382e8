"""A trained classifier: strings in, class names out."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from llp_lightning.common.hardware import Precision, autocast, best_device, best_precision, check_precision
from llp_lightning.common.texts import Text, as_texts, filled_rows
from llp_lightning.encoders import TextEncoder, VectorStore
from llp_lightning.inference.audit import Audit, draw_sample, read_sheet
from llp_lightning.inference.labelling import Labelling
from llp_lightning.model import folder
from llp_lightning.model.storage import load_model, save_model
from llp_lightning.model.text_model import TextModel
from llp_lightning.supervision.bags import Floats
from llp_lightning.tables import TableSource
from llp_lightning.tables.formats.objects import as_frame, beside

_TEXTS_A_BLOCK = 4096


class TextClassifier:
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
        self.record, self.attachments = dict(record or {}), dict(attachments or {})
        self.precision = precision or best_precision(self.encoder.device)
        check_precision(self.precision)
        self._store: VectorStore | None = None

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

    def predict(self, texts: Iterable[Text]) -> list[str | None]:
        """Each text's likeliest class, or None for an empty text. A pair is a tuple of two strings."""
        return [None if np.isnan(row[0]) else self.classes[row.argmax()] for row in self.predict_proba(texts)]

    def predict_proba(self, texts: Iterable[Text]) -> Floats:
        """``[N, C]`` probabilities, with a row of NaN for an empty text."""
        return self.probabilities(as_texts(texts))

    @torch.no_grad()
    def probabilities(self, texts: Sequence[Text], bar: tqdm | None = None) -> Floats:
        """What a fit has left in the cache is not encoded again."""
        if self._store is None or self._store.precision != self.precision:
            self._store = VectorStore(self.encoder, self.precision, keeps=False)
        self.model.embed_with(self._store)
        probabilities, filled = np.full((len(texts), len(self.classes)), np.nan), filled_rows(texts)
        for start in range(0, len(filled), _TEXTS_A_BLOCK):
            places = filled[start : start + _TEXTS_A_BLOCK]
            block = [texts[place] for place in places]
            self.model.check_texts(block)
            with autocast(self.encoder.device, self.precision), self._store.counting(bar):
                probabilities[places] = self.model(block).cpu().double().softmax(-1).numpy()
        return probabilities

    def label(
        self,
        table: TableSource,
        *,
        text_column: str | None = None,
        pair_column: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        """What ``lightning label`` writes: the table, with ``predicted_label``, ``confidence`` and ``p_<class>``.

        A frame comes back as a frame of its own library, and any other table as a pandas DataFrame.
        """
        labelling = Labelling(table, self._known, text_column, pair_column, encoding)
        return beside(table, labelling.header, list(labelling.rows(self)), len(labelling.added))

    def shares(
        self,
        table: TableSource,
        group_column: str | Sequence[str],
        *,
        text_column: str | None = None,
        pair_column: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        """Each group's ``texts`` and ``share_<class>``, with 90% intervals where enough groups checked the model."""
        labelling = Labelling(table, self._known, text_column, pair_column, encoding)
        groups = labelling.count_by(group_column)
        for _ in labelling.rows(self):
            pass
        return as_frame(groups.header, groups.rows(as_given=True), table)

    def audit_sample(
        self,
        table: TableSource,
        size: int = 100,
        seed: int = 0,
        *,
        text_column: str | None = None,
        pair_column: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        """A frame of random texts, with an empty column ``your_label`` to fill in for :meth:`audit`."""
        return as_frame(*draw_sample(table, self._known, size, seed, text_column, pair_column, encoding), table)

    def audit(self, sheet: TableSource, *, encoding: str | None = None) -> Audit:
        """The accuracy, and each class's precision and recall, on a filled sample."""
        texts, labels = read_sheet(sheet, self.classes, encoding)
        return Audit.of(labels, self.predict(texts), self.classes)

    @property
    def _known(self) -> dict[str, Any]:
        return {"classes": self.classes, "pairs": self.model.takes_pairs, "record": self.record}

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model folder, whole or not at all. ``overwrite`` replaces a model, and keeps other files in it."""
        target = Path(path).expanduser()
        folder.check_model_path(target, overwrite)
        save_model(self.model, target, self.record, self.attachments, overwrite)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        device: str | torch.device | None = None,
        precision: Precision | None = None,
        revision: str | None = None,
    ) -> "TextClassifier":
        """Open a model folder, or a model on the hub by ``owner/name``. It runs no code from either."""
        source = folder.locate(path, revision)
        return cls.of_folder(source, folder.read_description(source), device, precision)

    @classmethod
    def of_folder(
        cls,
        source: Path,
        description: Mapping[str, Any],
        device: str | torch.device | None = None,
        precision: Precision | None = None,
    ) -> "TextClassifier":
        model = load_model(source, description).to(best_device() if device is None else device)
        files = [source / name for name in description["attachments"]]
        attachments = {file.name: file.read_bytes().decode(errors="replace") for file in files if file.is_file()}
        return cls(model, description["record"], attachments, precision)
