import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.linalg import fractional_matrix_power
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline

import llp_lightning as llp
from llp_lightning.losses import SSCLoss, TVLoss
from llp_lightning.models.heads.features import Features
from llp_lightning.models.heads.linear import Linear
from llp_lightning.models.text_model import new_store
from tests import samples

GENERATOR = np.random.default_rng(0)
GROUPS = np.arange(600) // 20
Y = (GENERATOR.random(600) < GENERATOR.beta(2, 2, 30)[GROUPS]).astype(int)
X = GENERATOR.normal(size=(600, 4)) + np.outer(Y, [4, 0, 0, 0])
COUNTS = pd.crosstab(GROUPS, Y)
NESTED = COUNTS.to_dict("index")


def quick(**options):
    return llp.BagClassifier(strengths=[1], **options)


def test_it_learns_single_rows_and_measures_itself_on_held_out_groups():
    model = llp.BagClassifier().fit(X, GROUPS, proportions=NESTED)
    assert model.score(X, Y) > 0.95
    assert model.held_out_error_ < model.constant_error_ / 3
    assert model.predict_proba(X).sum(1) == pytest.approx(1)


def test_tabular_columns_may_have_any_unit_and_offset():
    rescaled = pd.DataFrame(X * [1e-3, 1e4, 1, 5] + [0, 0, 1.7e9, 3], columns=list("abcd"))
    models = [quick().fit(data, GROUPS, proportions=NESTED) for data in (X, rescaled)]
    assert models[1].predict_proba(rescaled) == pytest.approx(models[0].predict_proba(X), abs=5e-3)
    assert quick().fit(X[:, :1], GROUPS, proportions=NESTED).score(X[:, :1], Y) > 0.95


NAMED = COUNTS.rename_axis(index="shop", columns=None)
DAYS = (np.datetime64("2024-03-01") + np.arange(30)).astype("datetime64[ns]")
FORMS = {
    "crosstab": lambda: (GROUPS, COUNTS),
    "shares": lambda: (GROUPS, (COUNTS / 20).to_dict("index")),
    "classes in another order": lambda: (list(GROUPS), {g: {1: n[1], 0: n[0]} for g, n in NESTED.items()}),
    "a key column, shuffled": lambda: (GROUPS, NAMED.reset_index().sample(frac=1, random_state=0).sort_index()),
    "named keys": lambda: (pd.Series(GROUPS, name="shop"), NAMED),
    "a nameless index": lambda: (GROUPS, NAMED.rename_axis(None)),
    "keys of two parts": lambda: (
        [("ab"[g % 2], g // 2) for g in GROUPS],
        {("ab"[g % 2], g // 2): n for g, n in NESTED.items()},
    ),
    "polars": lambda: (
        pl.Series("shop", GROUPS),
        pl.DataFrame({"shop": range(30), "0": COUNTS[0].values, "1": COUNTS[1].values}),
    ),
    "value_counts": lambda: (
        GROUPS,
        pd.DataFrame({"shop": GROUPS, "label": Y}).groupby("shop")["label"].value_counts(),
    ),
    "a tensor": lambda: (torch.tensor(GROUPS), NESTED),
    "days": lambda: (DAYS[GROUPS], dict(zip(DAYS.astype("datetime64[D]").tolist(), NESTED.values(), strict=True))),
    "a file": lambda: (GROUPS, samples.write_csv("p.csv", NAMED.reset_index().to_dict("records"))),
}


@pytest.fixture(scope="module")
def fitted():
    return quick().fit(X, GROUPS, proportions=NESTED)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_proportions_gives_one_model(fitted, form):
    groups, proportions = FORMS[form]()
    model = quick().fit(X, groups, proportions=proportions)
    assert model.classes_.tolist() == (["0", "1"] if form in ("polars", "a file") else [0, 1])
    assert model.predict_proba(X) == pytest.approx(fitted.predict_proba(X), abs=5e-3)


def test_in_a_mapping_every_name_is_a_class():
    proportions = {g: {"total": n[1], "year": n[0]} for g, n in NESTED.items()}
    assert quick().fit(X, GROUPS, proportions=proportions).score(X, np.where(Y, "total", "year")) > 0.95


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_on_sparse_word_counts_clones_and_pickles(routing):
    rows, unseen = pd.DataFrame(samples.reviews()), pd.DataFrame(samples.reviews(seed=1))
    pipeline = clone(Pipeline([("words", TfidfVectorizer()), ("bags", quick(loss=TVLoss(2)))]))
    with config_context(enable_metadata_routing=routing):
        name = "proportions" if routing else "bags__proportions"
        pipeline.fit(rows.text, rows.film, **{name: pd.crosstab(rows.film, rows.label)})
    assert pickle.loads(pickle.dumps(pipeline)).score(unseen.text, unseen.label) > 0.95
    with pytest.raises(NotFittedError):
        clone(pipeline[-1]).predict(X)


def test_a_very_wide_sparse_matrix_stays_sparse_and_the_callers_matrix_stays_as_it_is():
    wide = sparse.hstack([np.c_[Y, 1 - Y], sparse.eye(600, 30_000)]).tocsr()
    assert quick().fit(wide, GROUPS, proportions=NESTED).score(wide, Y) > 0.95
    own = X.astype(np.float32)
    model = quick(scaling="rows").fit(own, GROUPS, proportions=NESTED)
    assert (own == X.astype(np.float32)).all()
    assert model.predict_proba(sparse.csr_matrix(own)) == pytest.approx(model.predict_proba(own))


@pytest.mark.real_defaults
def test_the_recipe_select_gives_this_estimators_head(reviews, encoder):
    # In bf16, as on a GPU, a vector depends a little on its batch.
    settings = {"select.class_names": False, "precision": "32-true"}
    model = llp.fit("texts.csv", "shares.csv", encoder=encoder, seed=3, settings=settings)
    texts = [row["text"] for row in reviews]
    vectors = new_store(model.model)(texts)
    own = llp.BagClassifier(scaling="rows", random_state=3).fit(vectors, [r["film"] for r in reviews], "shares.csv")
    assert own.predict_proba(vectors) == pytest.approx(model.predict_proba(texts), abs=2e-3)
    assert own.held_out_error_ == pytest.approx(model.record["metrics"]["held_out_share_error"], rel=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: quick().fit(X, GROUPS), "STEP__proportions"),
        (lambda: quick().fit(X, GROUPS[1:], NESTED), "600 rows, and groups has 599"),
        (lambda: quick().fit(X, GROUPS + 100, NESTED), "holds its keys, such as '100'"),
        (lambda: quick().fit(X, GROUPS, COUNTS.values), "without headers"),
        (lambda: quick(folds=2).fit(X, GROUPS, NESTED), "^`folds` must be at least 3"),
        (lambda: quick(scaling="none").fit(X, GROUPS, NESTED), "scaling must be"),
        (lambda: quick(loss=SSCLoss()).fit(X, GROUPS, NESTED), "reads only predictions"),
        (lambda: quick().fit(X, GROUPS, NESTED).score(X, ["nobody"] * len(X)), "score takes true labels"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(llp.InputError, match=message):
        call()


def test_the_basis_is_the_fourth_root_of_the_covariance():
    vectors = GENERATOR.normal(size=(500, 6)) * [5, 3, 1, 1, 0.5, 0.2] + 10
    unit = (vectors - vectors.mean(0)) / np.linalg.norm(vectors - vectors.mean(0), axis=1, keepdims=True)
    expected = unit @ fractional_matrix_power(unit.T @ unit / 500, 0.25)
    expected /= np.sqrt(np.square(expected).sum(1).mean())
    features = Features.in_place_of(torch.tensor(vectors).float())
    assert (features.values @ features.total_basis).numpy() == pytest.approx(expected, abs=1e-4)


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(2, 40), st.integers(1, 12), st.booleans())
def test_the_head_gives_on_vectors_what_was_fitted_on_features(seed, count, width, standardize):
    generator = torch.Generator().manual_seed(seed)
    vectors = torch.randn(count, width, generator=generator) + 2
    linear = Linear(torch.randn(3, width, generator=generator), torch.randn(3, generator=generator))
    features = Features.in_place_of(vectors.clone(), standardize)
    torch.testing.assert_close(features.head(linear)(vectors), linear(features.values), atol=1e-4, rtol=1e-3)


def test_the_score_on_groups_is_one_minus_their_error_in_shares():
    model = quick().fit(X, GROUPS, proportions=NESTED)
    by_group = pd.DataFrame({"predicted": model.predict_proba(X)[:, 1], "true": Y}).groupby(np.array(GROUPS)).mean()
    assert model.score(X, GROUPS) == pytest.approx(1 - (by_group.predicted - by_group.true).abs().mean(), abs=1e-5)


@pytest.mark.parametrize("folds", [3, GroupKFold(3)], ids=["within groups", "of whole groups"])
def test_a_grid_search_finds_the_better_penalty_with_its_default_scorer(folds):
    search = GridSearchCV(llp.BagClassifier(folds=3, refine=False), {"strengths": [[1e6], [0.5]]}, cv=folds)
    search.fit(X, GROUPS, proportions=NESTED, **({} if folds == 3 else {"groups": GROUPS}))
    assert np.isfinite(search.cv_results_["mean_test_score"]).all() and search.best_params_ == {"strengths": [0.5]}


def test_it_prints_nothing_and_warns_as_python_does(capsys):
    with pytest.warns(UserWarning, match="too few"):
        quick().fit(X[:60], GROUPS[:60], proportions=NESTED)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_the_order_of_the_rows_and_of_the_groups_changes_nothing(form):
    order = np.random.default_rng(1).permutation(600)
    shuffled = llp.BagClassifier().fit(form(X[order]), GROUPS[order], proportions=COUNTS[::-1])
    plain = llp.BagClassifier().fit(form(X), GROUPS, proportions=COUNTS)
    assert shuffled.held_out_error_ == plain.held_out_error_
    assert (shuffled.predict_proba(form(X)) == plain.predict_proba(form(X))).all()


@pytest.mark.parametrize("first_fitted", [0, 40])
def test_the_groups_0_and_1_are_not_taken_for_the_classes_0_and_1(first_fitted):
    model = quick().fit(X[first_fitted:], GROUPS[first_fitted:], proportions=NESTED)
    shares = model.predict_proba(X[:40])[:, 1].reshape(2, 20).mean(1)
    error = abs(shares - Y[:40].reshape(2, 20).mean(1)).mean()
    assert model.score(X[:40], GROUPS[:40]) == pytest.approx(1 - error)
    assert model.score(X, Y) == (model.predict(X) == Y).mean()
