"""A long text is read in windows, and an unknown emoji as words, by every way to run a model."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from transformers import AutoModel, AutoTokenizer

import llp_lightning as llp
from llp_lightning.models.encoders import emoji
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.modules import LLPModule
from tests import samples
from tests.models.test_export import served, untrained

PREAMBLE = "the film is very " * 20
ENDINGS = [PREAMBLE + "great lovely superb " * 8, PREAMBLE + "dull awful boring " * 8]


@pytest.fixture(scope="module")
def prefixed(encoder):
    return TextEncoder(encoder, prefix="the film ").eval(), AutoModel.from_pretrained(encoder)


@given(words=st.lists(st.sampled_from([*samples.FILLER, "great", "dull"]), min_size=1, max_size=200))
def test_a_vector_is_the_mean_of_all_windows_tokens(encoder, prefixed, words):
    ours, peer = prefixed
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    # Of 64 tokens, two are special and two are the prefix.
    windows = ["the film " + " ".join(words[start : start + 60]) for start in range(0, len(words), 60)]
    with torch.no_grad():
        states = [peer(tokenizer(one, return_tensors="pt")["input_ids"]).last_hidden_state[0] for one in windows]
        assert_close(ours(["dull", " ".join(words)])[1], torch.cat(states).mean(0), atol=1e-5, rtol=1e-4)


def test_nothing_counts_past_the_stated_limit(encoder):
    ours = TextEncoder(encoder)
    start = "film " * (128 * 64 - 3)
    within, beyond = (ours.encode([lead + "great", lead + "dull"], "32-true") for lead in (start, start + "film "))
    assert not torch.equal(*within) and torch.equal(*beyond)


def test_fine_tuning_learns_from_a_texts_last_window(encoder):
    ours = TextEncoder(encoder)
    ours([PREAMBLE + "great"]).square().sum().backward()
    gradient = ours.transformer.get_input_embeddings().weight.grad
    great, dull = ours.tokenizer.convert_tokens_to_ids(["great", "dull"])
    assert gradient[great].any() and not gradient[dull].any()


@pytest.mark.parametrize("precision", ["int8", "32-true"])
def test_the_end_of_a_long_text_decides_its_label_its_reasons_and_its_export(reviews, encoder, lightning, precision):
    llp.fit("texts.csv", "shares.csv", encoder=encoder, precision=precision).save("model")
    samples.write_csv("long.csv", [{"text": text} for text in ENDINGS])
    assert "truncated" not in lightning("label", "model", "long.csv", "--explain", "--out=out.csv").err
    rows = samples.read_csv("out.csv")
    assert [row["predicted_label"] for row in rows] == ["fresh", "rotten"]
    assert [row["because"].split(", ")[0] in samples.WORDS[row["predicted_label"]] for row in rows] == [True, True]
    lightning("export", "model", "--out=served")
    found = served("served", [*ENDINGS, "dull"])[:2, 0]
    np.testing.assert_allclose(found, [float(row["p_fresh"]) for row in rows], atol=1e-4)


def test_a_length_that_is_asked_for_is_a_cut_also_after_saving(reviews, encoder):
    llp.fit("texts.csv", "shares.csv", encoder=encoder, max_length=64).save("model")
    np.testing.assert_array_equal(*llp.TextClassifier.load("model").predict_proba(ENDINGS))


@pytest.mark.parametrize("apart", [True, False])
def test_a_long_pair_is_read_whole_if_apart_and_else_cut(encoder, apart):
    model = untrained(LLPModule(encoder=encoder, pairs_apart=apart), pairs=True)
    model.precision, pairs = "32-true", [(text, "the plot") for text in ENDINGS]
    probabilities = model.predict_proba(pairs)
    assert np.allclose(*probabilities, atol=1e-6) != apart
    model.export("served")
    np.testing.assert_allclose(served("served", pairs), probabilities, atol=1e-4)


def test_label_names_the_limit_at_which_a_pair_was_cut(encoder, lightning):
    untrained(LLPModule(encoder=encoder, pairs_apart=False), pairs=True).save("model")
    samples.write_csv("pairs.csv", [{"text": text, "text_pair": "the plot"} for text in ENDINGS])
    assert "truncated to 64 tokens" in lightning("label", "model", "pairs.csv", "--out=out.csv").err


def test_an_unknown_emoji_is_read_as_its_words(model):
    texts = ["👍", "🥱🥱", "film🥱"]
    assert model.predict(texts) == ["fresh", "rotten", "rotten"]
    expected = model.predict_proba(["great", "boring boring", "film boring"])
    np.testing.assert_array_equal(model.predict_proba(texts), expected)
    assert model.label(["film🥱"], explain=True)["because"][0] in ("", "film")
    model.export("served")
    np.testing.assert_allclose(served("served", texts), expected, atol=1e-4)


def test_every_emoji_has_words():
    words = emoji.spellings(emoji.EMOJI)
    assert len(words) > 1500 and all(own.strip() and own.isascii() for own in words.values())


@pytest.mark.parametrize("name", ["format1/model", "format2/model", "format2/int8_model"])
def test_an_older_model_keeps_its_cut_and_its_unknown_emoji_also_when_saved_again(name):
    llp.TextClassifier.load(samples.REPOSITORY / "tests/stored" / name, "cpu").save("again")
    model = llp.TextClassifier.load("again", "cpu")
    for alike in (ENDINGS, ["👍", "🥱"]):
        np.testing.assert_allclose(*model.predict_proba(alike), atol=1e-6)


def test_the_pooling_with_words_adds_their_embeddings_and_is_saved_and_exported(reviews, encoder):
    plain = TextEncoder(encoder, "mean").encode(["great film"], "32-true")[0]
    ours = TextEncoder(encoder, "mean_with_words").encode(["great film"], "32-true")[0]
    peer = AutoModel.from_pretrained(encoder)
    ids = AutoTokenizer.from_pretrained(encoder)("great film", return_tensors="pt")["input_ids"]
    with torch.no_grad():
        states, words = peer(ids).last_hidden_state[0], peer.get_input_embeddings()(ids)[0]
    words *= 1.5 * states.norm(dim=1, keepdim=True) / words.norm(dim=1, keepdim=True)
    assert_close(ours, torch.cat([plain, words.mean(0)]), atol=1e-5, rtol=1e-4)

    model = llp.fit("texts.csv", "shares.csv", encoder=encoder, pooling="mean_with_words", precision="int8")
    model.save("model")
    model.export("served")
    for found in (llp.TextClassifier.load("model").predict_proba(ENDINGS), served("served", ENDINGS)):
        np.testing.assert_allclose(found, model.predict_proba(ENDINGS), atol=1e-4)
    assert TextEncoder("model/encoder").settings["pooling"] == "mean_with_words"
