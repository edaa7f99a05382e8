"""A trained classifier: strings in, class names out."""

import atexit
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import torch

from llp_lightning._utils.errors import InputError, option, require
from llp_lightning._utils.precisions import EXACT, Precision, check_placement
from llp_lightning.inference.audits.auditing import Audited, score_sheet
from llp_lightning.inference.audits.drawing import draw_sample
from llp_lightning.inference.audits.scores import Audit
from llp_lightning.inference.columns import TextColumns
from llp_lightning.inference.labeller import Labeller, ModelAddress
from llp_lightning.inference.labelling import Additions, Labelling
from llp_lightning.inference.torch_predictor import TorchPredictor, on_best_device
from llp_lightning.io.formats.objects import as_frame, with_new_columns
from llp_lightning.io.table import TableSource
from llp_lightning.models import folder
from llp_lightning.models.checkpoints import load_checkpoint_model
from llp_lightning.models.export import export_model
from llp_lightning.models.folder import ModelFolder
from llp_lightning.models.storage import load_model, save_model
from llp_lightning.models.text_model import TextModel
from llp_lightning.reporting.card import model_card
from llp_lightning.reporting.templating import REPORT


class TextClassifier(TorchPredictor):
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
        super().__init__(model, precision)
        self.record = dict(record or {})
        self.attachments = dict(attachments or {})
        self._folder: ModelFolder | None = None

    def attachment(self, name: str) -> str | None:
        return self.attachments.get(name)

    @property
    def classes(self) -> list[str]:
        return self.model.classes

    @classes.setter
    def classes(self, names: Sequence[str]) -> None:
        self.model.classes = list(names)

    @property
    def head(self) -> torch.nn.Module:
        return self.model.head

    def __repr__(self) -> str:
        return f"TextClassifier(classes={self.classes}, encoder={self.encoder.name!r})"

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
        labelling = Labelling(table, self, columns, Additions(min_confidence, explain, unlike))
        if proportions is not None:
            labelling.inform_by(proportions, group_column)
        return with_new_columns(table, labelling.header, list(labelling.rows(self)), len(labelling.added))

    def labeller(
        self,
        *,
        min_confidence: float | None = None,
        explain: bool = False,
        unlike: bool = False,
        text_column: str | None = None,
        pair_column: str | None = None,
        device: str | None = None,
    ) -> Labeller:
        """Return a small, picklable function that adds :meth:`label`'s columns to an Arrow table or record batch.

        Each process loads the model once, from the folder that it was loaded from or saved to. A model without one is
        saved to a temporary folder, which lasts as long as this process.
        """
        additions = Additions(min_confidence, explain, unlike)
        additions.check(self)
        source = self.stored_folder()
        asked = self.model.vector_precision
        precision = None if asked == source.description.precision else asked
        check_placement(precision, device)
        address = ModelAddress(str(source.path.absolute()), source.digest, device, precision)
        return Labeller(address, TextColumns(text_column, pair_column), additions)

    def stored_folder(self) -> ModelFolder:
        """Return a folder that holds this model as it is now, which is a temporary one if there is no other."""
        if (known := self._folder) and known.description.classes == self.classes:
            # It may have been deleted or replaced since.
            with suppress(InputError):
                if ModelFolder.open(known.path).digest == known.digest:
                    return known
        temporary = Path(mkdtemp(prefix="llp-lightning-"))
        atexit.register(shutil.rmtree, temporary, ignore_errors=True)
        self.save(temporary)
        return ModelFolder.open(temporary)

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
        save_model(self.model, target, self.record, self.attachments, model_card, overwrite)
        self._folder = ModelFolder.open(target.absolute())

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
        return cls(on_best_device(model, device, precision), precision=precision)

    @classmethod
    def of_folder(
        cls, source: ModelFolder, device: str | torch.device | None = None, precision: Precision | None = None
    ) -> "TextClassifier":
        check_placement(precision, device)
        model = on_best_device(load_model(source), device, precision)
        # An audit gives a report to a model that had none.
        texts = {Path(name).name: source.attachment(name) for name in [*source.attachment_names, REPORT]}
        attachments = {name: text for name, text in texts.items() if text is not None}
        classifier = cls(model, source.record, attachments, precision)
        classifier._folder = replace(source, path=source.path.absolute())
        return classifier
