import datasets
import pytest

from llp_lightning import InputError
from llp_lightning.data import (
    IMDB,
    AGNews,
    Hyperpartisan,
    MedicalQuestionPairs,
    NewsgroupsCoarse,
    NewsgroupsFine,
    RottenTomatoes,
)


def named(*names):
    return datasets.Features({"text": datasets.Value("string"), "label": datasets.ClassLabel(names=list(names))})


GROUPS = ["alt.atheism", "misc.forsale", "comp.graphics", "talk.religion.misc"] * 3
TEXTS = [f"text {n}" for n in range(12)]
# The layouts that the data sets' cards describe.
ON_THE_HUB = [
    (RottenTomatoes, {"text": TEXTS, "label": [0, 1] * 6}, named("neg", "pos"), ["negative", "positive"]),
    (AGNews, {"text": TEXTS, "label": [0, 1] * 6}, named("World", "Sci/Tech"), ["technology", "world"]),
    (Hyperpartisan, {"text": TEXTS, "label": [True, False] * 6}, None, ["hyperpartisan", "mainstream"]),
    (
        MedicalQuestionPairs,
        {"question_1": TEXTS, "question_2": TEXTS, "label": [0, 1] * 6},
        None,
        ["different", "similar"],
    ),
    (NewsgroupsCoarse, {"text": TEXTS, "label": range(12), "label_text": GROUPS}, None, ["comp", "religion"]),
    (NewsgroupsFine, {"text": TEXTS, "label": range(12), "label_text": GROUPS}, None, ["alt.atheism", "comp.graphics"]),
]


@pytest.mark.parametrize(("kind", "columns", "features", "classes"), ON_THE_HUB)
def test_the_hubs_columns_and_labels_become_ours(monkeypatch, kind, columns, features, classes):
    monkeypatch.delenv("LLP_LIGHTNING_DATA", raising=False)
    hub = {kind.hub_id: {"train": datasets.Dataset.from_dict({k: list(v) for k, v in columns.items()}, features)}}
    monkeypatch.setattr(datasets, "load_dataset", lambda name, subset: hub[name])
    data = kind()
    assert data.classes == classes
    assert data.corpus.texts[0] == (("text 0", "text 0") if kind is MedicalQuestionPairs else "text 0")


def test_without_a_network_the_error_says_how_to_point_at_a_folder(monkeypatch):
    monkeypatch.delenv("LLP_LIGHTNING_DATA", raising=False)

    def offline(name, subset):
        raise ConnectionError("no network")

    monkeypatch.setattr(datasets, "load_dataset", offline)
    with pytest.raises(InputError, match=r"stanfordnlp/imdb.*set `source` to a folder"):
        IMDB().training_bags(0)


@pytest.mark.parametrize(
    ("kind", "seed_words", "published"),
    [
        (AGNews, "ag_news/seed_words.json", 16.26),
        (NewsgroupsCoarse, "20newsgroups/seed_words_coarse.json", 12.50),
        (NewsgroupsFine, "20newsgroups/seed_words_fine.json", 25.67),
    ],
)
def test_matching_has_the_noise_of_the_lops_paper(public_data, kind, seed_words, published):
    data = kind(train_split="test", keywords=public_data / seed_words)
    labels = data.corpus.matches.labels
    assert 100 * (labels != data.true_labels())[labels >= 0].mean() == pytest.approx(published, abs=1.5)


def test_hyperpartisans_test_articles_are_not_trained_on():
    table = {"text": TEXTS, "label": [True, False] * 6}
    data = Hyperpartisan(source={"train": table, "test": {name: own[8:] for name, own in table.items()}})
    assert data.corpus.texts == TEXTS[:8] and data.test_set.texts == TEXTS[8:]
