"""Errors whose message is all that a user needs; the command line shows no traceback for them."""


class HemosimError(Exception):
    """Something asked for could not be done."""


class InputError(HemosimError, ValueError):
    """A file, setting or argument is wrong. The message names it, the field and the cause."""


class Rejected(HemosimError):
    """A run has no usable result. A campaign records the reason, and draws again."""
