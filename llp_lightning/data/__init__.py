"""LightningDataModules, and the batches that they give."""

from llp_lightning.data.base import BagDataModule
from llp_lightning.data.batches import BagBatch, TextBatch
from llp_lightning.data.public import (
    IMDB,
    AGNews,
    FinancialPhraseBank,
    Hyperpartisan,
    MedicalQuestionPairs,
    NewsgroupsCoarse,
    NewsgroupsFine,
    RottenTomatoes,
)
from llp_lightning.data.simulated import SimulatedDataModule
from llp_lightning.data.user import EvidenceDataModule, KeywordsDataModule, ProportionsDataModule, TextsDataModule
from llp_lightning.evidence.corpus import Corpus, LabelledTexts

__all__ = [
    "IMDB",
    "AGNews",
    "BagBatch",
    "BagDataModule",
    "Corpus",
    "EvidenceDataModule",
    "FinancialPhraseBank",
    "Hyperpartisan",
    "KeywordsDataModule",
    "LabelledTexts",
    "MedicalQuestionPairs",
    "NewsgroupsCoarse",
    "NewsgroupsFine",
    "ProportionsDataModule",
    "RottenTomatoes",
    "SimulatedDataModule",
    "TextBatch",
    "TextsDataModule",
]
