"""Words for the emoji that an encoder's vocabulary lacks. Without them, all emoji would be one unknown token."""

import unicodedata
from functools import cache

# Stored models depend on everything in this file. These blocks are full in every Unicode that Python 3.11 or later has.
_BLOCKS = [
    (0x2600, 0x27BF),
    (0x2B50, 0x2B50),
    (0x1F300, 0x1F3FA),
    (0x1F400, 0x1F64F),
    (0x1F680, 0x1F6C5),
    (0x1F90C, 0x1F9FF),
    (0x1FAE0, 0x1FAE7),
    (0x1FAF0, 0x1FAF6),
]
EMOJI = "".join(chr(point) for first, last in _BLOCKS for point in range(first, last + 1))

# Unicode names an emoji for its look, and an encoder takes "broken heart" and "pensive face" for praise.
_MEANINGS = {
    "happy": "😀😃😄😁😊🙂☺😇😌😎🤗😺😸",
    "funny haha": "😂🤣😆😹😜😝😛🤪",
    "love it": "❤♥😍🥰😘😻💕💖💗💓💞💘💝💙💚💛💜🧡🤍🫶",
    "great": "👍👌👏🙌💯✅✔💪⭐🌟✨🔥🏆",
    "wonderful": "🤩🥳🎉🎊",
    "delicious": "😋🤤",
    "thanks": "🙏",
    "sad": "😢😭😞😔😟🙁☹😥😿💔",
    "angry": "😡😠🤬😤👿💢😾🖕",
    "annoyed": "😒🙄😑🤦",
    "frustrated": "😩😫😖😣😓",
    "disgusting": "🤮🤢💩",
    "bad": "👎❌🚫⛔",
    "scared": "😱😨😰",
    "surprised": "😮😯😲😳🤯",
    "confused": "😕🤔🤨",
    "boring": "🥱😴💤",
    "neutral": "😐😶🤷",
}
# These words of a name only say how the emoji is drawn.
_OF_THE_DRAWING = {"face", "with", "and", "sign", "symbol", "heavy", "black", "white"}


@cache
def spellings(emoji: str) -> dict[int, str]:
    """Return the words for each of these emoji, as a table for ``str.translate``.

    >>> "Late👎🍕".translate(spellings("👎🍕"))
    'Late bad  slice of pizza '
    """
    meanings = {symbol: meaning for meaning, symbols in _MEANINGS.items() for symbol in symbols}
    return {ord(symbol): f" {meanings.get(symbol) or _name(symbol)} " for symbol in emoji}


@cache
def blanks(emoji: str) -> dict[int, str]:
    """Return a table like :func:`spellings`, with as many spaces in place of each emoji's words."""
    return {point: " " * len(words) for point, words in spellings(emoji).items()}


def _name(emoji: str) -> str:
    return " ".join(word for word in unicodedata.name(emoji).lower().split() if word not in _OF_THE_DRAWING)
