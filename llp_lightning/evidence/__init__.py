"""What a user knows about the texts, as bags and as priors on the head. A file a kind; nothing here imports torch."""

from llp_lightning.evidence.class_names import ClassNames
from llp_lightning.evidence.corpus import Corpus, Evidence, LabelledTexts, Prior, gather
from llp_lightning.evidence.keywords import Keywords
from llp_lightning.evidence.proportions import Proportions
