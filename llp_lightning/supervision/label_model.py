"""The label model: from votes, class prompts and a few labels to each text's probabilities.

It learns three things in turn, each from the other two: where the classes lie among the texts' vectors, how common
each class is, and how far each rule can be trusted. docs/methods.md has the equations, and the reasons.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, logit, softmax

from llp_lightning._utils.arrays import Floats
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.conditioning import condition_on_counts
from llp_lightning.supervision.discriminants import Discriminants, centred, log_likelihoods, standardized
from llp_lightning.supervision.knowledge import Knowledge
from llp_lightning.supervision.votes import Votes

_ROUNDS = 5
_STEPS_A_ROUND = 10
_SPREADING_STEPS = 2
# The first scores have a spread of 1, and are multiplied by this to become logits.
_FIRST_SHARPNESS = 4.0
_SHARPENING = 2.0
# What the prompts' scores weigh beside the voted texts' centroids, and beside the later discriminants.
_PROMPTS_AT_FIRST = 2.0
_PROMPTS_LATER = 0.3
# Prompts get no trust up to this share of the lead that the centroids give the voted classes, and all from this.
_LEADS_TO_TRUST = (0.4, 0.8)
# A class whose voted texts lie nearer than this to the middle of all texts, in standard deviations, is a common one.
_LEAST_DISTANCE = 0.2
# The run from uneven shares is taken if it leaves less than this part of the other's doubt.
_CLEARLY_LESS = 0.55
# A source with votes for every class is taken to give this share of them at random.
_SLIPS = 0.2
# Each rule is taken to have cast these votes too, with this precision.
_MADE_UP_VOTES = 2
_USUAL_PRECISION = 0.8
# Beside the present shares, the first ones weigh this many times the mean doubt, and more in a corpus of few texts.
_PULL = 1.2
_PULLING_TEXTS = 1000


@dataclass(frozen=True)
class Guesses:
    """What the label model has found.

    Attributes:
        probabilities: Each text's, given all that is known, with shape [N, C].
        unaided: Each text's by its vector alone, without its own votes or label.
        precisions: The share of each rule's votes that seem right, with shape [R].
    """

    probabilities: Floats
    unaided: Floats
    precisions: Floats


def fit_label_model(discriminants: Discriminants, known: Knowledge) -> Guesses:
    """Guess the classes of some distinct texts, in each of the task's separate choices."""
    task = known.labels.task
    probabilities, unaided = [], []
    precisions = np.zeros(len(known.votes.answers))
    for rules, of_choice in known.choices():
        guesses = _fit_choice(discriminants, of_choice)
        probabilities.append(task.class_probabilities(guesses.probabilities))
        unaided.append(task.class_probabilities(guesses.unaided))
        precisions[rules] = guesses.precisions
    return Guesses(np.hstack(probabilities), np.hstack(unaided), precisions)


def _fit_choice(discriminants: Discriminants, known: Knowledge) -> Guesses:
    """Run from mild shares and from more uneven ones. Only classes that stand well apart can show that one is rare."""
    starts, anchor = _starts(discriminants, known)
    runs = [_run(discriminants, known, logits, anchor) for logits in starts]
    doubts = [entr(run.unaided).sum(1).mean() / (entr(run.unaided.mean(0)).sum() + 1e-9) for run in runs]
    return runs[-1] if doubts[-1] < _CLEARLY_LESS * doubts[0] else runs[0]


def _run(discriminants: Discriminants, known: Knowledge, logits: Floats, anchor: Floats) -> Guesses:
    votes = known.votes
    first_shares = softmax(logits, 1).mean(0)
    scores = standardized(logits)
    evidence = logit(_USUAL_PRECISION) * votes.tallies(known.class_count, _narrowness(votes))
    probabilities = _posterior(logits, evidence, known)
    # Round 0 weighs the votes against the first scores. Without votes, those alone would show no classes.
    for number in range(0 if votes.matrix.nnz else 1, _ROUNDS + 1):
        if number:
            scores = standardized(discriminants.by_lda(sharpened(probabilities), known.weights))
            scores = standardized(scores + anchor)
        for _ in range(_STEPS_A_ROUND):
            logits = log_likelihoods(scores, probabilities) + np.log(_shares(probabilities, first_shares))
            precisions, log_odds = _worth_of_rules(votes, logits, evidence)
            evidence = votes.tallies(known.class_count, log_odds)
            probabilities = _posterior(logits, evidence, known)
    for _ in range(_SPREADING_STEPS):
        probabilities = _spread(probabilities, evidence, known)
    return Guesses(probabilities, softmax(logits, 1), precisions)


def _starts(discriminants: Discriminants, known: Knowledge) -> tuple[list[Floats], Floats]:
    """Return the logits that each run starts from, and what the prompts add to all later scores.

    The prompts are trusted as far as they tell the voted texts apart, beside those texts' own centroids. So names
    that are mere codes have no say.
    """
    likeness = known.likeness / max(centred(known.likeness).std(), 1e-6)
    prompts = centred(likeness)
    votes = known.votes
    if not votes.matrix.nnz:
        return [_FIRST_SHARPNESS * likeness], _PROMPTS_LATER * prompts
    totals = votes.matrix.sum(1).clip(min=1)[:, None]
    labels = votes.tallies(known.class_count, _narrowness(votes) ** 2) / totals
    centroids = standardized(discriminants.by_centroids(labels))

    def leads(scores: Floats) -> Floats:
        return (labels * scores).sum(0) / labels.sum(0).clip(min=1e-9)

    trust = np.interp(leads(prompts).sum() / max(leads(centroids).sum(), 1e-3), _LEADS_TO_TRUST, [0, 1])
    logits = _FIRST_SHARPNESS * standardized(centroids + _PROMPTS_AT_FIRST * trust * prompts)
    # A rare class lies far from the middle of all texts. How many votes it has would say more of its rules than of it.
    distances = (leads(logits) / logits.std(0).clip(min=1e-9)).clip(min=_LEAST_DISTANCE)
    if (has_votes := labels.any(0)).sum() > 1:
        # One voted class leaves all the rest to the other. Of several, the unvoted ones are taken to be as usual.
        distances[~has_votes] = np.median(distances[has_votes])
    mild_shares, by_prompts = distances**-0.5, trust
    if (shares := _shares_by_classifiers(known)) is not None:
        mild_shares, by_prompts = shares, trust if known.samples else 0.0
    mild, uneven = (np.log(_with_shares(logits, wanted) + 1e-30) for wanted in (mild_shares, distances**-2))
    first = by_prompts * (logits + _FIRST_SHARPNESS * likeness.mean(0)) + (1 - by_prompts) * mild
    return [first, uneven], _PROMPTS_LATER * trust * prompts


def _shares_by_classifiers(known: Knowledge) -> Floats | None:
    """Return the shares that the sources with votes for every class give, less their usual slips, if there are any."""
    votes, class_count = known.votes, known.class_count
    is_classifier = (np.bincount(votes.sources) == class_count)[votes.sources]
    if not is_classifier.any():
        return None
    shares = votes.tallies(class_count, is_classifier * 1.0).sum(0) + 0.5
    shares /= shares.sum()
    # A sample's range allows for its slips already.
    return shares if known.samples else np.maximum(shares - _SLIPS / class_count, shares / 4)


def _narrowness(votes: Votes) -> Floats:
    """Return the share of the texts that each rule passes over. One that votes on nearly all says next to nothing."""
    return 1 - votes.matrix.sum(0) / (votes.matrix.shape[0] + 1)


def _shares(probabilities: Floats, first_shares: Floats) -> Floats:
    """Estimate how common each class is. The more the classes overlap, the less the texts can tell."""
    count = len(probabilities)
    doubt = 1 - probabilities.max(1).mean()
    pull = (_PULL + _PULLING_TEXTS / count) * doubt
    return ((probabilities.mean(0) + 1 / count) * (first_shares + 1 / count) ** pull) ** (1 / (1 + pull))


def _worth_of_rules(votes: Votes, logits: Floats, evidence: Floats) -> tuple[Floats, Floats]:
    """Return each rule's precision, and the log odds that its vote adds. One that is right by chance adds none."""
    shares = softmax(logits, 1).mean(0)[votes.answers].clip(1e-4, 1 - 1e-4)
    agreed = votes.agreements(softmax(logits + evidence, 1))
    made_up = _MADE_UP_VOTES * np.maximum(_USUAL_PRECISION, (1 + shares) / 2)
    precisions = (agreed + made_up) / (votes.matrix.sum(0) + _MADE_UP_VOTES)
    return precisions, (logit(precisions) - logit(shares)).clip(min=0)


def _posterior(logits: Floats, evidence: Floats, known: Knowledge) -> Floats:
    """Add the votes to the texts' own logits, and meet whatever is known of the shares and of single texts."""
    informed = logits + evidence
    probabilities = softmax(informed, 1)
    if known.overall:
        rows = known.overall.rows
        probabilities[rows] = condition_on_counts(informed[rows], known.overall, tolerance=0.1, most_steps=100)
    elif known.samples:
        shares = probabilities.mean(0)
        for sample in known.samples:
            shares = shares.clip(*sample.share_ranges(softmax(logits, 1)))
        probabilities = _with_shares(informed, shares)
    probabilities[known.labels.rows] = known.labels.counts
    return probabilities


def _spread(probabilities: Floats, evidence: Floats, known: Knowledge) -> Floats:
    """Let each text's neighbours have a say. Its votes keep theirs, and the shares stay as they are."""
    logits = _SHARPENING * np.log(known.neighbours.average(probabilities) + 1e-9)
    probabilities = _with_shares(logits + evidence, probabilities.mean(0))
    probabilities[known.labels.rows] = known.labels.counts
    return probabilities


def sharpened(probabilities: Floats) -> Floats:
    powers = probabilities**_SHARPENING
    return powers / powers.sum(1, keepdims=True)


def _with_shares(logits: Floats, shares: Floats) -> Floats:
    """Return the nearest probabilities whose means are in the proportions of ``shares``."""
    counts = len(logits) * shares[None] / shares.sum()
    return condition_on_counts(logits, Bags.from_counts(np.zeros(len(logits)), counts), tolerance=0.5)
