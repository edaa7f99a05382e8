"""Learning from label proportions as a scikit-learn estimator. The recipe ``select`` fits its head with it."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import torch
import xxhash
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.errors import InputError, listed, require
from llp_lightning._utils.messages import log
from llp_lightning._utils.randomness import Stream
from llp_lightning._utils.texts import cell_text
from llp_lightning.io.keys import key_text
from llp_lightning.io.proportions.keyed_rows import read_keyed_rows
from llp_lightning.io.table import TableSource
from llp_lightning.losses import BagLoss, CountLoss
from llp_lightning.models.heads.candidates import STRENGTHS, Candidates
from llp_lightning.models.heads.features import Basis, Features
from llp_lightning.models.heads.held_out import HeldOut
from llp_lightning.models.heads.linear import Linear, Rows, SparseRows
from llp_lightning.models.heads.refining import refine_head
from llp_lightning.models.heads.search import FOLDS, check_search, search
from llp_lightning.supervision.bags import Bags


class Center(NamedTuple):
    """A head that the penalty may pull toward, in place of zero.

    Attributes:
        log_odds: How much likelier than zero it is to be the best centre, before the bags have their say.
        weights: Gives its weights, with shape [classes, dimensions], in the space of some features.
    """

    log_odds: float
    weights: Callable[[Features], Tensor]


class BagClassifier(ClassifierMixin, BaseEstimator):
    """A linear [scikit-learn classifier](scikit-learn.md) of single rows, learnt from each group's proportions.

    It prints nothing, and warns by Python's `warnings`.

    Args:
        strengths: The L2 penalties to try. Held-out groups weigh them, and the heads are averaged.
        folds: The number of parts that the groups are split into.
        loss: The loss, which gives a value for each group. None is `CountLoss()`.
        scaling: `rows` scales each row to unit length, as suits embeddings and word counts. `columns` gives each column
            unit variance, as suits tabular data. `auto` is `rows` for a sparse matrix, and else `columns`.
        random_state (int | RandomState): The seed that decides the folds.
        basis: The covariance along which the penalty is milder. It is `total`, `within` or `none`, as in [the
            recipe](methods.md#the-recipe-select). None lets held-out groups choose.
        refine: Whether held-out groups may add the second stage, which learns from where the single rows lie.

    Attributes:
        classes_: The classes, sorted, with shape [C].
        held_out_error_: How far off the shares are in groups that had no say in the fit. It is None for one group.
        constant_error_: The same error for always guessing the average.
        strength_: The penalty, as a weighted geometric mean of `strengths`.
        basis_: The basis with the most weight.

    Examples:
        >>> counts = {"a": {"high": 3, "low": 1}, "b": {"high": 1, "low": 3}}
        >>> X = [[5], [6], [7], [1], [6], [0], [1], [2]]
        >>> BagClassifier().fit(X, list("aaaabbbb"), proportions=counts).predict([[7], [0]]).tolist()
        ['high', 'low']
    """

    __metadata_request__fit: ClassVar = {"groups": UNUSED, "proportions": True}

    def __init__(
        self,
        strengths: Sequence[float] = STRENGTHS,
        folds: int = FOLDS,
        loss: BagLoss | None = None,
        scaling: Literal["auto", "rows", "columns"] = "auto",
        random_state: Any = 0,
        basis: Basis | None = None,
        refine: bool = True,
    ) -> None:
        self.strengths = strengths
        self.folds = folds
        self.loss = loss
        self.scaling, self.random_state = scaling, random_state
        self.basis, self.refine = basis, refine

    def fit(self, X: Any, groups: Any, proportions: TableSource = None) -> Self:
        """Learn from the groups' proportions. The result does not depend on the order of the rows.

        Args:
            X (array | sparse matrix): The rows, with shape [N, D].
            groups (sequence | frame): Each row's key. A key of several parts is a tuple, or a frame's row.
            proportions: A table or a dict, as for `llp.fit`. It is required. Its key is found by header, or else by its
                values.

        Returns:
            This estimator.
        """
        require(self.scaling in ("auto", "rows", "columns"), "scaling must be 'auto', 'rows' or 'columns'.")
        require(proportions is not None, "Pass each group's shares as proportions; in a Pipeline, STEP__proportions.")
        X = validate_data(self, X, accept_sparse="csr", dtype=(np.float32, np.float64))
        found, classes = read_keyed_rows(groups, proportions, X.shape[0])
        log(*found.notes)
        for warning in found.warnings:
            warnings.warn(warning, stacklevel=2)
        # Sums follow the order of the rows, so the rows' own values decide that order.
        rows = np.argsort(_digests(X), kind="stable")
        X, bags = X[rows], replace(found.bags, rows=rows.argsort()[found.bags.rows])
        self.scaler_ = Normalizer().set_output(transform="default").fit(X) if issparse(X) else None
        if self.scaling == "columns" or (self.scaling == "auto" and not issparse(X)):
            self.scaler_ = StandardScaler(with_mean=not issparse(X)).set_output(transform="default").fit(X)
        order = np.argsort(classes, kind="stable")
        self.classes_ = classes[order]
        self.proportions_ = proportions
        bags = replace(bags, lower=bags.lower[:, order], upper=bags.upper[:, order])
        self.group_sizes_ = dict(zip(map(key_text, found.keys), bags.sizes.tolist(), strict=True))
        # The folds follow the order of the groups. Scaled values decide that, so that a column's unit has no say.
        scaled = self._scaled(X)
        row_sums = (scaled @ torch.ones(X.shape[1], 1))[:, 0].double().numpy()
        bags = replace(bags, rows=bags.rows[np.lexsort((bags.rows, bags.index))]).sorted_by(row_sums)
        return self.fit_bags(Features.in_place_of(scaled, standardize=self.scaler_ is None), bags)

    def fit_bags(
        self,
        features: Features,
        bags: Bags,
        centers: Mapping[str, Center] | None = None,
        judge: bool = True,
        always: Bags | None = None,
    ) -> Self:
        """Fit to bags that are already read. This sets ``head_``, its ``linear_``, and ``trust_`` in each centre.

        Args:
            features: A row for each text that the bags point at.
            bags: What to learn from. They are held out in turn, to weigh the candidate heads.
            centers: Heads that the penalty may pull toward, by name.
            judge: Whether to measure the nested error too, as ``held_out_``.
            always: More bags to learn from, which are never held out.
        """
        check_search(self.strengths, self.folds, self.basis)
        loss = self.loss or CountLoss()
        centers = centers or {}
        require(
            isinstance(loss, BagLoss) and not (loss.needs_labels or loss.needs_embeddings),
            f"loss must be a BagLoss that reads only predictions and proportions, such as TVLoss(), not {loss!r}.",
        )
        starts = [(None, 0.0), *((center.weights(features), center.log_odds) for center in centers.values())]
        strengths = tuple(np.unique(self.strengths)[::-1].tolist())
        candidates = Candidates(features.values, loss, features.bases(bags, self.basis), starts, strengths)
        state = self.random_state
        seed = state if isinstance(state, int | np.integer) else check_random_state(state).randint(2**31)
        generator = np.random.default_rng([int(seed), Stream.FOLDS])
        covariance = features.covariance if self.refine else None
        refine = None if covariance is None else partial(refine_head, torch.as_tensor(features.values), covariance)
        choice, self.held_out_ = search(candidates, refine, bags, self.folds, generator, judge, always)
        self.linear_ = choice.head
        self.head_ = features.head(choice.head)
        self.refinement_ = choice.refinement
        weights = choice.weights.items()
        self.held_out_error_ = self.held_out_.error if self.held_out_ else None
        self.constant_error_ = self.held_out_.constant_error if self.held_out_ else None
        self.strength_ = math.exp(sum(path_weights @ np.log(path.strengths) for path, path_weights in weights))
        self.basis_ = max(candidates.bases, key=lambda name: sum(w.sum() for path, w in weights if path.basis == name))
        self.trust_ = {
            name: float(sum(path_weights.sum() for path, path_weights in weights if path.center == place))
            for place, name in enumerate(centers, 1)
        }
        return self

    @torch.no_grad()
    def predict_proba(self, X: Any) -> Floats:
        """Predict each row's probability of each class.

        Args:
            X (array | sparse matrix): The rows, with shape [N, D].

        Returns:
            An array with shape [N, C], whose columns are in the order of `classes_`.
        """
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=(np.float32, np.float64), reset=False)
        rows = self._scaled(X)
        linear = self.head_.linear
        logits = self.head_(rows) if isinstance(rows, Tensor) else Linear(linear.weight, linear.bias)(rows)
        return softmax(logits.double().numpy(), axis=1)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row's likeliest class.

        Args:
            X (array | sparse matrix): The rows, with shape [N, D].

        Returns:
            The classes, with shape [N].
        """
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Score the predictions against true labels, or against the proportions that `fit` was given.

        Args:
            X (array | sparse matrix): The rows, with shape [N, D].
            y (sequence | frame): Each row's true label, or its group's key, as a grid search passes it. Small integers
                can be either, and are told apart by their counts.
            sample_weight: The rows' weights, with shape [N]. They are for true labels only.

        Returns:
            The accuracy on true labels. Given the groups' keys, it is 1 minus the mean error in their shares.
        """
        check_is_fitted(self)
        if self._are_labels(y):
            return super().score(X, y, sample_weight)
        require(sample_weight is None, "Groups are weighted by their sizes. Remove sample_weight.")
        probabilities = self.predict_proba(X)
        try:
            found, classes = read_keyed_rows(y, self.proportions_, len(probabilities))
        except InputError as error:
            raise InputError(
                f"score takes true labels, of {listed(self.classes_.tolist())}, or the groups' keys. As keys: {error}"
            ) from error
        bags = found.bags
        in_bag_order = probabilities[bags.rows][:, np.searchsorted(self.classes_, classes)]
        shares = np.add.reduceat(in_bag_order, np.cumsum(bags.sizes) - bags.sizes) / bags.sizes[:, None]
        return 1 - HeldOut(bags, shares, bags.average_shares).error

    def _are_labels(self, y: Any) -> bool:
        """Tell true labels from groups' keys. Small whole numbers can be both, and then their counts decide."""
        counts = Counter(np.ravel(np.asarray(y, object)).tolist())
        if not set(counts) <= set(self.classes_.tolist()):
            return False
        # A group that was fitted has just its size again. One that was held out is about as large as those.
        sizes, largest = self.group_sizes_, max(self.group_sizes_.values())
        keys = {cell_text(key): count for key, count in counts.items()}
        if not all(count == sizes[key] if key in sizes else count <= 2 * largest for key, count in keys.items()):
            return True
        try:
            found, _ = read_keyed_rows(y, self.proportions_, counts.total())
        except InputError:
            return True
        return len(found.keys) < len(counts)

    def _scaled(self, X: Any) -> Rows:
        """Return a scaled copy of the rows. Without a scaler, the head centres and scales them itself."""
        if issparse(X) and getattr(self.scaler_, "with_mean", self.scaler_ is None):
            X = X.toarray()
        X = X if self.scaler_ is None else self.scaler_.transform(X)
        X = X / math.sqrt(X.shape[1]) if isinstance(self.scaler_, StandardScaler) else X
        return SparseRows(X.astype(np.float32)) if issparse(X) else torch.from_numpy(np.array(X, np.float32, order="C"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _digests(X: Any) -> NDArray[np.uint64]:
    """Return a number for each row of a dense or a sparse matrix, which follows from that row's values alone."""
    if issparse(X):
        X = X.sorted_indices()
        spans = map(slice, X.indptr[:-1], X.indptr[1:])
        rows = (X.indices[span].tobytes() + X.data[span].tobytes() for span in spans)
    else:
        rows = (row.tobytes() for row in X)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, rows), np.uint64, X.shape[0])
