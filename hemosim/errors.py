"""Errors whose message is all that a user needs; the command line shows no traceback for them."""

import difflib
from collections.abc import Iterable


class HemosimError(Exception):
    """Something asked for could not be done."""


class InputError(HemosimError, ValueError):
    """A file, setting or argument is wrong. The message names it, the field and the cause."""


class Rejected(HemosimError):
    """A run has no usable result. A campaign records the reason, and draws again."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The closest of `known` as a clause to end a message with, or nothing if none is close."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" (did you mean {close[0]}?)" if close else ""


def listing(items: Iterable[object], most: int = 20) -> str:
    """For a message: the first `most` items, and a count of the others."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
