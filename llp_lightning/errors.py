"""The error for a user's mistake, and helpers to word messages."""

from collections.abc import Iterable


class InputError(ValueError):
    """A mistake in a file, a flag or an argument. The command line prints the message and exits with 2."""


def require(condition: object, message: str) -> None:
    """Raise :class:`InputError` unless ``condition`` holds."""
    if not condition:
        raise InputError(message)


def mistake_behind(error: BaseException | None) -> InputError | None:
    """The user's mistake that caused an error, if one did: jsonargparse wraps what a constructor raises."""
    while error is not None and not isinstance(error, InputError):
        error = error.__cause__
    return error


def listed(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message.

    >>> listed("abc", most=2)
    "'a', 'b' and 1 more"
    """
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(number: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "group"), counted(1200, "text")
    ('1 group', '1,200 texts')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
