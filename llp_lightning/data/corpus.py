"""What a data module loads."""

from dataclasses import dataclass, field, replace

from llp_lightning.errors import listed, require
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.matching import Matches
from llp_lightning.tables import TableSource, read_keywords
from llp_lightning.tables.group_warnings import given_keywords
from llp_lightning.texts import Text


@dataclass(frozen=True)
class Corpus:
    """Everything that training may see. It holds no true labels.

    Attributes:
        classes: The class names.
        texts: The texts that the bags' rows point at.
        train: The bags to learn from.
        validation: Bags that are never trained on.
        matches: Where keywords occur in the texts.
        pseudo_labelled: Whether the bags are single texts with their keywords' class, for want of proportions.
        row_numbers: Each text's row as its owner sees it, if that is not its place counted from 1.
        group_names: What to call each group, by the row of its first text.
        columns: The headers that the texts were under.
        notes: How the data was read.
        warnings: What may spoil the result.
    """

    classes: list[str]
    texts: list[Text]
    train: Bags | None = None
    validation: Bags | None = None
    matches: Matches | None = None
    pseudo_labelled: bool = False
    row_numbers: list[int] | None = None
    group_names: dict[int, str] = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def with_keywords(self, keywords: TableSource) -> "Corpus":
        """This corpus with the keywords' matches. If it has no bags, each matched text becomes one."""
        found = read_keywords(keywords, self.texts, self.classes or None)
        notes, warnings = self.notes + found.notes, given_keywords(self.warnings) + found.warnings
        corpus = replace(self, classes=found.classes, matches=found.matches, notes=notes, warnings=warnings)
        if self.train is not None:
            return corpus
        bare = [name for number, name in enumerate(found.classes) if number not in found.matches.owners]
        require(not bare, f"There are no keywords for {listed(bare)}. Add some.")
        return replace(
            corpus, train=Bags.of_single_texts(found.matches.labels, len(found.classes)), pseudo_labelled=True
        )

    def row_number(self, row: int) -> int:
        return self.row_numbers[row] if self.row_numbers else row + 1


@dataclass(frozen=True)
class LabelledTexts:
    """Texts with their true classes' names, to score a model on."""

    texts: list[Text]
    labels: list[str]
