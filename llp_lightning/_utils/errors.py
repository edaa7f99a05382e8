"""The error for a user's mistake, and helpers to word messages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

#: Spells an option, and maybe its value, as a user would type them.
Spelling = Callable[[str, object], str]


class InputError(ValueError):
    """A `ValueError` for a user's mistake in a file, a flag or an argument.

    The command line prints its message, and exits with 2.
    """


class WrongModelError(InputError):
    """A pretrained model is there and cannot be used, so neither its name nor the network is at fault."""


def require(condition: object, message: str) -> None:
    """Raise :class:`InputError` unless ``condition`` holds."""
    if not condition:
        raise InputError(message)


@contextmanager
def refusing_damage(path: Path, advice: str) -> Iterator[None]:
    """Turn whatever a library raises while it reads this file into one message."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        kind = path.suffix[1:].lower()
        raise InputError(f"{path} is damaged, has a password, or is no {kind} file. {advice}") from error


def mistake_behind(error: BaseException | None) -> InputError | None:
    """Return the user's mistake that caused an error, if one did. jsonargparse wraps what a constructor raises."""
    while error is not None and not isinstance(error, InputError):
        error = error.__cause__
    return error


def reason_of(error: Exception) -> str:
    """Return the start of a library's message."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")


def as_argument(name: str, value: object) -> str:
    argument = "path" if name == "out" else name.removeprefix("model.").removeprefix("data.")
    return f"`{argument}`" if value is None else f"{argument}={value!r}"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=as_argument)


def option(name: str, value: object = None) -> str:
    """Name an option in a message. It is an argument, unless the caller has chosen another :func:`spelling`.

    >>> option("recipe", "single"), option("model.lr")
    ("recipe='single'", '`lr`')
    """
    return _spelling.get()(name, value)


def current_spelling() -> Spelling:
    return _spelling.get()


@contextmanager
def spelling(spell: Spelling) -> Iterator[None]:
    token = _spelling.set(spell)
    try:
        yield
    finally:
        _spelling.reset(token)


def listed(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message.

    >>> listed("abc", most=2)
    "'a', 'b' and 1 more"
    """
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def in_prose(items: Sequence[str], last_word: str = "and") -> str:
    """Join some items as a sentence does.

    >>> in_prose("a"), in_prose("abc", "or")
    ('a', 'a, b or c')
    """
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {last_word} {items[-1]}"


def counted(number: int, noun: str) -> str:
    """Write a number with its noun.

    >>> counted(1, "group"), counted(1200, "text")
    ('1 group', '1,200 texts')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
