"""The stages of a fit as plain functions: made-up vectors, no encoder, no Trainer, and the real settings."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.signals import ClassPrompts, TeacherRequest, WeakLabels
from llp_lightning.losses import CountLoss
from llp_lightning.supervision.bags import Bags
from llp_lightning.supervision.tasks.several_classes import SeveralClasses
from llp_lightning.supervision.votes import Votes
from llp_lightning.training.fit_head import fit_head
from llp_lightning.training.head_search import HeadSearch
from llp_lightning.training.pseudo_labels import pseudo_label
from llp_lightning.training.settings import SelectOptions
from llp_lightning.training.similarity import NON_ANSWERS
from llp_lightning.training.teacher import ask_teacher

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


def keywords(*columns):
    rows, sources = np.nonzero(np.transpose(columns) >= 0)
    votes = Votes.of(["word"] * len(columns), len(columns[0]), rows, sources, np.transpose(columns)[rows, sources])
    return WeakLabels("keyword", 2.5, votes)


def guessed(corpus, tries_names=True):
    return pseudo_label(corpus, ask_teacher(corpus, embed, CPU), embed, tries_names, 10, np.random.default_rng(0))


def guesses_for(corpus, tries_names=True):
    return guessed(corpus, tries_names).guesses.probabilities[corpus.distinct_places]


def fitted(corpus, prompts=(), measure_error=False):
    search = HeadSearch(SelectOptions(), CountLoss(), seed=0)
    return fit_head(corpus, prompts, guessed(corpus, bool(prompts)), embed, search, corpus.train, measure_error)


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
    good, bad = (fitted(grouped(), [names]) for names in (NAMES, swapped))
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
    first = fitted(corpus).head
    wrong = np.flatnonzero(first(VECTORS[:TEXTS]).argmax(1).numpy() != KNOWN)
    result = fitted(labelled(corpus, wrong if are_mistakes else range(100, 200)))
    assert result.labels_are_representative != are_mistakes
    assert (predicted(result.head).argmax(1) == UNSEEN).mean() > 0.95


def test_a_few_labels_spread_to_the_other_texts():
    rows = [row for number in range(3) for row in np.flatnonzero(number == KNOWN)[:2]]
    assert recalls(predicted(fitted(labelled(CORPUS, rows), [NAMES]).head).argmax(1)).min() > 0.85


def test_prompts_alone_find_a_rare_class_and_leave_it_rare():
    corpus = CORPUS.with_signal(NAMES)
    guesses = guesses_for(corpus)
    assert (recalls(guesses.argmax(1), KNOWN) > [0.95, 0.95, 0.8]).all()
    assert guesses.mean(0) == pytest.approx(np.bincount(KNOWN) / TEXTS, abs=0.02)
    assert (recalls(predicted(fitted(corpus, [NAMES]).head).argmax(1)) > [0.95, 0.95, 0.8]).all()


def test_guesses_meet_overall_shares_that_the_user_states():
    corpus = CORPUS.with_groups(Bags.from_counts(np.zeros(TEXTS), [[450, 360, 90]]))
    assert guesses_for(corpus).sum(0) == pytest.approx([450, 360, 90], rel=0.03)


@pytest.mark.parametrize("other", ["money", "chess"])
def test_a_class_without_a_prompt_takes_the_texts_that_are_like_no_other_even_if_they_are_few(other):
    answers = guesses_for(replace(CORPUS.with_signal(NAMES), other=other)).argmax(1)
    assert recalls(answers, KNOWN).min() > 0.8


def test_keywords_decide_where_the_prompts_say_nothing():
    corpus = replace(CORPUS, classes=["A1", "B2", "C3"]).with_signal(
        keywords(np.where(np.arange(TEXTS) < 300, KNOWN, -1))
    )
    assert (guesses_for(corpus).argmax(1) == KNOWN)[300:].mean() > 0.95


def test_copies_of_a_text_weigh_as_one():
    corpus = CORPUS.with_signal(NAMES)
    repeated = replace(corpus, texts=[*corpus.texts, *["#7"] * 500])
    np.testing.assert_array_equal(guesses_for(repeated)[:TEXTS], guesses_for(corpus))
    spelt = Corpus(CLASSES, ["Nothing.", " ", "nothing ", "NOTHING...", "Nothing?"]).distinct_places
    assert spelt[0] == spelt[2] == spelt[3] != spelt[4] and spelt[1] == -1


def test_a_text_on_which_sources_are_unanimous_gets_their_class_or_none():
    voted = np.where(np.arange(TEXTS) < 300, KNOWN, -1)
    voted[:20] = (KNOWN[:20] + 1) % 3
    labels = guessed(CORPUS.with_signal(keywords(voted, voted))).likeliest(0.3)
    assert ((labels == voted) | (labels == -1))[:300].all() and (labels[20:] == KNOWN[20:]).mean() > 0.95


def test_labels_have_no_say_in_the_first_guesses():
    corpus = CORPUS.with_signal(NAMES)
    np.testing.assert_array_equal(guesses_for(labelled(corpus, [3, 4])), guesses_for(corpus))


def test_prompts_stay_prompts_beside_several_groups():
    assert guessed(grouped()) is None


def test_a_teachers_sample_labels_the_other_texts_too():
    asked = []

    def teacher(texts, classes):
        asked.extend(int(text[1:]) for text in texts)
        return np.eye(len(classes))[KNOWN[asked]]

    answers = guesses_for(replace(CORPUS, classes=["A1", "B2", "C3"], teacher=TeacherRequest(teacher))).argmax(1)
    assert len(set(asked)) == 400
    assert (recalls(np.delete(answers, asked), np.delete(KNOWN, asked)) > [0.95, 0.95, 0.8]).all()


def test_a_name_that_is_unlike_every_text_gets_none():
    def with_a_stranger(texts):
        vectors = embed(texts)
        vectors[["cooking" in text for text in texts], :3] = -3.0
        # Bland words differ a little among themselves.
        vectors[:, 3] += torch.tensor([0.0 if text.startswith("#") else len(text) / 20 for text in texts])
        return vectors

    corpus = replace(CORPUS, classes=[*CLASSES, "cooking"]).with_signal(NAMES)
    found = pseudo_label(corpus, None, with_a_stranger, True, 10, np.random.default_rng(0))
    answers = found.guesses.probabilities[corpus.distinct_places].argmax(1)
    assert found.known.overall.upper.tolist() == [[TEXTS] * 3 + [0]]
    assert 3 not in answers and (answers == KNOWN).mean() > 0.95


def test_non_answers_get_no_tag_although_they_are_like_its_name():
    def with_non_answers(texts):
        vectors = embed(texts)
        vectors[[text in NON_ANSWERS or text.startswith("Nope") for text in texts]] = torch.tensor(
            CENTERS[2] + 6 * np.eye(WIDTH)[5]
        ).float()
        return vectors

    texts = [*CORPUS.texts, *(f"Nope {number}" for number in range(30))]
    corpus = Corpus(CLASSES, texts, task=SeveralClasses()).with_signal(NAMES)
    found = pseudo_label(corpus, None, with_non_answers, True, 10, np.random.default_rng(0))
    head = fit_head(
        corpus, [NAMES], found, with_non_answers, HeadSearch(SelectOptions(), CountLoss(), 0), None, False
    ).head
    assert head(with_non_answers(["Nothing."])).sigmoid().max() < 0.1
    assert (head(VECTORS[TEXTS:]).argmax(1).numpy() == UNSEEN).mean() > 0.9
