"""The words that weighed most in a prediction: those without which it would be least sure."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from llp_lightning._utils.texts import Text, parts_of
from llp_lightning.models.encoders.embedder import Encoded
from llp_lightning.models.encoders.tokens import Tokenizer
from llp_lightning.supervision.tasks.task import Task
from llp_lightning.supervision.words import word_spans

#: For the likeliest classes, by their numbers, the words that speak most for each.
Reasons = dict[int, str]

_WORDS_A_REASON = 3
# A group's known counts may turn a label into another of these.
_LIKELIEST_CLASSES = 4


def vectors_without_each_word(
    inputs: Sequence[Text], encoded: Sequence[Encoded], tokenizer: Tokenizer, mean_from: int
) -> tuple[list[str], np.ndarray]:
    """Return one text's words, and for each word the text's vectors with that word's tokens left out of the mean.

    Args:
        inputs: The text, or both texts of a pair that is encoded apart.
        encoded: The tokens' states for each of those.
        tokenizer: Tells which tokens belong to which word.
        mean_from: The first token that counts in the mean.
    """
    spellings: dict[str, str] = {}
    tokens_of: list[dict[str, list[int]]] = []
    for text in inputs:
        parts, spans = tokenizer.spans(text)
        edges = [list(zip(*word_spans(part), strict=True)) or [(), ()] for part in parts]
        tokens_of.append(defaultdict(list))
        for token, (part, start, end) in ((token, span) for token, span in enumerate(spans) if span):
            starts, ends = edges[part]
            first = bisect_right(ends, start)
            last = bisect_left(starts, end) - 1
            if first <= last:
                word = parts[part][starts[first] : ends[last]]
                tokens_of[-1][spellings.setdefault(word.casefold(), word)].append(token)
    words = list(spellings.values())
    vectors = []
    for word_tokens, (_, vector, states) in zip(tokens_of, encoded, strict=True):
        count = len(states) - mean_from
        without = np.empty((len(words), len(vector)), np.float32)
        for row, word in enumerate(words):
            left_out = word_tokens.get(word, [])
            without[row] = (count * vector - states[left_out].sum(0)) / max(1, count - len(left_out))
        vectors.append(without)
    return words, np.stack(vectors, 1).reshape(-1, vectors[0].shape[1])


def texts_without_each_word(text: Text, most: int) -> tuple[list[str], list[Text]]:
    """Return a text's first words, at ``most`` so many of each part, and the text without each of them.

    >>> texts_without_each_word("Dull, dull plot", 10)
    (['Dull', 'plot'], [',  plot', 'Dull, dull '])
    """
    parts = parts_of(text)
    spans = [[span for span, _ in zip(word_spans(part), range(most), strict=False)] for part in parts]
    spellings: dict[str, str] = {}
    for word in (part[start:end] for part, part_spans in zip(parts, spans, strict=True) for start, end in part_spans):
        spellings.setdefault(word.casefold(), word)

    def cut(place: int, word: str) -> str:
        part = parts[place]
        for start, end in reversed(spans[place]):
            part = part[:start] + part[end:] if part[start:end].casefold() == word else part
        return part

    return list(spellings.values()), [cut(0, w) if len(parts) == 1 else (cut(0, w), cut(1, w)) for w in spellings]


def weightiest_words(words: Sequence[str], logits: np.ndarray, without: np.ndarray, task: Task) -> Reasons:
    """Rank a text's words by how far a class's log odds fall from ``logits`` to its logits ``without`` each.

    >>> from llp_lightning.supervision.tasks.task import OneClass
    >>> weightiest_words(["fine", "dull"], np.array([2.0, 0.0]), np.array([[0.0, 0.0], [3.0, 0.0]]), OneClass())
    {0: 'fine', 1: 'dull'}
    """
    both = np.vstack([logits, without]).astype(np.float64)
    reasons = {}
    chosen = np.flatnonzero(task.chosen(task.probabilities(both[:1]))[0])
    for number in np.union1d(np.argsort(-logits, kind="stable")[:_LIKELIEST_CLASSES], chosen).tolist():
        log_odds = task.log_odds(both, number)
        falls = log_odds[0] - log_odds[1:]
        reasons[number] = ", ".join(
            words[w] for w in np.argsort(-falls, kind="stable")[:_WORDS_A_REASON] if falls[w] > 0
        )
    return reasons
