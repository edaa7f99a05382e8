"""A trained classifier: strings in, class names out."""

import atexit
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, cast

import torch

from llp_lightning._utils.errors import InputError, option, require
from llp_lightning._utils.messages import say, warn
from llp_lightning._utils.precisions import Precision, check_placement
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
from llp_lightning.models.storage import graphs_of, load_model, save_model
from llp_lightning.models.text_model import TextModel
from llp_lightning.reporting.card import model_card
from llp_lightning.reporting.shares.findings import table_of_changes
from llp_lightning.reporting.shares.table import SharesTable
from llp_lightning.reporting.templating import REPORT
from llp_lightning.reporting.verdict import Verdict


class TextClassifier(TorchPredictor):
    """A trained model, which takes strings and gives class names. `fit` returns one, and so does `load`.

    It may be called from several threads, which take turns.

    Attributes:
        record: A dict about the fit. `record["summary"]` says what the model learnt from and how good it is, and
            `record["details"]` how it was made. `record["warnings"]` has its warnings, `record["metrics"]` its numbers,
            and `record["recipe"]` the recipe that ran. `record["metrics"]["expected_accuracy"]` is a fraction or None.
            `record["accuracy_curve"]` lists `min_confidence`, the share that it leaves `kept`, and their `accuracy`.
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
        #: Files that are saved with the model, as name and text.
        self.attachments = dict(attachments or {})
        self._folder: ModelFolder | None = None

    def attachment(self, name: str) -> str | None:
        return self.attachments.get(name)

    @property
    def classes(self) -> list[str]:
        """The C class names, in the order of `predict_proba`'s columns."""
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
        """Label a table, as `lightning label` does.

        Args:
            table: The texts.
            proportions: The [known counts](report.md#which-of-my-texts-are-the-complaints) of the texts' groups, which
                then inform the labels.
            min_confidence: The confidence below which `predicted_label` is left empty.
            explain: Whether to add the column `because`, with the words that weighed most.
            unlike: Whether to add the columns [`unlike` and `theme`](loop.md#3-what-is-new), for texts unlike those of
                training.
            group_column: The key of `proportions`. None is the columns that both tables have.
            text_column: The column of texts. None is the one that the model was trained on, and else as for `fit`.
            pair_column: The column of second texts, for pairs. None is found in the same way.
            encoding: The encoding of a text file, as for `fit`.

        Returns:
            The table with the columns that the command writes, such as `predicted_label`, `confidence` and `p_<class>`.
            A frame gives a frame of its own library, and keeps its index and types. Any other table gives a pandas
            DataFrame.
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
        """Make a small, picklable [function for any engine](lakes.md#in-any-other-engine), which labels batches.

        It refers to the folder that the model was loaded from or saved to. A model without one is saved to a temporary
        folder, which lasts as long as this process. A process keeps the last two models that labellers opened. A batch
        is only a part of a group, so a labeller takes no `proportions`.

        Args:
            min_confidence: The confidence below which `predicted_label` is left empty.
            explain: Whether to add the column `because`.
            unlike: Whether to add the columns `unlike` and `theme`. Themes are found in each batch by itself.
            text_column: The column of texts. None is the one that the model was trained on, or `text`.
            pair_column: The column of second texts, for pairs. None is the one that the model was trained on.
            device: Where each worker runs the model, as for `load`.

        Returns:
            A function from an Arrow table or record batch to one of the same kind, with the columns of `label`.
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
        """Estimate each class's share of a table's texts, as `lightning shares` does.

        Args:
            table: The texts.
            group_column: The column or columns that are the groups' key.
            period: The [period](loop.md#4-what-changed) of a row, which is `day`, `week`, `month`, `quarter` or `year`.
                It adds each `change_<class>`.
            date_column: The column of dates, for `period`.
            audit: A filled sample of `table`. It corrects the rows that it covers, and gives those intervals.
            text_column: The column of texts, as for `label`.
            pair_column: The column of second texts, as for `label`.
            encoding: The encoding of a text file, as for `fit`.

        Returns:
            A row for each group, with its `texts`, each `share_<class>` with the ends of its 90% interval, and the
            [`basis`](report.md#what-stands-behind-an-interval) of those. The ends are empty where that is `none`. A
            frame gives a frame of its own library, and any other table a pandas DataFrame.
        """
        columns = TextColumns(text_column, pair_column, encoding)
        shares = self._count(table, columns, group_column, period, date_column, audit)
        return as_frame(shares.header, shares.rows(), table, shares.types)

    def changes(
        self,
        table: TableSource,
        group_column: str | Sequence[str] | None = None,
        period: str = "month",
        date_column: str | None = None,
        audit: TableSource | None = None,
        *,
        text_column: str | None = None,
        pair_column: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        """List [what rose or fell](loop.md#4-what-changed), as the page and the workbook of `lightning shares` do.

        Args:
            table: The texts.
            group_column: The column or columns that are the groups' key.
            period: `day`, `week`, `month`, `quarter` or `year`.
            date_column: The column of dates.
            audit: A filled sample of `table`, as for `shares`.
            text_column: The column of texts, as for `label`.
            pair_column: The column of second texts, as for `label`.
            encoding: The encoding of a text file, as for `fit`.

        Returns:
            A frame with every trend and each marked change from one period to the next, the best evidence first. Its
            columns are the key, which is empty for all the groups together, `class`, `kind`, `from`, `to`, `change`,
            `change_low`, `change_high` and `marked`.
        """
        require(period, f"Changes need a {option('period')}. Without one, use `shares`.")
        columns = TextColumns(text_column, pair_column, encoding)
        header, types, rows = table_of_changes(self._count(table, columns, group_column, period, date_column, audit))
        return as_frame(header, rows, table, types)

    def _count(self, table: TableSource, columns: TextColumns, *by: Any) -> SharesTable:
        labelling = Labelling(table, self, columns)
        labelling.count_by(*by)
        labelling.run(self)
        shares = labelling.shares(as_given=True)
        if shares.withheld:
            say(f"For intervals, fill in audit_sample(table, {shares.audit_size}), and pass it as {option('audit')}.")
        return shares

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
        """Draw a sheet of texts for a person to label, which is the one that `lightning audit` writes.

        Args:
            table: The texts to draw from.
            size: How many texts to draw.
            seed: The seed that decides which texts are drawn.
            least_sure: Whether to draw the texts whose labels would teach most, and not a random sample. That sheet is
                for `fit` alone.
            text_column: The column of texts, as for `label`.
            pair_column: The column of second texts, as for `label`.
            encoding: The encoding of a text file, as for `fit`.

        Returns:
            The texts, with an empty column `your_label` to fill in for `audit`. A frame gives a frame of its own
            library, and any other table a pandas DataFrame.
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
        """Score the model on a filled sample, and add the result to its verdict and to the report that `save` writes.

        Args:
            sheet: A sample whose `your_label` is filled in.
            against: An older model, or its folder. The result then has the `gain` over it, with `value`, `low` and
                `high`.
            encoding: The encoding of a text file, as for `fit`.

        Returns:
            An object with the `accuracy`, and with `precision` and `recall` by class. Each has a `value`, the ends
            `low` and `high` of its 95% interval, and the counts `right` and `of`. `skipped` counts the rows without a
            label, `guessing` is the accuracy of the best single answer, and `rating_error` is the mean error of
            ratings. The `outcome` is `passed`, `weak`, `unclear` or `rejected`, and goes into the model's `record`.
        """
        old = TextClassifier.load(against) if isinstance(against, str | os.PathLike) else against
        require(isinstance(old, TextClassifier | None), f"{option('against')} must be a model, or its folder.")
        older = Audited(old, old) if old else None
        audit, self.attachments[REPORT], self.record = score_sheet(sheet, Audited(self, self), older, encoding)
        return audit

    def distil(
        self,
        table: TableSource,
        layers: int = 3,
        *,
        text_column: str | None = None,
        pair_column: str | None = None,
        encoding: str | None = None,
    ) -> "TextClassifier":
        """Teach [a small model](lakes.md#a-small-student) to give this one's answers, as `lightning distil` does.

        Args:
            table: Some thousands of texts like those that it will label. They need no labels.
            layers: How many of the encoder's first layers it has.
            text_column: The column of texts, as for `label`.
            pair_column: The column of second texts, as for `label`.
            encoding: The encoding of a text file, as for `fit`.

        Returns:
            A new classifier, which is not saved yet. Its `record["metrics"]` has its `teacher_agreement`.
        """
        # Training builds on this class, and takes seconds to import.
        training = import_module("llp_lightning.training.distil")
        student = training.distil(self, table, layers, TextColumns(text_column, pair_column, encoding))
        return cast(TextClassifier, student)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the [model folder](reference.md#the-model-folder).

        Args:
            path: The folder, which is written whole or not at all.
            overwrite: Whether to replace a model that is there. Other files in its folder stay.
        """
        target = Path(path).expanduser()
        folder.check_model_path(target, overwrite)
        save_model(self.model, target, self.record, self.attachments, model_card, overwrite)
        self._folder = ModelFolder.open(target.absolute())

    def export(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the folder [to serve](serving.md), which needs only onnxruntime and tokenizers.

        It holds `model.onnx`, `tokenizer.json` and `classes.json`.

        Args:
            path: The folder, which is written whole or not at all.
            overwrite: Whether to replace an export that is there. Other files in its folder stay.
        """
        target = Path(path).expanduser()
        folder.check_export_path(target, overwrite)
        warn(*Verdict.of(self).cautions)
        export_model(partial(graphs_of, self.model), target, overwrite)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        device: str | torch.device | None = None,
        precision: Precision | None = None,
        revision: str | None = None,
    ) -> "TextClassifier":
        """Open a stored model. This runs no code from its files.

        Args:
            path: A model folder, a `.ckpt` or, where there is none, `owner/name` on the Hugging Face hub.
            device: Where the model runs. None is the CPU for an int8 model, and else the fastest device.
            precision: One of `int8`, `32-true`, `bf16-mixed` and `16-mixed`. None is the model's own, or the fastest on
                the device.
            revision: A branch, tag or commit on the hub.

        Returns:
            The classifier.
        """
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
