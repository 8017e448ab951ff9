"""The one exception that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class XConstError(ValueError):
    """Something the user can fix. The command line prints the message without a traceback."""


class DownloadError(XConstError):
    """A file did not arrive, or is not the expected one."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known word, or nothing when none is near."""
    spellings = {each.casefold(): each for each in known}
    nearest = get_close_matches(word.casefold(), list(spellings), n=1)
    return f" Did you mean {spellings[nearest[0]]}?" if nearest else ""


def printable(text: str) -> str:
    """On one line, and without control characters that a terminal would obey."""
    return "".join(char if char.isprintable() else " " for char in text)


def require(module: str, feature: str, extra: str) -> None:
    """Say early that an optional dependency is missing, and how to get it."""
    if find_spec(module) is None:
        raise XConstError(
            f'{feature} needs {module}. In the XConST checkout, run: pip install ".[{extra}]" (or "WHEEL[{extra}]")'
        )
