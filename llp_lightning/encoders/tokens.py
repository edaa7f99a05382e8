"""Texts as tokens, and tokens in chunks of like length."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from llp_lightning.common.texts import Text

# No tokenizer needs more characters than this a token, so the rest of a very long text is never read.
_CHARACTERS_A_TOKEN = 64
_SURROGATE = re.compile("[\ud800-\udfff]")


class Tokens(NamedTuple):
    ids: list[int]
    types: list[int]
    truncated: bool


def tokenize(tokenizer: Any, texts: Sequence[Text], prefix: str, max_length: int, lower_case: bool) -> list[Tokens]:
    """Single texts and pairs may be mixed. A pair loses tokens from its longer side first."""
    most = _CHARACTERS_A_TOKEN * max_length

    def cleaned(text: str, start: str = "") -> str:
        # Half an emoji, as a cut-off JSON string has, stops the tokenizer.
        text = start + _SURROGATE.sub("\ufffd", text.strip()[:most])
        return text.lower() if lower_case else text

    inputs = [cleaned(t, prefix) if isinstance(t, str) else (cleaned(t[0], prefix), cleaned(t[1])) for t in texts]
    found: dict[int, Tokens] = {}
    for is_pair in (False, True):
        places = [place for place, text in enumerate(inputs) if isinstance(text, tuple) == is_pair]
        if places:
            encoded = tokenizer(
                [inputs[place] for place in places],
                truncation=True,
                max_length=max_length,
                return_token_type_ids=True,
                return_attention_mask=False,
            )
            for number, (place, ids) in enumerate(zip(places, encoded["input_ids"], strict=True)):
                found[place] = Tokens(ids, encoded["token_type_ids"][number], len(ids) == max_length)
    return [found[place] for place in range(len(inputs))]


def chunks_by_length(tokens: Sequence[Tokens], budget: int, padded: bool) -> Iterator[list[int]]:
    """The texts' places, longest first, in chunks of at most ``budget`` tokens, or of one text.

    >>> list(chunks_by_length([Tokens([0] * n, [], False) for n in (2, 9, 3, 4)], budget=8, padded=False))
    [[1], [3, 2], [0]]
    """
    chunk: list[int] = []
    used = 0
    for place in sorted(range(len(tokens)), key=lambda place: -len(tokens[place].ids)):
        length = len(tokens[place].ids)
        cost = len(tokens[chunk[0]].ids) if padded and chunk else length
        if chunk and used + cost > budget:
            yield chunk
            chunk, used, cost = [], 0, length
        chunk.append(place)
        used += cost
    if chunk:
        yield chunk
