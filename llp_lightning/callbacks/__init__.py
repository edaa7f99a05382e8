"""Lightning callbacks."""

from llp_lightning.callbacks.best_epoch import BestEpoch
from llp_lightning.callbacks.last_epochs_loss import LastEpochsLoss
from llp_lightning.callbacks.lops import LOPSCallback
from llp_lightning.callbacks.progress import Progress

__all__ = ["BestEpoch", "LOPSCallback", "LastEpochsLoss", "Progress"]
