"""Choose a head's regularisation on held-out bags, and measure the result on bags that had no say in the choice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from llp_lightning.common.errors import option, require
from llp_lightning.common.messages import progress_bar
from llp_lightning.heads.held_out import HeldOut, average_shares
from llp_lightning.heads.linear import Linear, Rows, predict_bags
from llp_lightning.losses import CountLoss
from llp_lightning.supervision.bags import Bags, Floats

STRENGTHS, FOLDS = (20.0, 6.0, 2.0, 0.6, 0.2), 4
# Held-out scores are noisy, so they count for less than their nats say.
_TEMPERATURE = 2.0
#: With fewer bags, held-out ones say too little to choose by.
FEWEST_TO_CHOOSE = 5
# More texts and bags than this make the choice no surer, only slower.
_ENOUGH_TEXTS, _ENOUGH_BAGS = 40_000, 400

#: Fits every candidate to the given bags.
FitCandidates = Callable[[Bags], list[Linear]]


@dataclass(frozen=True)
class Search:
    """``head`` averages the candidates by ``weights``. ``held_out`` is None for a single bag, or if not asked for."""

    head: Linear
    weights: Floats
    held_out: HeldOut | None


def check_search(strengths: Sequence[float], folds: int, group: str = "") -> None:
    require(np.size(strengths) and np.min(strengths) > 0, f"{option(group + 'strengths')} must be numbers above 0.")
    require(folds >= 3, f"{option(group + 'folds')} must be at least 3, not {folds}.")


def search(
    features: Rows,
    bags: Bags,
    fit: FitCandidates,
    log_prior: ArrayLike,
    folds: int,
    generator: np.random.Generator,
    judge: bool = True,
) -> Search:
    """Weight candidate heads by their prior and by the count likelihood of held-out bags, and average them.

    The error, which ``judge`` asks for, is nested. For each fold, the whole choice is made again from the other folds
    alone, with heads that were fitted without the judging fold and without the choosing one. Of a very large corpus,
    a sample of the bags chooses and judges, and only the final heads are fitted to all.
    """
    everything, bags = bags, _sample(bags, generator)
    folds = min(folds, len(bags))
    chooses = len(bags) >= FEWEST_TO_CHOOSE and folds >= 3 and np.size(log_prior) > 1
    fold_of = generator.permutation(len(bags)) % folds
    parts = [bags.take(np.flatnonzero(fold_of == fold)) for fold in range(folds)]
    omissions = [c for count in range(min(folds, 1 + chooses + judge)) for c in combinations(range(folds), count)]
    bar = progress_bar("Fitting the head", "folds", iterable=omissions)
    heads = {
        frozenset(omitted): fit(bags.take(np.flatnonzero(~np.isin(fold_of, omitted))) if omitted else everything)
        for omitted in bar
    }

    def choose(unseen: frozenset[int]) -> tuple[Linear, Floats]:
        scores = np.array(log_prior, dtype=np.float64)
        members = [heads[unseen]]
        for fold in sorted(set(range(folds)) - unseen) if chooses else []:
            members.append(heads[unseen | {fold}])
            scores -= [
                CountLoss()(predict_bags(h, features, parts[fold])).sum().item() / _TEMPERATURE for h in members[-1]
            ]
        weights = np.exp(scores - scores.max())
        weights /= weights.sum()
        # The folds' heads are averaged in as well: each has fitted other noise.
        return Linear.average([head for member in members for head in member], weights.tolist() * len(members)), weights

    head, weights = choose(frozenset())
    if bags is not everything:
        head = Linear.average(heads[frozenset()], weights.tolist())
    if folds < 2 or not judge:
        return Search(head, weights, None)
    shares, constant_shares = np.zeros((2, *bags.lower.shape))
    for fold, part in enumerate(parts):
        shares[fold_of == fold] = (
            predict_bags(choose(frozenset({fold}))[0], features, part).predicted_shares.cpu().numpy()
        )
        constant_shares[fold_of == fold] = average_shares(bags.take(np.flatnonzero(fold_of != fold)))
    return Search(head, weights, HeldOut(bags, shares, constant_shares))


def _sample(bags: Bags, generator: np.random.Generator) -> Bags:
    count = max(_ENOUGH_BAGS, round(_ENOUGH_TEXTS / bags.sizes.mean()))
    return bags if len(bags) <= count else bags.hold_out(count, generator)[1]
