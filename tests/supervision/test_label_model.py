"""The label model on made-up vectors: rare classes, and the faults that users of other label models report."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.discriminants import Discriminants
from llp_lightning.supervision.knowledge import Knowledge, Sample
from llp_lightning.supervision.label_model import fit_label_model
from llp_lightning.supervision.neighbours import Neighbours
from llp_lightning.supervision.tasks.task import OneClass
from llp_lightning.supervision.votes import Votes, majority


class World:
    """Each class is a cloud, `gap` deviations from the others."""

    def __init__(self, shares, count=2000, gap=4.0, seed=0):
        self.generator, self.classes = np.random.default_rng(seed), len(shares)
        self.truth = self.generator.choice(self.classes, count, p=shares)
        vectors = self.generator.normal(size=(count, 24)) + gap / 2**0.5 * np.eye(self.classes, 24)[self.truth]
        vectors -= vectors.mean(0)
        self.values = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def rule(self, answer, on_its_class, on_others):
        fires = self.generator.random(len(self.truth)) < np.where(self.truth == answer, on_its_class, on_others)
        return np.where(fires, answer, -1)

    def person(self, accuracy):
        slips = self.generator.integers(1, self.classes, len(self.truth))
        return (self.truth + slips * (self.generator.random(len(self.truth)) > accuracy)) % self.classes

    def knowledge(self, *columns):
        count, matrix = len(self.truth), np.transpose(columns)
        rows, sources = np.nonzero(matrix >= 0)
        votes = Votes.of(list(map(str, range(len(columns)))), count, rows, sources, matrix[rows, sources])
        nothing, nobody = np.zeros((count, self.classes)), np.zeros((count, 0), int)
        no_labels = Bags.of_labels(np.zeros(0, int), nothing[:0], OneClass())
        return Knowledge(votes, nothing, no_labels, np.ones(count), Neighbours(nobody, nobody))

    def guess(self, known):
        return fit_label_model(Discriminants(self.values), known)

    def accuracy(self, known):
        return (self.guess(known).probabilities.argmax(1) == self.truth).mean()


@pytest.mark.parametrize("share", [0.02, 0.05, 0.13, 0.3, 0.5])
def test_a_class_keeps_its_share_whatever_its_keywords_cover(share):
    world = World([1 - share, share], gap=5)
    answers = world.guess(world.knowledge(world.rule(0, 0.05, 0.005), world.rule(1, 0.5, 0.01))).probabilities.argmax(1)
    assert answers.mean() == pytest.approx(world.truth.mean(), abs=0.03)
    assert 2 * (answers & world.truth).sum() / (answers.sum() + world.truth.sum()) > 0.7


def test_precisions_are_those_of_the_truth():
    world = World([0.6, 0.3, 0.1])
    rules = [world.rule(0, 0.3, 0.02), world.rule(1, 0.3, 0.1), world.rule(2, 0.4, 0.01), world.rule(2, 0.5, 0.5)]
    true = [(rule == world.truth).sum() / (rule >= 0).sum() for rule in rules]
    assert world.guess(world.knowledge(*rules)).precisions == pytest.approx(true, abs=0.05)


def test_broad_rules_do_not_drown_narrow_ones():
    world = World([0.3, 0.4, 0.3], gap=3)
    broad = [world.rule(0, 0.95, 0.85) for _ in range(3)]
    known = world.knowledge(*broad, world.rule(1, 0.2, 0.005), world.rule(2, 0.2, 0.005), world.rule(0, 0.1, 0.005))
    assert (majority(known.votes.tallies(3)) == world.truth).mean() < 0.35
    assert world.accuracy(known) > 0.85


@pytest.mark.parametrize("answers", [[1], [0, 1]])
def test_one_or_two_rules_are_heard(answers):
    world = World([0.7, 0.3])
    assert world.accuracy(world.knowledge(*(world.rule(answer, 0.1, 0.002) for answer in answers))) > 0.95


@settings(max_examples=25)
@given(st.lists(st.floats(0.6, 0.95), min_size=1, max_size=5), st.floats(0.05, 0.5), st.floats(2, 4), st.integers(0, 9))
def test_it_is_no_worse_than_the_majority_vote(accuracies, share, gap, seed):
    world = World([1 - share, share], 1000, gap, seed)
    known = world.knowledge(*map(world.person, accuracies))
    voted = majority(known.votes.tallies(2))
    assert world.accuracy(known) > (voted == world.truth).mean() + (voted < 0).mean() / 2 - 0.03


def test_the_order_of_the_classes_changes_nothing():
    world = World([0.6, 0.3, 0.1], 500)
    rules = [world.rule(answer, 0.3, 0.03) for answer in range(3)]
    first = world.guess(world.knowledge(*rules))
    second = world.guess(world.knowledge(*(np.where(rule < 0, -1, 2 - rule) for rule in rules)))
    np.testing.assert_allclose(first.probabilities, second.probabilities[:, ::-1], atol=1e-6)


def test_prompts_that_the_votes_contradict_have_no_say():
    world = World([0.7, 0.3])
    known = world.knowledge(world.rule(0, 0.1, 0.01), world.rule(1, 0.1, 0.01))
    misled = replace(known, likeness=-world.values[:, :2])
    np.testing.assert_allclose(world.guess(misled).probabilities, world.guess(known).probabilities, atol=1e-6)


def test_stated_shares_are_met():
    world = World([0.8, 0.2], gap=2)
    known = world.knowledge(world.rule(0, 0.1, 0.02), world.rule(1, 0.3, 0.02))
    overall = Bags.from_counts(np.zeros(2000), [[1300, 700]])
    assert world.guess(replace(known, overall=overall)).probabilities.sum(0) == pytest.approx([1300, 700], abs=3)


def test_a_teachers_slips_do_not_make_a_rare_class_common():
    world = World([0.97, 0.03])
    answers = np.where(np.arange(2000) < 400, world.person(0.9), -1)
    sample = Sample(Bags.of_single_texts(answers, 2), noise=0.3)
    guesses = world.guess(replace(world.knowledge(answers), samples=[sample]))
    assert answers[:400].mean() > 0.1 and guesses.probabilities[:, 1].mean() == pytest.approx(0.03, abs=0.015)


@given(st.integers(1, 12), st.sampled_from([0, 5]), st.integers(0, 9))
def test_a_handful_of_texts_gives_probabilities(count, gap, seed):
    world = World([0.5, 0.3, 0.2], max(2, count), gap, seed)
    probabilities = world.guess(world.knowledge(world.person(0.7), world.rule(0, 0.3, 0.3))).probabilities
    assert probabilities.sum(1) == pytest.approx(1) and (probabilities >= 0).all()
