"""Fit a module's head with ``BagClassifier``, on the vectors that the module gives."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from llp_lightning.common.errors import counted
from llp_lightning.evidence import Prior
from llp_lightning.heads.bag_classifier import BagClassifier, Center
from llp_lightning.heads.features import Features
from llp_lightning.heads.head import Head
from llp_lightning.heads.search import FEWEST_TO_CHOOSE
from llp_lightning.modules import LLPModule
from llp_lightning.recipes.run import Outcome, Run
from llp_lightning.recipes.select.priors import center_of
from llp_lightning.supervision import Bags


def fit_head(run: Run, module: LLPModule, bags: Bags, priors: Sequence[Prior], judge: bool) -> Outcome:
    """With ``judge``, the outcome has the nested error on held-out bags. The head is the same without."""
    texts, options = run.data.texts_in(bags), run.options
    module.cache_vectors(texts)
    features = Features.replacing(module.to(run.trainers.device).embed_frozen(texts))
    centers = {prior.name: Center(prior.log_odds, partial(center_of, prior, module, bags.rows)) for prior in priors}
    fitted = BagClassifier(options.strengths, options.folds, module.loss, random_state=run.data.seed)
    fitted.fit_bags(features, replace(bags, rows=np.arange(len(texts))), centers, judge)
    install(fitted.head_, module)

    chosen = len(bags) >= FEWEST_TO_CHOOSE
    how = "chosen on held-out groups" if chosen else "by a fixed rule, as there are too few groups to choose by"
    penalty = f"a penalty of about {fitted.strength_:.2g} {'as given' if len(set(options.strengths)) == 1 else how}"
    outcome = Outcome(module, [f"Fitted a head to {counted(len(bags), 'group')}, with {penalty}."])
    outcome.metrics = {"strength": fitted.strength_} | {f"{name}_trust": v for name, v in fitted.trust_.items()}
    if parts := [f"in the {name.replace('_', ' ')}s at {trust:.0%}" for name, trust in fitted.trust_.items()][::-1]:
        outcome.summary.append(
            f"{'Held-out groups' if chosen else 'A fixed rule'} put the trust {' and '.join(parts)}."
        )
    if held_out := fitted.held_out_:
        outcome.held_out = replace(held_out, bags=replace(held_out.bags, rows=bags.rows[held_out.bags.rows]))
    return outcome


def install(head: Head, module: LLPModule) -> None:
    """Into the module's own head, which keeps its dropout."""
    module.head.load_state_dict(head.state_dict(), strict=False)
    vars(module.head)["standardize"] = head.standardize
