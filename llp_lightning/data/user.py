"""Data modules for a user's own tables."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from llp_lightning._utils.errors import counted, option, require
from llp_lightning._utils.messages import warn
from llp_lightning._utils.texts import Text
from llp_lightning.data.base import BagDataModule
from llp_lightning.evidence.corpus import Corpus, LabelledTexts
from llp_lightning.evidence.kinds import EVIDENCE_OPTIONS, TEXT_OPTIONS, TEXTS, takes_options
from llp_lightning.evidence.reading import read_corpus
from llp_lightning.io.labels.sheets import digest_of
from llp_lightning.io.table import TableSource
from llp_lightning.io.texts import read_texts


class TextsDataModule(BagDataModule):
    """Reads a table of texts, to label or to test on."""

    @takes_options((TEXTS, *TEXT_OPTIONS), passes_on=True)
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
        """Name the tables. They are read when they are first needed.

        Args:
            test_texts: A table of texts with true labels, which only score the finished model.
            label_column: The column of those labels.
        """
        super().__init__(**kwargs)
        require(texts is not None, f"Name the table of texts with {option('texts')}.")
        require(
            test_texts is not None or label_column == "label",
            f"{option('data.label_column')} is only read from {option('data.test_texts')}.",
        )
        self._inputs: dict[str, Any] = {
            "texts": texts,
            "text_column": text_column,
            "pair_column": pair_column,
            "encoding": encoding,
        }
        self.test_texts, self.label_column = test_texts, label_column

    def load_corpus(self) -> Corpus:
        return read_corpus(self._inputs)

    def predict_texts(self) -> Sequence[Text]:
        """Return all the texts, also where the corpus is only a sample of them. A hidden row's is empty."""
        return self._all_texts if self.corpus.is_sample or self.corpus.has_hidden_rows else self.corpus.texts

    @cached_property
    def _all_texts(self) -> list[Text]:
        read = read_texts(self._inputs["texts"], *(self._inputs[declared.name] for declared in TEXT_OPTIONS))
        are_hidden = [number in read.table.hidden.rows for number in read.table.row_numbers]
        if any(are_hidden):
            warn(f"{read.table.name} hides {counted(sum(are_hidden), 'row')}, whose texts and labels are left empty.")
        empty: Text = "" if len(read.columns) == 1 else ("", "")
        return [empty if is_hidden else text for text, is_hidden in zip(read.texts, are_hidden, strict=True)]

    def load_test(self) -> LabelledTexts | None:
        if self.test_texts is None:
            return None
        test = read_texts(self.test_texts, *(self._inputs[declared.name] for declared in TEXT_OPTIONS))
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
    """Reads a table of texts, and whatever is known about them."""

    @takes_options(EVIDENCE_OPTIONS, passes_on=True)
    def __init__(self, texts: TableSource, proportions: TableSource | None = None, **kwargs: Any) -> None:
        """Name the tables. They are read when they are first needed.

        Args:
        """
        evidence = _take_evidence(kwargs)
        super().__init__(texts, **kwargs)
        self._inputs |= {"proportions": proportions, **evidence}


def _take_evidence(arguments: dict[str, Any]) -> dict[str, Any]:
    """Remove the options of the evidence from these arguments, and return them."""
    return {declared.name: arguments.pop(declared.name) for declared in EVIDENCE_OPTIONS if declared.name in arguments}


class KeywordsDataModule(EvidenceDataModule):
    """Reads a table of texts, and a few keywords a class, which it requires.

    Each text that they match is a bag of one, of their class.
    """

    def __init__(self, texts: TableSource, keywords: TableSource, **kwargs: Any) -> None:
        super().__init__(texts, keywords=keywords, **kwargs)
        require(keywords is not None, f"Name the keywords with {option('keywords')}.")


class ProportionsDataModule(EvidenceDataModule):
    """Reads a table of texts, and a table of each group's proportions, which it requires."""

    def __init__(
        self,
        texts: TableSource,
        proportions: TableSource,
        group_column: str | list[str] | None = None,
        classes: list[str] | None = None,
        keywords: TableSource | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(texts, proportions, group_column=group_column, classes=classes, keywords=keywords, **kwargs)
        require(proportions is not None, f"Name the table of proportions with {option('proportions')}.")
