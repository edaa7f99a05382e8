"""Losses over bags of predictions. Each gives one value a bag, and [Methods](methods.md#losses) has the equations."""

from llp_lightning.losses.bags import CountRanges, PredictedBags
from llp_lightning.losses.base import BagLoss
from llp_lightning.losses.bounds import generalization_bound
from llp_lightning.losses.builtin import CountLoss, DLLPLoss, LLPSelfCLRLoss, MeanLoss, OracleLoss, SSCLoss, TVLoss

__all__ = [
    "BagLoss",
    "CountLoss",
    "CountRanges",
    "DLLPLoss",
    "LLPSelfCLRLoss",
    "MeanLoss",
    "OracleLoss",
    "PredictedBags",
    "SSCLoss",
    "TVLoss",
    "generalization_bound",
]
