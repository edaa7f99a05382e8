"""Texts as tokens, and tokens in chunks of like length."""

import copy
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

import tokenizers

from llp_lightning._utils.texts import Text, content_keys, joined, parts_of
from llp_lightning.models.encoders.emoji import blanks, spellings

# No tokenizer needs more characters than this a token, so the rest of a very long text is never read.
_CHARACTERS_A_TOKEN = 64
# An emoji may become a few words.
_MOST_TOKENS_A_CHARACTER = 8
_TEXTS_SAMPLED = 1000
_SURROGATE = re.compile("[\ud800-\udfff]")


class Tokens(NamedTuple):
    ids: list[int]
    types: list[int]
    truncated: bool


@dataclass(frozen=True)
class Tokenizer:
    """Maps texts to their tokens.

    Attributes:
        backend: A tokenizer of transformers, or one of tokenizers that is set to truncate at :attr:`most_tokens`.
        prefix: Is put before each text.
        max_length: The most tokens that the model is given at once.
        lower_case: Whether texts are put in lower case first.
        windows: A single text is cut at this many times ``max_length``. A pair is one input, and is cut at that.
        spelt_emoji: Those that are replaced by words.
    """

    backend: Any
    prefix: str
    max_length: int
    lower_case: bool
    windows: int = 1
    spelt_emoji: str = ""

    @property
    def most_tokens(self) -> int:
        return self.windows * self.max_length

    def __call__(self, texts: Sequence[Text]) -> list[Tokens]:
        """Tokenize the texts, which may mix single ones and pairs. A pair loses tokens from its longer side first."""
        inputs = list(map(self._input, texts))
        found: dict[int, Tokens] = {}
        for is_pair in (False, True):
            if places := [place for place, text in enumerate(inputs) if isinstance(text, tuple) == is_pair]:
                tokenizer = self.for_text(inputs[places[0]])
                for place, (ids, types) in zip(places, tokenizer._encode([inputs[p] for p in places]), strict=True):
                    found[place] = Tokens(ids, types, len(ids) == tokenizer.most_tokens)
        return [found[place] for place in range(len(inputs))]

    def for_text(self, text: Text) -> "Tokenizer":
        """Return the tokenizer whose limit holds for a text like this one, which is lower for a pair."""
        return self if isinstance(text, str) else self._for_pairs

    @cached_property
    def _for_pairs(self) -> "Tokenizer":
        """This tokenizer with one window, as a model can only compare two texts that it reads together."""
        backend = self.backend
        if isinstance(backend, tokenizers.Tokenizer) and self.windows > 1:
            backend = copy.deepcopy(backend)
            backend.enable_truncation(**(backend.truncation or {}) | {"max_length": self.max_length})
        return replace(self, backend=backend, windows=1)

    @cached_property
    def frame(self) -> tuple[int, int]:
        """How many tokens stand before a text's own, with those of the prefix, and how many after."""
        inputs: list[Text] = ["", "a", self._input(""), self._input("a")]
        nothing, word, only_prefix, prefix_and_word = (ids for ids, _ in self._encode(inputs))
        closing = _common_start(nothing[::-1], word[::-1])
        opening = _common_start(only_prefix[: len(only_prefix) - closing], prefix_and_word)
        # A window needs room for some of the text, however long the prefix is.
        return min(opening, self.max_length // 2), closing

    @property
    def has_spans(self) -> bool:
        """Whether the tokenizer tells where its tokens stand in a text. One that is written in Python does not."""
        return isinstance(getattr(self.backend, "backend_tokenizer", self.backend), tokenizers.Tokenizer)

    def spans(self, text: Text) -> tuple[tuple[str, ...], list[tuple[int, int, int] | None]]:
        """Find where each token stands in a text.

        Returns:
            The text's one or two parts as they are read, and each token's part, start and end. That is None for a
            special token or one of the prefix.
        """
        given = self._input(text)
        tokenizer = self.for_text(text)
        if isinstance(tokenizer.backend, tokenizers.Tokenizer):
            found = tokenizer.backend.encode_batch([given])[0]
        else:
            found = tokenizer.backend([given], truncation=True, max_length=tokenizer.most_tokens).encodings[0]
        skips = (len(self.prefix), 0)
        spans = [
            None if part is None or end <= skips[part] else (part, max(0, start - skips[part]), end - skips[part])
            for part, (start, end) in zip(found.sequence_ids, found.offsets, strict=True)
        ]
        # The words for emoji are not the user's, and so are left blank.
        return tuple(self._clean(part, blanks(self.spelt_emoji)) for part in parts_of(text)), spans

    def _input(self, text: Text) -> Text:
        first, *second = (self._clean(part, spellings(self.spelt_emoji)) for part in parts_of(text))
        first = (self.prefix.lower() if self.lower_case else self.prefix) + first
        return (first, second[0]) if second else first

    def _clean(self, text: str, replacements: dict[int, str]) -> str:
        # Half an emoji, as a cut-off JSON string has, stops the tokenizer.
        text = _SURROGATE.sub("\ufffd", text.strip()[: _CHARACTERS_A_TOKEN * self.most_tokens])
        text = text.translate(replacements)
        return text.lower() if self.lower_case else text

    def _encode(self, inputs: list[Text]) -> Iterable[tuple[list[int], list[int]]]:
        if isinstance(self.backend, tokenizers.Tokenizer):
            return ((encoding.ids, encoding.type_ids) for encoding in self.backend.encode_batch_fast(inputs))
        wanted = {"return_token_type_ids": True, "return_attention_mask": False}
        encoded = self.backend(inputs, truncation=True, max_length=self.most_tokens, **wanted)
        return zip(encoded["input_ids"], encoded["token_type_ids"], strict=True)

    def truncated_share(self, texts: Sequence[Text]) -> float:
        """Return the share of the texts that are cut, judged from a sample."""
        sample = sample_of(texts)
        most = self.for_text(sample[0]).most_tokens - len(self.prefix)
        long = [text for text in sample if _MOST_TOKENS_A_CHARACTER * (len(joined(text)) + 1) >= most]
        return sum(tokens.truncated for tokens in self(long)) / len(sample)


def _common_start(first: Sequence[int], second: Sequence[int]) -> int:
    """Count the tokens that two sequences begin with alike."""
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))))


def sample_of(texts: Sequence[Text]) -> Sequence[Text]:
    """Return a random sample of the texts that does not depend on their order."""
    return [texts[row] for row in content_keys(texts).argsort()[:_TEXTS_SAMPLED]]


def padded_length(length: int, window: int) -> int:
    return length + -length % window


def chunks_by_length(tokens: Sequence[Tokens], budget: int, padded: bool, window: int = 1) -> Iterator[list[int]]:
    """Yield the texts' places, longest first, in chunks of at most ``budget`` tokens, or of one text.

    >>> list(chunks_by_length([Tokens([0] * n, [], False) for n in (2, 9, 3, 4)], budget=8, padded=False))
    [[1], [3, 2], [0]]
    """
    chunk: list[int] = []
    used = 0
    for place in sorted(range(len(tokens)), key=lambda place: -len(tokens[place].ids)):
        length = padded_length(len(tokens[place].ids), window)
        cost = padded_length(len(tokens[chunk[0]].ids), window) if padded and chunk else length
        if chunk and used + cost > budget:
            yield chunk
            chunk = []
            used = 0
            cost = length
        chunk.append(place)
        used += cost
    if chunk:
        yield chunk
