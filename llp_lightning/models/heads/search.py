"""Choose a head's regularisation on held-out bags, and measure the result on bags that had no say in the choice."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations
from typing import get_args

import numpy as np
import torch
from scipy.special import expit, logsumexp
from tqdm.auto import tqdm

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.cores import usable_cores
from llp_lightning._utils.errors import listed, option, require
from llp_lightning._utils.hardware import at_most_threads
from llp_lightning._utils.messages import progress_bar
from llp_lightning.losses import CountLoss
from llp_lightning.models.heads.candidates import Candidates, PenaltyPath
from llp_lightning.models.heads.features import Basis
from llp_lightning.models.heads.held_out import HeldOut
from llp_lightning.models.heads.linear import Linear, predict_bags
from llp_lightning.supervision.bags import Bags

FOLDS = 4
# Held-out scores are noisy, so they count for less than their nats say.
_TEMPERATURE = 2.0
#: With fewer bags, held-out ones say too little to choose by.
FEWEST_TO_CHOOSE = 5
# More texts and bags than this make the choice no surer, only slower.
_ENOUGH_TEXTS = 40_000
_ENOUGH_BAGS = 400

# How much likelier the second stage is to help than not, before the bags have their say.
_LOG_ODDS_OF_REFINING = 3.0

# Python's lock holds back more fits than this, and those of fewer numbers than this.
_MOST_SIDE_BY_SIDE = 4
_LEAST_FOR_SIDE_BY_SIDE = 1_000_000
# Fits are made together until their logits or their weights are this many. More would outgrow a core's cache.
_NUMBERS_A_BATCH = 500_000

Refine = Callable[[Linear, Bags], Linear]
Map = Callable[..., Iterator[list[list[Linear]]]]


@dataclass(frozen=True)
class Choice:
    """What a search has chosen.

    Attributes:
        head: The weighted mean of all the heads that were tried.
        weights: For each path, the weights of its heads in that mean.
        refinement: The share that the second stage has in the head.
    """

    head: Linear
    weights: dict[PenaltyPath, Floats]
    refinement: float


def check_search(strengths: Sequence[float], folds: int, basis: str | None, group: str = "") -> None:
    require(basis in (None, *get_args(Basis)), f"{option(group + 'basis')} is one of {listed(get_args(Basis))}.")
    require(np.size(strengths) and np.min(strengths) > 0, f"{option(group + 'strengths')} must be numbers above 0.")
    require(folds >= 3, f"{option(group + 'folds')} must be at least 3, not {folds}.")


def search(
    candidates: Candidates,
    refine: Refine | None,
    bags: Bags,
    folds: int,
    generator: np.random.Generator,
    judge: bool = True,
    always: Bags | None = None,
) -> tuple[Choice, HeldOut | None]:
    """Weight candidate heads by their prior and by the count likelihood of held-out bags, and average them.

    The error, which ``judge`` asks for, is nested. For each fold, the whole choice is made again from the other folds
    alone, with heads that were fitted without the judging fold and without the choosing one. Of a very large corpus,
    a sample of the bags chooses and judges, and only the final heads are fitted to all.
    """
    with progress_bar("Fitting the head", "fits", total=1) as bar, _mapping_for(candidates) as each:
        split = _Folds(candidates, refine, bags, folds, generator, bar, always, each)
        judge = judge and len(split.parts) > 1
        # A path is fitted to all folds. To choose or to judge, one is left out in turn, and to do both, two are.
        for_choosing = split.omissions(0) + (split.omissions(1) if split.can_choose else [])
        for_judging = split.omissions(1 + split.can_choose) if judge else []
        bar.total = len(for_choosing + for_judging) * (len(candidates.centers) + len(candidates.bases) - 1)
        split.fit(candidates.first_paths(), for_choosing)
        choice = split.choose(frozenset())
        bags = split.bags
        if not judge:
            bar.total = bar.n
            return choice, None
        # These are fitted apart, as the size of a batch changes how some CPUs round, and so would change the head.
        split.fit(candidates.first_paths(), for_judging)
        shares, constant_shares = np.zeros((2, *bags.lower.shape))
        probabilities = np.zeros((len(bags.rows), shares.shape[1]))
        for fold, part in enumerate(split.parts):
            unseen = frozenset({fold})
            in_fold = split.fold_of == fold
            predicted = predict_bags(split.choose(unseen).head, candidates.features, part)
            shares[in_fold] = predicted.predicted_shares.cpu()
            constant_shares[in_fold] = split.without(unseen).average_shares
            probabilities[in_fold[bags.index]] = predicted.probabilities.cpu()
        bar.total = bar.n
    return choice, HeldOut(bags, shares, constant_shares, probabilities)


@contextmanager
def _mapping_for(candidates: Candidates) -> Iterator[Map]:
    """Give the ``map`` for some fits. Small products only lose by threads, so those fits get one each, side by side."""
    features = candidates.features
    if features.device.type != "cpu" or features.shape[0] > _ENOUGH_TEXTS:
        yield map
        return
    threads = min(torch.get_num_threads(), usable_cores(), _MOST_SIDE_BY_SIDE) if candidates.has_plain_loss else 1
    with at_most_threads(1), ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        yield pool.map if threads > 1 and math.prod(features.shape) >= _LEAST_FOR_SIDE_BY_SIDE else map


class _Folds:
    """The bags in parts. Each path is fitted once to each set of parts that a choice needs."""

    def __init__(
        self,
        candidates: Candidates,
        refine: Refine | None,
        bags: Bags,
        folds: int,
        generator: np.random.Generator,
        bar: tqdm,
        always: Bags | None,
        each: Map,
    ) -> None:
        self.each = each
        self.candidates = candidates
        self.refine = refine
        self.bar = bar
        self.always = always
        self.everything = bags
        self.bags = _sample(bags, generator)
        folds = min(folds, len(self.bags))
        # Shuffle the groups and the labels apart, and deal them out in turn: each fold needs its part of both.
        ranks = generator.permutation(len(self.bags)) + len(self.bags) * (self.bags.sizes == 1)
        self.fold_of = ranks.argsort().argsort() % folds
        self.parts = [self.bags.take(np.flatnonzero(self.fold_of == fold)) for fold in range(folds)]
        self.can_choose = len(self.bags) >= FEWEST_TO_CHOOSE and folds >= 3
        numbers_a_fit = max(candidates.features.shape) * bags.lower.shape[1]
        self.batch_size = max(1, _NUMBERS_A_BATCH // numbers_a_fit) if candidates.has_plain_loss else 1
        self._fitted: dict[tuple[PenaltyPath, frozenset[int]], list[Linear]] = {}

    def omissions(self, count: int) -> list[frozenset[int]]:
        """Return every way to leave out this many folds."""
        return [frozenset(omitted) for omitted in combinations(range(len(self.parts)), count)]

    def without(self, omitted: frozenset[int]) -> Bags:
        """Return the bags to learn from when these folds are left out."""
        bags = self.bags.take(np.flatnonzero(~np.isin(self.fold_of, list(omitted)))) if omitted else self.everything
        return bags.joined(self.always) if self.always else bags

    def choose(self, unseen: frozenset[int]) -> Choice:
        """Make the whole choice without the ``unseen`` folds. Each other fold in turn scores the rest's heads."""
        judges = [fold for fold in range(len(self.parts)) if self.can_choose and fold not in unseen]
        weights = self._weigh_paths(unseen, judges)

        def averaged(omitted: frozenset[int]) -> Linear:
            heads = [head for path in weights for head in self._fitted[path, omitted]]
            return Linear.average(heads, np.concatenate(list(weights.values())).tolist())

        of_folds = {fold: averaged(unseen | {fold}) for fold in judges}
        members = [averaged(unseen)]
        if unseen or self.bags is self.everything:
            # Each fold's head has fitted other noise. But those of a mere sample are no match for that of all bags.
            members += of_folds.values()
        head = Linear.average(members, [1.0] * len(members))
        if self.refine is None:
            return Choice(head, weights, 0.0)
        gains = [
            self._losses(fold_head, fold) - self._losses(self.refine(fold_head, self.without(unseen | {fold})), fold)
            for fold, fold_head in of_folds.items()
        ]
        share = float(expit(_LOG_ODDS_OF_REFINING + t_statistic(np.concatenate([[], *gains]))))
        refined = self.refine(head, self.without(unseen))
        return Choice(Linear.average([head, refined], [1 - share, share]), weights, share)

    def _weigh_paths(self, unseen: frozenset[int], judges: list[int]) -> dict[PenaltyPath, Floats]:
        """Weigh every head by its prior, and by how likely it makes the counts of the judging folds."""
        losses: dict[PenaltyPath, Floats] = {}
        paths = self.candidates.first_paths()
        while paths:
            self.fit(paths, [unseen, *(unseen | {fold} for fold in judges)])
            for path in paths:
                losses[path] = np.zeros(len(path.strengths))
                for fold in judges:
                    heads = self._fitted[path, unseen | {fold}]
                    losses[path] += [self._losses(head, fold).sum() / _TEMPERATURE for head in heads]
            paths = self.candidates.more_paths(losses) if judges else []
        scores = {path: self.candidates.log_prior(path) - loss for path, loss in losses.items()}
        total = logsumexp(np.concatenate(list(scores.values())))
        return {path: np.exp(score - total) for path, score in scores.items()}

    def fit(self, paths: Sequence[PenaltyPath], omissions: Sequence[frozenset[int]]) -> None:
        """Fit each of these paths without each of these sets of folds, unless that has been done."""
        batches = []
        for path in paths:
            new = [omitted for omitted in omissions if (path, omitted) not in self._fitted]
            batches += [(path, new[start : start + self.batch_size]) for start in range(0, len(new), self.batch_size)]
        self.bar.total = max(self.bar.total, self.bar.n + sum(len(batch_omissions) for _, batch_omissions in batches))
        fitted = self.each(lambda batch: self.candidates.fit(batch[0], list(map(self.without, batch[1]))), batches)
        for (path, batch_omissions), heads in zip(batches, fitted, strict=True):
            self._fitted.update(zip(((path, omitted) for omitted in batch_omissions), heads, strict=True))
            self.bar.update(len(batch_omissions))

    def _losses(self, head: Linear, fold: int) -> Floats:
        return CountLoss()(predict_bags(head, self.candidates.features, self.parts[fold])).cpu().double().numpy()


def t_statistic(gains: Floats) -> float:
    """Return by how many standard errors the mean gain is above 0.

    Real groups differ by more than chance, so the gains' plain sum would claim too much.
    """
    return float(gains.mean() / (gains.std(ddof=1) / len(gains) ** 0.5 + 1e-9)) if len(gains) > 1 else 0.0


def _sample(bags: Bags, generator: np.random.Generator) -> Bags:
    count = max(_ENOUGH_BAGS, round(_ENOUGH_TEXTS / bags.sizes.mean()))
    return bags if len(bags) <= count else bags.hold_out(count, generator)[1]
