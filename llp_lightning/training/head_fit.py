"""Fit a module's head to bags: candidates of every strength and centre, weighed by held-out bags."""

import math
import re
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from torch import Tensor

from llp_lightning.errors import counted, require
from llp_lightning.modules import LLPModule
from llp_lightning.supervision import Bags
from llp_lightning.training.features import Features
from llp_lightning.training.keyword_prior import KeywordPrior
from llp_lightning.training.linear import fit_path
from llp_lightning.training.run import Outcome, Run
from llp_lightning.training.search import FEWEST_TO_CHOOSE, search

_FOLDS_STREAM = 4
# The prior over strengths is log-normal.
_USUAL_STRENGTH, _STRENGTH_SPREAD = 1.5, 1.2
# How much likelier than zero each centre is to be the best, before the bags have their say.
_LOG_ODDS = {"zero": 0.0, "class_name": 1.0, "keyword": 2.5}
_WORD_BREAK = re.compile(r"[_.]+|(?<=[a-z])(?=[A-Z])")


@dataclass
class SelectOptions:
    """Options of the recipe select.

    Args:
        strengths: The L2 penalties to try, on the weights of vectors of unit length. Each is divided by the number
            of classes.
        folds: The parts that the bags are split into.
        class_names: Whether to try the meaning of the classes' names as a starting point.
    """

    strengths: list[float] = field(default_factory=lambda: [20.0, 6.0, 2.0, 0.6, 0.2])
    folds: int = 4
    class_names: bool = True

    def check(self) -> None:
        require(self.strengths and min(self.strengths) > 0, "select.strengths must be numbers above 0.")
        require(self.folds >= 3, f"select.folds must be at least 3, not {self.folds}.")


def fit_head(
    run: Run, module: LLPModule, bags: Bags, options: SelectOptions, prior: KeywordPrior | None, judge: bool
) -> Outcome:
    """With ``judge``, the outcome has the nested error on held-out bags. The head is the same without."""
    texts, class_count = run.data.texts_in(bags), len(module.classes)
    module.cache_vectors(texts)
    features = Features.replacing(module.vectors()[texts].to(run.trainers.device))
    centers = {"zero": features.values.new_zeros(class_count, len(features.basis))}
    if options.class_names:
        centers["class_name"] = name_center(module, features)
    if prior:
        centers["keyword"] = prior.center(features.values, bags.rows, class_count)
    strengths = np.unique(options.strengths)[::-1]
    fit = partial(
        fit_path,
        features.values,
        loss=module.loss,
        penalties=(strengths / class_count).tolist(),
        centers=list(centers.values()),
    )
    log_prior = np.add.outer(
        [_LOG_ODDS[name] for name in centers], -0.5 * (np.log(strengths / _USUAL_STRENGTH) / _STRENGTH_SPREAD) ** 2
    )
    numbered, generator = replace(bags, rows=np.arange(len(texts))), run.data.generator(_FOLDS_STREAM)
    found = search(features.values, numbered, fit, log_prior.ravel(), options.folds, generator, judge)
    features.install(found.head, module.head)

    weights = found.weights.reshape(log_prior.shape)
    trust = {name: float(weight) for name, weight in zip(centers, weights.sum(1), strict=True) if name != "zero"}
    outcome = _described(module, len(bags), math.exp(weights.sum(0) @ np.log(strengths)), len(strengths) == 1, trust)
    if held_out := found.held_out:
        outcome.held_out = replace(held_out, bags=replace(held_out.bags, rows=bags.rows[held_out.bags.rows]))
    return outcome


def name_center(module: LLPModule, features: Features) -> Tensor:
    """``[C, D]`` weights that give a text the class whose name it is most like."""
    return features.toward(module.vectors()[[_WORD_BREAK.sub(" ", name) for name in module.classes]])


def _described(module: LLPModule, groups: int, strength: float, given: bool, trust: dict[str, float]) -> Outcome:
    chosen = groups >= FEWEST_TO_CHOOSE
    how = "chosen on held-out groups" if chosen else "by a fixed rule, as there are too few groups to choose by"
    penalty = f"a penalty of about {strength:.2g} {'as given' if given else how}"
    summary = [f"Fitted a head to {counted(groups, 'group')}, with {penalty}."]
    if trust:
        parts = " and ".join(f"in the {name.replace('_', ' ')}s at {trust[name]:.0%}" for name in reversed(trust))
        summary.append(f"{'Held-out groups' if chosen else 'A fixed rule'} put the trust {parts}.")
    return Outcome(module, summary, {"strength": strength} | {f"{name}_trust": value for name, value in trust.items()})
