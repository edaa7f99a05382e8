"""A sample stands for its table: counts, shares and sizes mean what they meant before it was drawn."""

import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import llp_lightning as llp
from llp_lightning.evidence.reading import read_corpus

SIZES = {"a": 400, "b": 700, "c": 1000, "d": 3}
LATE = {"a": 48, "b": 70, "c": 300, "d": 0}
REFUND = {"a": 20, "b": 140, "c": 50, "d": 3}
TEXTS = [{"shop": shop, "text": f"text {n}"} for shop, size in SIZES.items() for n in range(size)]


def table(**columns):
    return {"shop": list(SIZES), **{name: [own[shop] for shop in SIZES] for name, own in columns.items()}}


REST = {shop: size - LATE[shop] for shop, size in SIZES.items()}
OF_ALL = [{shop: f"{100 * own[shop] / len(TEXTS):.2f}%" for shop in SIZES} for own in (LATE, REST)]
FORMS = {
    "tags": (table(late=LATE, refund=REFUND), {"multi_label": True}),
    "beside the rest": (table(late=LATE, refund=REFUND), {"other": "neither"}),
    "counts": (table(late=LATE, fine=REST), {}),
    "one column of counts": (table(late=LATE, total=SIZES), {}),
    "percentages": (table(late={shop: f"{100 * LATE[shop] / SIZES[shop]:g}%" for shop in SIZES}), {}),
    "shares of the grand total": (table(late=OF_ALL[0], fine=OF_ALL[1]), {}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("most", [40, 600])
def test_a_groups_share_is_that_of_its_whole_table(form, most):
    proportions, options = FORMS[form]
    found = llp.check(iter(TEXTS), proportions, max_texts=most, **options)
    assert found["texts"] == most == sum(group["texts"] for group in found["groups"])
    for group in found["groups"]:
        share = LATE[group["key"][0]] / SIZES[group["key"][0]]
        assert group["shares"]["late"] == pytest.approx(share, abs=1e-3)
        assert [count / group["texts"] for count in group["counts"]["late"]] == pytest.approx([share] * 2, abs=6e-3)
    assert not any("confirm" in warning for warning in found["warnings"])


def test_a_part_of_a_group_is_known_to_be_a_sample_of_it():
    groups = read_corpus({"texts": TEXTS, "proportions": table(late=LATE, fine=REST), "max_texts": 600}).groups
    wholes = [SIZES[key[0]] for key in groups.keys]
    expected = [(whole - drawn) / (whole - 1) for whole, drawn in zip(wholes, groups.bags.sizes, strict=True)]
    assert groups.bags.sampling == pytest.approx(expected)


def test_overall_counts_are_of_all_the_texts():
    (group,) = llp.check(TEXTS, {"late": 418, "refund": 213}, multi_label=True, max_texts=500)["groups"]
    assert group["shares"] == pytest.approx({"late": 418 / 2103, "refund": 213 / 2103})


def test_counts_by_month_are_set_against_all_of_that_months_texts():
    moments = [f"2026-0{1 + n % 2}-{1 + n % 28:02} {n % 24:02}:{n % 60:02}:{n % 59:02}" for n in range(3000)]
    texts = {"date": moments, "text": ["" if n % 100 == 0 else f"text {n}" for n in range(3000)]}
    tags = {"date": ["2026-01", "2026-02"], "late": [150, 300], "refund": [15, 30]}
    groups = llp.check(texts, tags, multi_label=True, max_texts=300)["groups"]
    assert [group["shares"]["late"] for group in groups] == pytest.approx([0.1, 0.2])


@given(st.integers(0, 1000))
def test_one_huge_group_does_not_shrink_the_sample(seed):
    generator = random.Random(seed)
    shops = [f"huge {seed}"] * 550 + [f"shop {generator.random()}" for _ in range(50)] * 2
    shares = [{"shop": shop, "late": size // 2, "fine": size // 2} for shop, size in Counter(shops).items()]
    assert llp.check({"shop": shops, "text": shops}, shares, max_texts=500)["texts"] >= 450
