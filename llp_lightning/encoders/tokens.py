"""Texts as tokens, and tokens in chunks of like length."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import tokenizers

from llp_lightning.common.texts import Text, parts_of

# No tokenizer needs more characters than this a token, so the rest of a very long text is never read.
_CHARACTERS_A_TOKEN = 64
_TEXTS_SAMPLED = 1000
_SURROGATE = re.compile("[\ud800-\udfff]")


class Tokens(NamedTuple):
    ids: list[int]
    types: list[int]
    truncated: bool


@dataclass(frozen=True)
class Tokenizer:
    """Maps texts to what an encoder is given. ``backend`` is of transformers, or of tokenizers and set to truncate."""

    backend: Any
    prefix: str
    max_length: int
    lower_case: bool

    def __call__(self, texts: Sequence[Text]) -> list[Tokens]:
        """Tokenize the texts, which may mix single ones and pairs. A pair loses tokens from its longer side first."""
        inputs = list(map(self._input, texts))
        found: dict[int, Tokens] = {}
        for is_pair in (False, True):
            if places := [place for place, text in enumerate(inputs) if isinstance(text, tuple) == is_pair]:
                for place, (ids, types) in zip(places, self._encode([inputs[p] for p in places]), strict=True):
                    found[place] = Tokens(ids, types, len(ids) == self.max_length)
        return [found[place] for place in range(len(inputs))]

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
        if isinstance(self.backend, tokenizers.Tokenizer):
            found = self.backend.encode_batch([given])[0]
        else:
            found = self.backend([given], truncation=True, max_length=self.max_length).encodings[0]
        skips = (len(self.prefix), 0)
        spans = [
            None if part is None or end <= skips[part] else (part, max(0, start - skips[part]), end - skips[part])
            for part, (start, end) in zip(found.sequence_ids, found.offsets, strict=True)
        ]
        return tuple(part[skip:] for part, skip in zip(parts_of(given), skips, strict=False)), spans

    def _input(self, text: Text) -> Text:
        if isinstance(text, str):
            return self._clean(text, self.prefix)
        return self._clean(text[0], self.prefix), self._clean(text[1])

    def _clean(self, text: str, start: str = "") -> str:
        # Half an emoji, as a cut-off JSON string has, stops the tokenizer.
        text = start + _SURROGATE.sub("\ufffd", text.strip()[: _CHARACTERS_A_TOKEN * self.max_length])
        return text.lower() if self.lower_case else text

    def _encode(self, inputs: list[Text]) -> Iterable[tuple[list[int], list[int]]]:
        if isinstance(self.backend, tokenizers.Tokenizer):
            return ((one.ids, one.type_ids) for one in self.backend.encode_batch_fast(inputs))
        encoded = self.backend(
            inputs, truncation=True, max_length=self.max_length, return_token_type_ids=True, return_attention_mask=False
        )
        return zip(encoded["input_ids"], encoded["token_type_ids"], strict=True)

    def truncated_share(self, texts: Sequence[Text]) -> float:
        """Return the share of the texts that are cut, judged from an even sample."""
        sample = even_sample(texts)
        return sum(tokens.truncated for tokens in self(sample)) / len(sample)


def even_sample(texts: Sequence[Text]) -> Sequence[Text]:
    return texts[:: -(-len(texts) // _TEXTS_SAMPLED)]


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
