"""Lightning callbacks."""

from llp_lightning.callbacks.best_epoch import BestEpoch
from llp_lightning.callbacks.progress import Progress

__all__ = ["BestEpoch", "Progress"]
