"""The error that users see, the one that a run rides out, and the one that guards evidence."""

import difflib
from collections.abc import Iterable


class MorphError(Exception):
    """A mistake that the user can mend. Its message names the cause and the remedy."""


class WorldError(MorphError):
    """A task's own code has raised, hung or given what it did not declare."""


class ReplayDown(Exception):
    """A store in another process did not answer. The role that asked is unharmed."""


class EscrowError(RuntimeError):
    """The order of predict, commit, observe and score was broken."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def printable(name: str) -> str:
    """A file's name, with escapes for control characters and for bytes that are not text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)
