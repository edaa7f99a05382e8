"""Linear discriminants that score each text without its own label, and the logits that such scores deserve."""

import numpy as np

from llp_lightning._utils.arrays import Floats

# What is added to the covariance, as a share of the mean variance. A few voted texts need more than all texts do.
_SHRINKAGE = 0.6
_SHRINKAGE_OF_CENTROIDS = 4.0
# This share of the scores' variance is added to that within the classes. A common class's tail is longer than a
# normal distribution's, and would else pass for a rare class.
_CAUTION = 0.08
# A class's own texts are taken to score this much above the others' at least. Else doubt could feed on itself, until
# no class was left.
_LEAST_LEAD = 1.5
# Of wider vectors, only the main axes are kept.
_MOST_AXES = 1024


class Discriminants:
    """Scores N texts for C classes. A text's own part in a class's mean is left out, as it would only confirm itself.

    Args:
        values: The texts' vectors, centred, with shape [N, D].
    """

    def __init__(self, values: np.ndarray) -> None:
        if values.shape[1] > _MOST_AXES:
            from sklearn.utils.extmath import randomized_svd

            values = values @ randomized_svd(values, min(_MOST_AXES, len(values)), n_iter=1, random_state=0)[2].T
        variances, directions = np.linalg.eigh(values.T @ values / len(values))
        self._rotated = values @ directions
        self._variances = variances.clip(min=0)
        # Every round of every choice needs these.
        self._lda_variances = self._shrunk(_SHRINKAGE)
        self._lda_lengths = self._squared_lengths(self._lda_variances)

    def by_centroids(self, labels: Floats) -> Floats:
        """Score the texts by their likeness to each class's mean. ``labels`` have a row of zeros for most texts."""
        variances = self._shrunk(_SHRINKAGE_OF_CENTROIDS)
        scores = self._scores(self._means(labels) / variances, labels, self._squared_lengths(variances))
        return (scores - scores.mean(0)) / scores.std(0).clip(min=1e-9)

    def by_lda(self, labels: Floats, weights: Floats) -> Floats:
        """Score the texts by LDA on soft labels for all. Each text counts ``weights`` times in its class's mean."""
        means = self._means(labels)
        within = np.diag(self._lda_variances) - (means.T * _counts(labels)) @ means / len(labels)
        weighted = labels * weights[:, None]
        return self._scores(np.linalg.solve(within, self._means(weighted).T).T, weighted, self._lda_lengths)

    def _shrunk(self, shrinkage: float) -> Floats:
        return self._variances + shrinkage * self._variances.mean() + 1e-12

    def _means(self, labels: Floats) -> Floats:
        return labels.T.astype(self._rotated.dtype) @ self._rotated / _counts(labels)[:, None]

    def _squared_lengths(self, variances: Floats) -> Floats:
        return np.einsum("nd,nd,d->n", self._rotated, self._rotated, 1 / variances)

    def _scores(self, directions: np.ndarray, labels: Floats, squared_lengths: Floats) -> Floats:
        own_parts = squared_lengths[:, None] * labels / _counts(labels)
        return self._rotated @ directions.T.astype(self._rotated.dtype) - own_parts


def _counts(labels: Floats) -> Floats:
    return labels.sum(0) + 0.5


def centred(scores: Floats) -> Floats:
    """Take away each class's mean over the texts, and each text's mean over the classes."""
    return scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean()


def standardized(scores: Floats) -> Floats:
    """Centre some scores, and give them a spread of 1."""
    scores = centred(scores)
    return scores / max(scores.std(), 1e-6)


def log_likelihoods(scores: Floats, labels: Floats) -> Floats:
    """Turn standardized scores into each class's log likelihood, if they are normal within the classes of ``labels``.

    One factor serves all classes. So the scores are never turned toward some other cluster of the texts.
    """
    counts = labels.sum(0) + 1e-3
    means = labels.T @ scores / counts[:, None]
    total = len(counts)
    within = total - counts @ np.square(means).sum(1) / counts.sum()
    leads = max(np.trace(means - means.mean(0)), _LEAST_LEAD * (total - 1))
    factor = leads / (within + _CAUTION * total)
    return factor * (scores - (means.diagonal() + means.mean(0)) / 2)
