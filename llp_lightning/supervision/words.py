"""The words of a text, as a reader would point at them."""

from collections.abc import Iterator

import regex
from icu4py.breakers import WordBreaker

from llp_lightning._utils.texts import Text, joined

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
#: A character of a word, in a script that puts spaces between words.
WORD_CHARACTER = rf"[[\p{{L}}\p{{N}}\p{{M}}_]--[{UNSPACED}]]"
_WORD = regex.compile(
    rf"https?://\S+|[@#]?{WORD_CHARACTER}+(?:['’-]{WORD_CHARACTER}+)*|\p{{Extended_Pictographic}}\p{{M}}*"
    rf"|(?<unspaced>[{UNSPACED}][{UNSPACED}\p{{M}}]*)",
    regex.V1,
)
# A transformer spreads a sentence's meaning over these too, but they tell a reader nothing.
_FUNCTION_WORDS = regex.compile(
    "a|an|the|and|or|of|to|in|on|at|by|for|from|with|as|is|are|was|were|be|been|am|has|have|had|it|its|it['’]s|this|that|"
    "i|i['’]m|i['’]ve|my|me|we|our|you|your|he|his|she|her|they|their|them|"
    # Japanese writes its particles and endings in hiragana.
    r"[\p{Hiragana}ー]+|[的了是在和也都就我你他她它这那吗呢吧啊着把被与及]|我们|这个|那个"
)
# Where many texts are summed up, only their starts are read. Anything longer than a word is a link or a code.
_CHARACTERS_READ = 1000
_LONGEST_WORD = 29


def word_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield where each word, emoji or link starts and ends. In a script without spaces, ICU's dictionaries say where.

    >>> list(word_spans("It isn't #1 :)")), first_words("新型コロナの影響で")
    ([(3, 8), (9, 11)], ['新型', 'コロナ', '影響'])
    """
    for found in _WORD.finditer(text):
        start = found.start()
        for word in WordBreaker(found[0], "und") if found["unspaced"] else [found[0]]:
            if not _FUNCTION_WORDS.fullmatch(word.lower()):
                yield start, start + len(word)
            start += len(word)


def first_words(text: Text) -> list[str]:
    """Return the words at a text's start, in lower case."""
    start = joined(text)[:_CHARACTERS_READ].lower()
    return [start[first:last] for first, last in word_spans(start) if last - first <= _LONGEST_WORD]
