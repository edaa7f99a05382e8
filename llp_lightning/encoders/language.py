"""Notice texts in a language that an encoder's vocabulary does not cover."""

from collections.abc import Sequence

import regex

from llp_lightning.common.errors import option
from llp_lightning.common.texts import Text, joined
from llp_lightning.encoders.known_models import MULTILINGUAL_ENCODER
from llp_lightning.encoders.tokens import Tokenizer, even_sample

# Links, handles and hashtags fall into many pieces in any language.
_NO_WORDS = regex.compile(r"\S*(?:://|www\.|[@#\d_])\S*")
_WORD = regex.compile(r"[\p{L}\p{M}]{2,}")
# These scripts put no spaces between words, so each letter counts as one.
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
# Only each text's first words are read, so that one long text cannot decide.
_WORDS_A_TEXT = 40
# With fewer letters than this in all, nothing is said.
_FEWEST_LETTERS = 200
# Above this share of unknown tokens, the vocabulary lacks the texts' script.
_MOST_UNKNOWN = 0.1
# English takes 1.0 to 1.2 pieces a word in BERT's and RoBERTa's vocabularies, and its neighbours about 2.
_MOST_PIECES = 1.5
# A vocabulary this large is of many languages, and splits the words of each more finely.
_MULTILINGUAL_VOCABULARY = 100_000


def language_warnings(tokenizer: Tokenizer, texts: Sequence[Text], name: str) -> list[str]:
    """Return a warning if a sample of the texts' words does not fit the vocabulary of the encoder ``name``."""
    found = (_WORD.findall(_NO_WORDS.sub(" ", joined(text)[:1000])) for text in even_sample(texts))
    words = [word for own in found for word in own[:_WORDS_A_TEXT]]
    words = [word.lower() if tokenizer.lower_case or word.isupper() else word for word in words]
    backend = getattr(tokenizer.backend, "backend_tokenizer", tokenizer.backend)
    if not hasattr(backend, "encode_batch") or sum(map(len, words)) < _FEWEST_LETTERS:
        return []
    pieces = [one.ids for one in backend.encode_batch_fast([f" {word}" for word in words], add_special_tokens=False)]
    unknown = {backend.token_to_id(token) for token in ("[UNK]", "<unk>")}
    unknown_share = sum(piece in unknown for own in pieces for piece in own) / max(1, sum(map(len, pieces)))
    expected = sum(len(word) if _UNSPACED.search(word) else 1 for word in words)
    pieces_a_word = sum(map(len, pieces)) / expected
    is_multilingual = backend.get_vocab_size() > _MULTILINGUAL_VOCABULARY
    if unknown_share > _MOST_UNKNOWN:
        sign = f"{unknown_share:.0%} of their tokens are unknown to it"
    elif pieces_a_word > _MOST_PIECES and not is_multilingual:
        sign = f"it cuts a word into {pieces_a_word:.1f} pieces on average"
    else:
        return []
    other = "an encoder of their language" if is_multilingual else option("encoder", MULTILINGUAL_ENCODER)
    return [f"The texts do not seem to be in the language of {name}: {sign}. Fit with {other}."]
