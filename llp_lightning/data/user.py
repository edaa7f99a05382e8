"""Data modules for a user's own tables."""

from typing import Any

from llp_lightning.common.errors import option, require
from llp_lightning.common.messages import warn
from llp_lightning.data.base import BagDataModule
from llp_lightning.evidence import Corpus, LabelledTexts
from llp_lightning.evidence.reading import read_corpus
from llp_lightning.tables import TableSource, read_texts


class TextsDataModule(BagDataModule):
    """A table of texts, to label or to test on.

    Args:
        texts: The table: a path, a DataFrame or a Dataset.
        text_column: Its column of texts, if that is neither ``text`` nor the only prose.
        pair_column: Its column of second texts, for pairs, if that is not ``text_pair``.
        test_texts: A table of texts with true labels, which only score the finished model.
        label_column: The column of those labels.
        encoding: That of the text files that are not UTF-8 or UTF-16.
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
        return LabelledTexts([test.texts[row] for row in rows], [labels[row] for row in rows])


class KeywordsDataModule(TextsDataModule):
    """A table of texts, and a few keywords a class. Each text that they match is a bag of one, of their class.

    Args:
        keywords: A YAML or JSON file or a dict, class to list of words; or a table of ``class`` and ``keyword``.
    """

    def __init__(self, texts: TableSource, keywords: TableSource, **kwargs: Any) -> None:
        super().__init__(texts, **kwargs)
        require(keywords is not None, f"Name the keywords with {option('keywords')}.")
        self.keywords = keywords

    def _evidence(self) -> dict[str, Any]:
        return {"keywords": self.keywords}


class ProportionsDataModule(TextsDataModule):
    """A table of texts, and a table of each group's proportions.

    Args:
        proportions: A row a group and a column a class: a path, a DataFrame or a Dataset.
        group_column: The column or columns that name a group. By default, those that both tables have.
        classes: The columns that are classes, or two names for a single column of shares.
        keywords: A few words for some or all of the classes, as for ``KeywordsDataModule``.
    """

    def __init__(
        self,
        texts: TableSource,
        proportions: TableSource,
        group_column: str | list[str] | None = None,
        classes: list[str] | None = None,
        keywords: TableSource | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(texts, **kwargs)
        require(proportions is not None, f"Name the table of proportions with {option('proportions')}.")
        self.proportions, self.group_column, self._class_names = proportions, group_column, classes
        self.keywords = keywords

    def _evidence(self) -> dict[str, Any]:
        grouping = {"group_column": self.group_column, "classes": self._class_names}
        return {"proportions": self.proportions, "keywords": self.keywords, **grouping}
