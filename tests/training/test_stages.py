"""The stages of a fit as plain functions: made-up vectors, no encoder, no Trainer, and the real settings."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import ClassPrompts, TeacherRequest, WeakLabels, one_hot
from llp_lightning.losses import CountLoss
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.learning_order import Round
from llp_lightning.training.fit_head import HeadSearch, fit_head
from llp_lightning.training.prompts import guess_from_prompts
from llp_lightning.training.pseudo_labels import PseudoLabels, filter_by_lops, pseudo_label
from llp_lightning.training.settings import SelectOptions

CLASSES = ["sport", "money", "chess"]
TEXTS, WIDTH = 900, 16
CPU = torch.device("cpu")
#: Chess is rare. The rows from TEXTS on are in no corpus, and score a head.
TRUTH = np.random.default_rng(0).choice(3, 3 * TEXTS, p=[0.6, 0.34, 0.06])
KNOWN, UNSEEN = TRUTH[:TEXTS], TRUTH[TEXTS:]
# As an encoder's do, all vectors share a large mean.
MEAN = np.r_[np.zeros(3), np.full(WIDTH - 3, 3.0)]
CENTERS = MEAN + 3.5 * np.eye(3, WIDTH)
VECTORS = torch.tensor(CENTERS[TRUTH] + np.random.default_rng(1).normal(size=(len(TRUTH), WIDTH))).float()
CORPUS = Corpus(CLASSES, [f"#{row}" for row in range(TEXTS)])
NAMES = ClassPrompts("class_name", 1.0, CLASSES)
#: Thirty groups, of 1 to 59 texts.
GROUP = np.repeat(range(30), range(1, 60, 2))


def embed(texts):
    """Look up a numbered text. A phrase with a class's name lies at that class's centre, and any other at the mean."""

    def vector(text):
        if text.startswith("#"):
            return VECTORS[int(text[1:])].numpy()
        return next((center for name, center in zip(CLASSES, CENTERS, strict=True) if name in text), MEAN)

    return torch.tensor(np.stack([vector(text) for text in texts])).float()


def grouped(truth=KNOWN):
    """Return the corpus in uneven groups, each of which leans toward a class."""
    generator = np.random.default_rng(2)
    places = np.argsort(np.argsort(KNOWN + generator.normal(0, 0.7, TEXTS)))
    return CORPUS.with_groups(Bags.from_labels(GROUP[places], truth, 3))


def labelled(corpus, rows):
    return corpus.with_labels(Bags.of_single_texts(np.where(np.isin(np.arange(TEXTS), rows), KNOWN, -1), 3))


def keywords(labels):
    return WeakLabels("keyword", 2.5, one_hot(labels, 3))


def fitted(corpus, pseudo_labels=None, measure_error=False):
    search = HeadSearch(SelectOptions(), CountLoss(), seed=0)
    return fit_head(corpus, pseudo_labels or PseudoLabels([]), embed, search, corpus.train, measure_error)


@torch.no_grad()
def predicted(head):
    return head(VECTORS[TEXTS:]).softmax(1).numpy()


def recalls(answers, truth=UNSEEN):
    return np.array([(answers[truth == number] == number).mean() for number in range(3)])


@pytest.fixture(scope="module")
def from_groups():
    return fitted(grouped(), measure_error=True)


def test_uneven_groups_teach_a_head_nearly_as_much_as_the_true_centres_would(from_groups):
    by_bayes = (torch.cdist(VECTORS[TEXTS:].double(), torch.tensor(CENTERS)) ** 2 / -2).numpy()
    best = ((by_bayes + np.log([0.6, 0.34, 0.06])).argmax(1) == UNSEEN).mean()
    answers = predicted(from_groups.head).argmax(1)
    assert (answers == UNSEEN).mean() > best - 0.02
    assert recalls(answers)[2] > 0.8
    assert predicted(from_groups.head).mean(0) == pytest.approx(np.bincount(UNSEEN) / len(UNSEEN), abs=0.015)


def test_held_out_predictions_point_at_the_corpus_rows_and_beat_guessing(from_groups):
    held_out = from_groups.held_out
    assert sorted(held_out.bags.rows) == list(range(TEXTS))
    assert (held_out.probabilities.argmax(1) == KNOWN[held_out.bags.rows]).mean() > 0.9
    assert held_out.error < held_out.constant_error / 3


def test_measuring_the_error_changes_no_head(from_groups):
    unmeasured = fitted(grouped())
    assert unmeasured.held_out is None
    np.testing.assert_array_equal(predicted(unmeasured.head), predicted(from_groups.head))


def test_counts_that_the_texts_cannot_explain_show_no_gain_over_guessing():
    held_out = fitted(grouped(np.random.default_rng(3).permutation(KNOWN)), measure_error=True).held_out
    assert held_out.error > 0.9 * held_out.constant_error


def test_groups_trust_true_names_and_overrule_swapped_ones():
    swapped = replace(NAMES, words=["money", "chess", "sport"])
    good, bad = (fitted(grouped(), PseudoLabels([names])) for names in (NAMES, swapped))
    assert good.notes.metrics["class_name_trust"] > 0.8
    assert bad.notes.metrics["class_name_trust"] < 0.2
    assert (predicted(bad.head).argmax(1) == UNSEEN).mean() > 0.95


def test_labels_alone_give_a_head_and_no_error_on_groups():
    result = fitted(labelled(CORPUS, range(150)), measure_error=True)
    assert recalls(predicted(result.head).argmax(1)).min() > 0.75
    assert result.held_out is None


@pytest.mark.parametrize("are_mistakes", [False, True])
def test_labels_beside_keywords_are_representative_unless_they_are_the_heads_mistakes(are_mistakes):
    corpus = CORPUS.with_signal(keywords(np.where(np.arange(TEXTS) < 60, KNOWN, -1)))
    pseudo_labels = PseudoLabels(corpus.signals)
    first = fitted(corpus, pseudo_labels).head
    wrong = np.flatnonzero(first(VECTORS[:TEXTS]).argmax(1).numpy() != KNOWN)
    result = fitted(labelled(corpus, wrong if are_mistakes else range(100, 200)), pseudo_labels)
    assert result.labels_are_representative != are_mistakes
    assert (predicted(result.head).argmax(1) == UNSEEN).mean() > 0.95


def test_prompts_alone_find_a_rare_class_and_leave_it_rare():
    (guesses,), head = guess_from_prompts(CORPUS.with_signal(NAMES), [NAMES], embed)
    assert guesses.are_guesses and not guesses.needs_filter
    assert (recalls(guesses.labels, KNOWN) > [0.95, 0.95, 0.5]).all()
    assert (KNOWN[guesses.labels == 2] == 2).mean() > 0.9
    assert guesses.scores.mean(0) == pytest.approx(np.bincount(KNOWN) / TEXTS, abs=0.03)
    assert (recalls(predicted(head).argmax(1)) > [0.95, 0.95, 0.5]).all()
    assert predicted(head).max(1).mean() == pytest.approx(0.92 - 1.15 * (1 - guesses.scores.max(1).mean()), abs=0.01)


def test_guesses_meet_overall_shares_that_the_user_states():
    corpus = CORPUS.with_groups(Bags.from_counts(np.zeros(TEXTS), [[450, 360, 90]]))
    (guesses,), _ = guess_from_prompts(corpus, [NAMES], embed)
    assert guesses.scores.sum(0) == pytest.approx([450, 360, 90], abs=2)


def test_a_class_without_a_prompt_takes_the_texts_that_are_like_no_other():
    prompts = replace(NAMES, words=["sport", None, "chess"])
    (guesses,), _ = guess_from_prompts(CORPUS.with_signal(prompts), [prompts], embed)
    assert (guesses.labels[KNOWN == 1] == 1).mean() > 0.9
    assert (guesses.labels[KNOWN == 0] == 1).mean() < 0.05


def test_keywords_decide_where_the_prompts_say_nothing():
    codes = replace(NAMES, words=["A1", "B2", "C3"])
    corpus = CORPUS.with_signal(codes).with_signal(keywords(np.where(np.arange(TEXTS) < 300, KNOWN, -1)))
    (guesses,), _ = guess_from_prompts(corpus, corpus.signals, embed)
    assert (guesses.labels == KNOWN)[300:].mean() > 0.9


def test_labels_have_no_say_in_the_guesses():
    corpus = CORPUS.with_signal(NAMES)
    (without,), (beside,) = (guess_from_prompts(each, [NAMES], embed)[0] for each in (corpus, labelled(corpus, [3, 4])))
    np.testing.assert_array_equal(beside.scores, without.scores)


def test_prompts_stay_prompts_beside_several_groups():
    result = pseudo_label(grouped(), [NAMES], embed, CPU)
    assert (result.signals, result.weak_labels, result.head) == ([NAMES], [], None)


def test_a_teachers_sample_labels_the_other_texts_too():
    asked = []

    def teacher(texts, classes):
        asked.extend(int(text[1:]) for text in texts)
        return np.eye(len(classes))[KNOWN[asked]]

    codes = replace(NAMES, words=["A1", "B2", "C3"])
    corpus = replace(CORPUS.with_signal(codes), teacher=TeacherRequest(teacher))
    result = pseudo_label(corpus, corpus.signals, embed, CPU)
    (guesses,) = result.weak_labels
    assert len(set(asked)) == result.notes.metrics["teacher_texts"] == 400
    assert (recalls(np.delete(guesses.labels, asked), np.delete(KNOWN, asked)) > [0.95, 0.95, 0.6]).all()


@pytest.mark.parametrize("has_groups", [False, True])
def test_the_filter_keeps_the_last_rounds_labels_and_without_groups_its_head(has_groups):
    votes = keywords(np.array([0, 1, 2, -1]))
    guesses = WeakLabels("class_name", 3.0, np.full((4, 3), 1 / 3), needs_filter=False)
    rounds = [Round(votes.labels, np.zeros(4), np.array(kept)) for kept in ([0, 1, -1, -1], [0, -1, 2, 1])]
    given = []

    def self_train(signal):
        given.append(signal.name)
        return "last head", rounds

    before = PseudoLabels([NAMES, guesses, votes], "first head")
    after = filter_by_lops(before, grouped() if has_groups else CORPUS, self_train)
    assert given == ["keyword"] and after.rounds is rounds
    assert after.signals[0] is NAMES and after.signals[1] is guesses and before.signals[2] is votes
    assert (after.signals[2].labels.tolist(), after.signals[2].log_odds) == ([0, -1, 2, 1], 2.5)
    assert after.head == ("first head" if has_groups else "last head")
