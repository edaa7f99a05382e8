import shutil

import pytest
from lightning import Trainer
from py3langid.langid import LanguageIdentifier
from tokenizers import Tokenizer as Backend
from tokenizers import models, pre_tokenizers

import llp_lightning as llp
from llp_lightning.data import ProportionsDataModule
from llp_lightning.models.encoders.cache import cache_folder
from llp_lightning.models.encoders.known_models import DEFAULT_ENCODER, MULTILINGUAL_ENCODER
from llp_lightning.models.encoders.language import encoder_for, language_warnings
from llp_lightning.models.encoders.tokens import Tokenizer
from llp_lightning.modules import LLPModule
from tests import samples

LETTERS = "abcdefghijklmnopqrstuvwxyz"


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("The plot is very dull, @someone_else: https://example.org/xyzzy #whatever", None),
        ("好看好看好看", None),
        ("acute pyelonephritis with hydronephrosis", None),
        ("das essen war kalt", "3.8 pieces"),
        ("这部电影很无聊", "100% of their tokens are unknown"),
    ],
)
def test_signs_of_another_language(text, sign):
    pieces = [
        "[UNK]",
        *samples.FILLER,
        "dull",
        "The",
        "好",
        "##好",
        "##看",
        *LETTERS,
        *(f"##{letter}" for letter in LETTERS),
    ]
    backend = Backend(models.WordPiece({piece: number for number, piece in enumerate(pieces)}))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    found = language_warnings(Tokenizer(backend, "", 64, False), [text] * 40, "ours")
    assert [sign in line and "multilingual" in line for line in found] == ([True] if sign else [])


def test_the_advice_is_about_the_encoder_and_not_about_the_table(fit, lightning, reviews):
    samples.write_csv("texts.csv", [{"film": row["film"], "text": "这部电影很无聊"} for row in reviews])
    said = fit("--out=model").err
    assert "--encoder sentence-transformers/paraphrase-multilingual" in said and "row of proportions" not in said
    assert "language" in str(samples.record("model")["warnings"])
    assert "language" in lightning("label", "model", "texts.csv", "--out=out.csv").err


ENGLISH = [
    "The parcel came late and the box was broken.",
    "ok",
    "Great value, would buy again!",
    "@anna 👍 https://t.co/x",
]
JARGON = [
    "pt c/o SOB, hx CHF, COPD, afib on apixaban",
    "Staphylococcus aureus bacteremia, endocarditis r/o",
    "kubectl apply fails CrashLoopBackOff nginx ingress",
    "res ipsa loquitur; certiorari denied per curiam",
    "tetrahydrofuran dichloromethane acetonitrile reflux",
    "idk tbh ngl lol bruh",
]
FOREIGN = ["Het pakket kwam veel te laat aan.", "Barangnya bagus dan pengiriman cepat", "这部电影很无聊", "Очень плохо"]


@pytest.mark.parametrize(
    ("texts", "is_english"),
    [
        (ENGLISH, True),
        (JARGON, True),
        (["👍", "12", ""], True),
        (ENGLISH * 20 + FOREIGN, True),
        (ENGLISH * 4 + FOREIGN, False),
        *(([text], False) for text in FOREIGN),
    ],
)
def test_the_default_encoder_follows_the_texts(texts, is_english):
    assert encoder_for(texts)[0] == (DEFAULT_ENCODER if is_english else MULTILINGUAL_ENCODER)


def test_a_second_choice_identifies_no_text_again_and_the_cache_holds_none(monkeypatch):
    first = encoder_for(ENGLISH + FOREIGN)
    monkeypatch.setattr(LanguageIdentifier, "rank", None)
    assert encoder_for(FOREIGN + ENGLISH) == first and encoder_for(ENGLISH)[0] == DEFAULT_ENCODER != first[0]
    stored = b"".join(file.read_bytes() for file in cache_folder().glob("*-languages.sqlite"))
    assert stored and not any(text[:12].encode() in stored for text in ENGLISH + FOREIGN)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_fit_says_which_encoder_it_took_and_a_checkpoint_keeps_that(lightning, reviews, encoder):
    # A folder of the encoder's name stands in for it.
    shutil.copytree(encoder, MULTILINGUAL_ENCODER)
    german = "Das Essen war kalt und die Bedienung war sehr unfreundlich, wir kommen nicht wieder. "
    samples.write_csv("texts.csv", [{"film": row["film"], "text": german + row["text"]} for row in reviews])
    said = lightning("fit", "--texts=texts.csv", "--proportions=shares.csv", "--out=model").err
    assert f"is {MULTILINGUAL_ENCODER}, as about 100% of the texts are not in English (mostly German)" in said

    trainer = Trainer(max_epochs=1, logger=False, enable_checkpointing=False, accelerator="cpu")
    trainer.fit(LLPModule(), datamodule=ProportionsDataModule("texts.csv", "shares.csv"))
    trainer.save_checkpoint("plain.ckpt")
    for path in ("model", "plain.ckpt"):
        assert llp.TextClassifier.load(path).encoder.name == MULTILINGUAL_ENCODER
