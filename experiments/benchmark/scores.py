"""One cell of the accuracy suite: the default recipe's head, and its rivals on the same vectors."""

import numpy as np
import torch
from sklearn.metrics import f1_score
from torch import Tensor

from llp_lightning.callbacks.frozen_vectors import frozen_embedder
from llp_lightning.data import SimulatedDataModule
from llp_lightning.evidence.class_names import signal_of_names
from llp_lightning.losses import BagLoss, DLLPLoss, PredictedBags
from llp_lightning.models.heads.features import Features
from llp_lightning.models.heads.linear import fit_path
from llp_lightning.modules import LLPModule
from llp_lightning.modules.metrics import class_numbers
from llp_lightning.supervision import Bags
from llp_lightning.training.fit_head import fit_head, install_head
from llp_lightning.training.head_search import HeadSearch
from llp_lightning.training.settings import SelectOptions

_BINS = 10


class CopyLoss(BagLoss):
    """Cross-entropy, with a bag's shares as the soft label of each of its texts."""

    def forward(self, bags: PredictedBags) -> Tensor:
        return -(bags.target_shares * bags.mean(bags.logits.log_softmax(-1))).sum(-1)


def calibration_error(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten equally full bins."""
    confidence = probabilities.max(1)
    excess = (confidence - (probabilities.argmax(1) == labels))[confidence.argsort()]
    return float(sum(abs(part.sum()) for part in np.array_split(excess, _BINS)) / len(labels))


class Cell:
    """``module`` is built for the data's classes, and its head is overwritten."""

    def __init__(self, data: SimulatedDataModule, module: LLPModule) -> None:
        assert data.test_set is not None
        self.data, self.module, self.bags = data, module, data.training_bags(0)
        self.test_vectors = module.vectors()(data.test_set.texts)
        self.test_labels = np.array(class_numbers(data.test_set.labels, data.classes))
        self.features = Features.in_place_of(module.vectors()(data.texts_in(self.bags)))

    def ours(self) -> dict[str, float]:
        corpus, module = self.data.corpus, self.module
        names, embed = [signal_of_names(corpus)], frozen_embedder(module, module.device)
        search = HeadSearch(SelectOptions(), module.loss, self.data.seed)
        fitted = fit_head(corpus, names, None, embed, search, self.bags, measure_error=False)
        install_head(fitted.head, module)
        return {"ours": self._f1(), "calibration": 100 * calibration_error(self._probabilities(), self.test_labels)}

    def rivals(self) -> dict[str, float]:
        bags = self.bags.renumbered()
        penalties = [strength / len(self.data.classes) for strength in SelectOptions().strengths]
        return {
            "dllp": self._best(bags, DLLPLoss(), penalties),
            "copy": self._best(bags, CopyLoss(), penalties),
        }

    def ceiling(self) -> dict[str, float]:
        bags = Bags.of_single_texts(self.data.true_labels()[self.bags.rows], len(self.data.classes))
        return {"ceiling": self._best(bags, DLLPLoss(), [10, 3, 1, 0.3, 0.1, 0.03, 0.01, 0.003])}

    def _best(self, bags: Bags, loss: BagLoss, penalties: list[float]) -> float:
        """Rivals get what no user has: the test labels choose their penalty."""
        scores = []
        for linear in fit_path(self.features.values, bags, loss, penalties, basis=self.features.total_basis):
            install_head(self.features.head(linear), self.module)
            scores.append(self._f1())
        return max(scores)

    @torch.no_grad()
    def _probabilities(self) -> np.ndarray:
        return self.module.head(self.test_vectors.to(self.module.device)).softmax(-1).cpu().numpy()

    def _f1(self) -> float:
        return 100 * f1_score(self.test_labels, self._probabilities().argmax(1), average="weighted")
