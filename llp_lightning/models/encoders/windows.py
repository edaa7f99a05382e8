"""Read a text that is longer than a model's input in several windows, and join their vectors."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from llp_lightning._utils.texts import Text
from llp_lightning.models.encoders.embedder import Encoded
from llp_lightning.models.encoders.tokens import Tokenizer, Tokens


class Windows:
    """Some texts' tokens, in the pieces that a model is given. Most texts are one window.

    Each window has its text's frame: the special tokens and the prefix before, and the special tokens after.

    Attributes:
        tokens: The windows of the first text, then those of the second, and so on.
    """

    def __init__(self, tokenizer: Tokenizer, texts: Sequence[Text]) -> None:
        self._tokenizer = tokenizer
        by_text = [self._split(text) for text in tokenizer(texts)]
        self.tokens = [window for windows in by_text for window in windows]
        self._places = [range(*ends) for ends in pairwise(accumulate(map(len, by_text), initial=0))]
        self._firsts = {places[0] for places in self._places}

    def _split(self, text: Tokens) -> list[Tokens]:
        if len(text.ids) <= self._tokenizer.max_length:
            return [text]
        opening, closing = self._tokenizer.frame
        width = self._tokenizer.max_length - opening - closing
        end = len(text.ids) - closing

        def window(values: list[int], start: int) -> list[int]:
            return values[:opening] + values[start : min(start + width, end)] + values[end:]

        starts = range(opening, end, width)
        return [Tokens(window(text.ids, start), window(text.types, start), text.truncated) for start in starts]

    def texts_begun(self, places: Iterable[int]) -> int:
        """Count the texts whose first window is among these, for a progress bar."""
        return len(self._firsts.intersection(places))

    def text_vectors(self, vectors: Any, stack: Any = np.stack) -> Any:
        """Return each text's vector, from an array of the windows' vectors. For a tensor, give torch's ``stack``."""
        if len(self._places) == len(self.tokens):
            return vectors
        return stack([self._mean(vectors, places) for places in self._places])

    def _mean(self, vectors: Any, places: range) -> Any:
        """Average one text's windows, weighted by their lengths."""
        total = sum(len(self.tokens[place].ids) for place in places)
        return sum(len(self.tokens[place].ids) / total * vectors[place] for place in places)

    def encoded_texts(self, windows: Iterable[Encoded]) -> Iterator[Encoded]:
        """Join the windows' vectors and their tokens' states. A text's frame then stands only once."""
        in_order = sorted(windows)
        vectors = [window.vector for window in in_order]
        opening, closing = self._tokenizer.frame
        for number, places in enumerate(self._places):
            states = [in_order[place].states for place in places]
            states[1:] = [window_states[opening:] for window_states in states[1:]]
            states[:-1] = [window_states[: len(window_states) - closing] for window_states in states[:-1]]
            yield Encoded(number, self._mean(vectors, places), np.concatenate(states))
