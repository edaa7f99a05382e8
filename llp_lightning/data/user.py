"""Data modules for a user's own tables."""

from typing import Any

from llp_lightning.common.errors import option, require
from llp_lightning.common.messages import warn
from llp_lightning.data.base import BagDataModule
from llp_lightning.evidence.corpus import Corpus, LabelledTexts
from llp_lightning.evidence.reading import read_corpus
from llp_lightning.tables.labels import digest_of
from llp_lightning.tables.table import TableSource
from llp_lightning.tables.texts import read_texts


class TextsDataModule(BagDataModule):
    """A table of texts, to label or to test on.

    Args:
        texts: The table: a path, a DataFrame or a Dataset.
        text_column: Its column of texts, if that is neither ``text`` nor the only prose.
        pair_column: Its column of second texts, for pairs, if that is not ``text_pair``.
        test_texts: A table of texts with true labels, which only score the finished model.
        label_column: The column of those labels.
        encoding: That of the text files that are not Unicode. By default it is detected.
    """

    def __init__(
        self,
        texts: TableSource,
        text_column: str | None = None,
        pair_column: str | None = None,
        test_texts: TableSource | None = None,
        label_column: str = "label",
        encoding: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(texts is not None, f"Name the table of texts with {option('texts')}.")
        require(
            test_texts is not None or label_column == "label",
            f"{option('data.label_column')} is only read from {option('data.test_texts')}.",
        )
        self.texts, self.text_column, self.pair_column = texts, text_column, pair_column
        self.test_texts, self.label_column, self.encoding = test_texts, label_column, encoding

    def _evidence(self) -> dict[str, Any]:
        return {}

    def load_corpus(self) -> Corpus:
        columns = {"text_column": self.text_column, "pair_column": self.pair_column}
        return read_corpus(self.texts, encoding=self.encoding, **columns, **self._evidence())

    def load_test(self) -> LabelledTexts | None:
        if self.test_texts is None:
            return None
        test = read_texts(self.test_texts, self.text_column, self.pair_column, self.encoding)
        warn(*test.table.warnings)
        column = test.table.need(self.label_column, "data.label_column")
        labels = [label.strip() for label in test.table.strings(column)]
        rows = [row for row, label in enumerate(labels) if label and not test.empty[row]]
        require(rows, f"{test.table.name}: column {column!r} is empty. Fill in the true labels.")
        learnt = self.trained_on | {digest_of(self.corpus.texts[row]) for row in self.corpus.labelled_rows}
        unseen = [row for row in rows if not learnt or digest_of(test.texts[row]) not in learnt]
        require(unseen, f"The model is trained on all the labels in {test.table.name}. Test it on other texts.")
        if len(unseen) < len(rows):
            warn(f"{test.table.name}: left out, as their labels train the model: {len(rows) - len(unseen):,} texts.")
        return LabelledTexts([test.texts[row] for row in unseen], [labels[row] for row in unseen])


class EvidenceDataModule(TextsDataModule):
    """A table of texts, and whatever is known about them.

    Args:
        proportions: A row a group and a column a class, or one row for all the texts: a path, a DataFrame or a Dataset.
        group_column: The column or columns that name a group. By default, those that both tables have.
        classes: The classes' names. With proportions, their columns, or two names for a single column of shares.
        keywords: A YAML or JSON file or a dict, class to list of words; or a table of ``class`` and ``keyword``.
        descriptions: A sentence a class, in the same forms; a table has ``class`` and ``description``.
        labels: Some texts' classes, to learn from: a table of ``text`` and ``label``, or a filled audit sheet.
            Of a list of tables, each counts, and a later one wins on the same text.
        other: The name of one more class, for the texts that are in none of the others.
        multi_label: Whether a text may have several classes, or none.
        scale: The lowest and the highest rating, if the proportions are each group's mean rating.
    """

    def __init__(
        self,
        texts: TableSource,
        proportions: TableSource | None = None,
        group_column: str | list[str] | None = None,
        classes: list[str] | None = None,
        keywords: TableSource | None = None,
        descriptions: TableSource | None = None,
        labels: list[str] | TableSource | None = None,
        other: str | None = None,
        multi_label: bool = False,
        scale: list[float] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(texts, **kwargs)
        self.proportions, self.group_column, self.keywords = proportions, group_column, keywords
        self._known = {"classes": classes, "descriptions": descriptions, "labels": labels, "other": other}
        self._known |= {"multi_label": multi_label, "scale": scale}

    def _evidence(self) -> dict[str, Any]:
        tables = {"proportions": self.proportions, "keywords": self.keywords}
        return {**tables, "group_column": self.group_column, **self._known}


class KeywordsDataModule(EvidenceDataModule):
    """A table of texts, and a few keywords a class. Each text that they match is a bag of one, of their class."""

    def __init__(self, texts: TableSource, keywords: TableSource, **kwargs: Any) -> None:
        super().__init__(texts, keywords=keywords, **kwargs)
        require(keywords is not None, f"Name the keywords with {option('keywords')}.")


class ProportionsDataModule(EvidenceDataModule):
    """A table of texts, and a table of each group's proportions."""

    def __init__(
        self,
        texts: TableSource,
        proportions: TableSource,
        group_column: str | list[str] | None = None,
        classes: list[str] | None = None,
        keywords: TableSource | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(texts, proportions, group_column, classes, keywords, **kwargs)
        require(proportions is not None, f"Name the table of proportions with {option('proportions')}.")
