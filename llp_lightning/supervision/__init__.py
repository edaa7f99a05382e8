"""What stands in for labels: bags, keywords and the rules that select pseudo-labels. Arrays in, arrays out."""

from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.learning_order import ProbeRecord
from llp_lightning.supervision.matching import Matches, match_keywords
from llp_lightning.supervision.selectors import (
    LOPS,
    Entropy,
    MCDropout,
    O2UNet,
    OptimalFilter,
    Probability,
    Random,
    RankingSelector,
    Selector,
    Stability,
    Standard,
)

__all__ = [
    "LOPS",
    "Bags",
    "Entropy",
    "MCDropout",
    "Matches",
    "O2UNet",
    "OptimalFilter",
    "Probability",
    "ProbeRecord",
    "Random",
    "RankingSelector",
    "Selector",
    "Stability",
    "Standard",
    "match_keywords",
]
