"""The data sets of the two papers. Each loads from the hub, or from its folder in ``$LLP_LIGHTNING_DATA``."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from llp_lightning.data import sources
from llp_lightning.data.simulated import SimulatedDataModule


class PublicDataModule(SimulatedDataModule):
    """A named data set. ``source`` replaces both its folder and its place on the hub."""

    hub_id: ClassVar[str]
    folder: ClassVar[str]
    #: The hub's headers that are not ``text``, ``text_pair`` and ``label``, with those names.
    hub_columns: ClassVar[dict[str, str]] = {}
    #: The hub's labels that are not the class names, with those names.
    hub_labels: ClassVar[dict[str, str]] = {}

    def load_splits(self) -> Mapping[str, Any]:
        root = os.environ.get("LLP_LIGHTNING_DATA")
        local = Path(root, self.folder).expanduser() if root else None
        source = self.source if self.source is not None else local if local and local.is_dir() else self.hub_id
        return {name: self._renamed(table) for name, table in sources.load_splits(source, self.subset).items()}

    def _renamed(self, table: Any) -> Any:
        for theirs, ours in self.hub_columns.items():
            if theirs in getattr(table, "column_names", ()):
                table = table.remove_columns(ours) if ours in table.column_names else table
                table = table.rename_column(theirs, ours)
        return table

    def class_of(self, label: str) -> str:
        return self.hub_labels.get(label) or self.hub_labels.get(label.lower(), label)


class RottenTomatoes(PublicDataModule):
    """Loads sentences from film reviews (Pang and Lee 2005)."""

    hub_id, folder = "cornell-movie-review-data/rotten_tomatoes", "rotten_tomatoes"
    hub_labels: ClassVar = {"neg": "negative", "pos": "positive"}


class IMDB(PublicDataModule):
    """Loads whole film reviews (Maas et al. 2011)."""

    hub_id, folder = "stanfordnlp/imdb", "imdb"
    hub_labels: ClassVar = {"neg": "negative", "pos": "positive"}


class FinancialPhraseBank(PublicDataModule):
    """Loads sentences from financial news, in three sentiments (Malo et al. 2014)."""

    hub_id, folder = "atrost/financial_phrasebank", "financial_phrasebank"
    hub_columns: ClassVar = {"sentence": "text"}


class Hyperpartisan(PublicDataModule):
    """Loads news articles (Kiesel et al. 2019).

    The hub's training split has 51 of the test articles, which are left out.
    """

    has_leaky_split = True
    hub_id, folder = "jonathanli/hyperpartisan-longformer-split", "hyperpartisan"
    hub_labels: ClassVar = {"0": "mainstream", "false": "mainstream", "1": "hyperpartisan", "true": "hyperpartisan"}


class MedicalQuestionPairs(PublicDataModule):
    """Loads pairs of patients' questions (McCreery et al. 2020)."""

    hub_id, folder = "curaihealth/medical_questions_pairs", "medical_question_pairs"
    hub_columns: ClassVar = {"question_1": "text", "question_2": "text_pair"}
    hub_labels: ClassVar = {"0": "different", "1": "similar"}


class AGNews(PublicDataModule):
    """Loads news snippets on four topics (Zhang et al. 2015)."""

    hub_id, folder = "fancyzhx/ag_news", "ag_news"
    hub_labels: ClassVar = {"World": "world", "Sports": "sports", "Business": "business", "Sci/Tech": "technology"}


class NewsgroupsFine(PublicDataModule):
    """Loads 20 Newsgroups (Lang 1995), in the 17 groups that LOPS uses."""

    hub_id, folder = "SetFit/20_newsgroups", "20newsgroups"
    hub_columns: ClassVar = {"label_text": "label"}

    def class_of(self, label: str) -> str:
        return "" if label in ("misc.forsale", "talk.politics.misc", "talk.religion.misc") else label


class NewsgroupsCoarse(NewsgroupsFine):
    """Loads 20 Newsgroups, in the five topics that LOPS uses."""

    def class_of(self, label: str) -> str:
        if label in ("alt.atheism", "soc.religion.christian", "talk.religion.misc"):
            return "religion"
        return "" if label == "misc.forsale" else label.partition(".")[0]
