"""The texts' languages: choose the default encoder by them, and notice an encoder that does not know them."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version

import regex
from babel import Locale
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from llp_lightning._utils.errors import in_prose, option
from llp_lightning._utils.texts import Text, joined
from llp_lightning.models.encoders.cache import DiskCache, key_of
from llp_lightning.models.encoders.known_models import DEFAULT_ENCODER, MULTILINGUAL_ENCODER
from llp_lightning.models.encoders.tokens import Tokenizer, sample_of
from llp_lightning.supervision.words import UNSPACED

# Links, handles and hashtags fall into many pieces in any language.
_NO_WORDS = regex.compile(r"\S*(?:://|www\.|[@#\d_])\S*")
_WORD = regex.compile(r"[\p{L}\p{M}]{2,}")
# These scripts put no spaces between words, so each letter counts as one.
_UNSPACED = regex.compile(f"[{UNSPACED}]")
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


# The multilingual encoder loses a few points on English texts, and the English one loses 20 or more on others.
_MOST_FOREIGN = 0.1
# A text is foreign if another language is this many times as likely as English. Jargon and short texts are in doubt.
_ODDS_OF_FOREIGN = 30
# English jargon passes for Latin, and slang for Nigerian Pidgin. The last is the code for no language at all.
_TAKEN_FOR_ENGLISH = {"la", "pcm", "zxx"}
_ENGLISH = "en"
_CHARACTERS_IDENTIFIED = 400
_LANGUAGES_NAMED = 3


@cache
def _identifier() -> LanguageIdentifier:
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages([code for code in identifier.labels if code not in _TAKEN_FOR_ENGLISH])
    return identifier


def _language_of(text: str) -> str:
    ranked = _identifier().rank(text)
    code, probability = ranked[0]
    return code if probability > _ODDS_OF_FOREIGN * dict(ranked)[_ENGLISH] else _ENGLISH


def _languages_of(texts: Sequence[str], keeps: bool) -> list[str]:
    """Return each text's language. Loading the identifier takes a second, so a fit ``keeps`` them in the cache."""
    if not keeps:
        return list(map(_language_of, texts))
    disk = DiskCache(f"{key_of(version('py3langid')).hex()}-languages")
    keys = {key_of(text): text for text in texts}
    known = dict(disk.read(list(keys)))
    if new := [(key, _language_of(text).encode()) for key, text in keys.items() if key not in known]:
        disk.write(new)
        known.update(new)
    return [known[key_of(text)].decode() for text in texts]


def foreign_languages(texts: Sequence[Text], keeps: bool = False) -> str | None:
    """Say how many of the texts are in which other languages, or return None if nearly all are English.

    >>> foreign_languages(["The food was cold.", "Das Essen war kalt und die Bedienung unfreundlich."])
    '50% of the texts are not in English (mostly German)'
    """
    sample = [_NO_WORDS.sub(" ", joined(text)[:_CHARACTERS_IDENTIFIED]) for text in sample_of(texts)]
    sample = [text for text in sample if _WORD.search(text)]
    found = Counter(code for code in _languages_of(sample, keeps) if code != _ENGLISH)
    if not found or found.total() < _MOST_FOREIGN * len(sample):
        return None
    common = [code for code, count in found.most_common(_LANGUAGES_NAMED) if count >= max(found.values()) / 4]
    names = [Locale(_ENGLISH).languages.get(code, code) for code in common]
    return f"{found.total() / len(sample):.0%} of the texts are not in English (mostly {in_prose(names)})"


def encoder_for(texts: Sequence[Text]) -> tuple[str, str]:
    """Return the default encoder for these texts, and a sentence on why it is that one."""
    foreign = foreign_languages(texts, keeps=True)
    name = MULTILINGUAL_ENCODER if foreign else DEFAULT_ENCODER
    reason = f"about {foreign}" if foreign else "the texts are in English"
    return name, f"The encoder is {name}, as {reason}. {option('encoder')} chooses another."


def language_warnings(tokenizer: Tokenizer, texts: Sequence[Text], name: str) -> list[str]:
    """Return a warning if a sample of the texts' words does not fit the vocabulary of the encoder ``name``."""
    found = (_WORD.findall(_NO_WORDS.sub(" ", joined(text)[:1000])) for text in sample_of(texts))
    words = [word for text_words in found for word in text_words[:_WORDS_A_TEXT]]
    uses = Counter(word.lower() if tokenizer.lower_case or word.isupper() else word for word in words)
    backend = getattr(tokenizer.backend, "backend_tokenizer", tokenizer.backend)
    if not hasattr(backend, "encode_batch") or sum(map(len, words)) < _FEWEST_LETTERS:
        return []
    encoded = backend.encode_batch_fast([f" {word}" for word in uses], add_special_tokens=False)
    pieces = [piece for encoding, count in zip(encoded, uses.values(), strict=True) for piece in encoding.ids * count]
    unknown = {backend.token_to_id(token) for token in ("[UNK]", "<unk>")}
    unknown_share = sum(piece in unknown for piece in pieces) / max(1, len(pieces))
    pieces_a_word = len(pieces) / sum(len(word) if _UNSPACED.search(word) else 1 for word in words)
    is_multilingual = backend.get_vocab_size() > _MULTILINGUAL_VOCABULARY
    if unknown_share > _MOST_UNKNOWN:
        sign = f"{unknown_share:.0%} of their tokens are unknown to it"
    elif pieces_a_word > _MOST_PIECES and not is_multilingual:
        sign = f"it cuts a word into {pieces_a_word:.1f} pieces on average"
    else:
        return []
    if not foreign_languages(texts):
        # Jargon falls into pieces too.
        return []
    other = "an encoder of their language" if is_multilingual else option("encoder", MULTILINGUAL_ENCODER)
    return [f"The texts do not seem to be in the language of {name}: {sign}. Fit with {other}."]
