import pytest
from tokenizers import Tokenizer as Backend
from tokenizers import models, pre_tokenizers

from llp_lightning.encoders.language import language_warnings
from llp_lightning.encoders.tokens import Tokenizer
from tests import samples

LETTERS = "abcdefghijklmnopqrstuvwxyz"


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("The plot is very dull, @someone_else: https://example.org/xyzzy #whatever", None),
        ("好看好看好看", None),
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
