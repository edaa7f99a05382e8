import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llp_lightning import InputError
from llp_lightning.supervision import match_keywords


@pytest.mark.parametrize(
    ("keyword", "hits", "misses"),
    [
        ("war", ["War!", "anti-WAR", "war's end", "(war)", "ｗａｒ"], ["warm", "software", "war_id", "war2"]),
        ("world cup", ["World\n Cup", "world\u00a0cup"], ["world cups", "world, cup"]),
        ("refund*", ["refund", "Refunded."], ["nonrefundable", "refun"]),
        ("c++", ["in C++.", "c++/java"], ["c", "ccc", "abc++", "c+"]),
        ("c", ["in C.", "c/d"], ["c++", "C#"]),
        (".net", ["on .NET,"], ["internet", "a net", "anet", ".network", "example.net"]),
        ("a.b", ["a.b"], ["axb"]),
        ("(x|y)", ["so (x|y) is"], ["x", "y"]),
        ("caf\u00e9", ["CAFE\u0301"], ["cafe", "cafés"]),
        ("cafe", ["cafe"], ["cafe\u0301"]),
        ("straße", ["STRASSE"], ["straßen"]),
        ("οδός", ["ΟΔΌΣ"], ["οδόςα"]),
        ("don't", ["Don’t"], ["dont"]),
        ("足球", ["我喜欢足球比赛", "FIFA足球2026"], ["足"]),
        ("python", ["我用Python写"], ["pythonic"]),
        ("ฟุตบอล", ["ฉันชอบฟุตบอลมาก"], ["ฟุต"]),
        ("खेल", ["यह खेल है"], ["खेलों"]),
        ("❤️", ["love❤it", "❤️❤️"], ["love"]),
        ("007", ["agent 007"], ["7", "0070"]),
    ],
)
def test_what_a_keyword_matches(keyword, hits, misses):
    assert match_keywords(hits + misses, [[keyword]]).labels.tolist() == [0] * len(hits) + [-1] * len(misses)


def test_the_most_hits_win_and_a_tie_abstains():
    matches = match_keywords(["a a b", "a b", "b c a", "", ("a", "x")], [["a"], ["b", "c"]])
    assert matches.labels.tolist() == [0, -1, 1, -1, 0]
    assert (matches.tied_rows.tolist(), matches.conflicting_rows.tolist()) == ([1], [0, 1, 2])
    assert matches.texts_per_keyword.tolist() == [4, 3, 1]
    assert matches.keywords_in(2) == ["b", "c", "a"]


def test_one_word_is_one_hit_however_many_keywords_it_fits():
    assert match_keywords(["games bad"], [["game*", "games", "gam*"], ["bad"]]).labels.tolist() == [-1]


def test_ten_thousand_keywords():
    keywords = [[f"w{n}x" for n in range(start, 10_000, 2)] for start in (0, 1)]
    assert match_keywords([f"see w{n}x" for n in range(10_000)], keywords).labels.tolist() == [0, 1] * 5000


words = st.text("abé", min_size=1, max_size=3)


@given(
    st.lists(st.text("abéAB ,-", max_size=30), max_size=8), st.lists(st.sets(words, max_size=3), min_size=2, max_size=3)
)
def test_single_words_agree_with_counting_tokens(texts, keywords):
    expected = []
    for text in texts:
        counts = [sum(token in own for token in re.split("[ ,-]", text.lower())) for own in keywords]
        expected.append(counts.index(max(counts)) if counts.count(max(counts)) == 1 else -1)
    assert match_keywords(texts, [sorted(own) for own in keywords]).labels.tolist() == expected


@given(
    st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6).filter(lambda word: word.strip("*"))
)
def test_any_keyword_finds_itself(keyword):
    assert match_keywords([f"\n{keyword}\n"], [[keyword]]).labels.tolist() == [0]


@pytest.mark.parametrize("keywords", [{"z": ["good"], "a": ["bad"]}, {"z": "good", "a": "bad"}, ["good", "bad"]])
def test_a_dict_and_lone_words_are_keywords_and_not_letters(keywords):
    assert match_keywords(["bad", "good", "a z g", None], keywords).labels.tolist() == [1, 0, -1, -1]


def test_an_empty_keyword_is_refused():
    with pytest.raises(InputError, match="is empty"):
        match_keywords(["good"], [["good"], [" "]])
