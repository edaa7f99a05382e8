"""Your own selector:  lightning fit --texts T --keywords K --self_train.selector my_selector.NeverForgotten"""

import numpy as np

from llp_lightning.supervision import ProbeRecord, Selector


class NeverForgotten(Selector):
    """Keeps the texts that the probe predicted right in every epoch from ``epoch`` on."""

    def __init__(self, epoch: int = 2) -> None:
        self.epoch = epoch

    def select(self, record: ProbeRecord, generator: np.random.Generator) -> np.ndarray:
        return np.all(record.correct[self.epoch - 1 :], axis=0)
