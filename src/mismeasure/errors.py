"""The errors that users see."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches

LISTED, CHOICES = 30, 200


class InputError(ValueError):
    """The model, the data or an option cannot be used. The message gives the place, the cause and the fix."""


class TooLarge(InputError):
    """The input is past one of the stated limits."""


class SolverError(InputError):
    """A solver could not reach an answer that passes our own checks."""


def listing(items: Iterable[object], show: Callable[[object], str] = repr, most: int = LISTED) -> str:
    """Items, quoted by default, and cut short when there are many."""
    shown = [show(item) for item in items]
    if len(shown) > most:
        return f"{', '.join(shown[:LISTED])} and so on, {len(shown):,} in all"
    return ", ".join(shown) or "none"


def suggestion(name: str, valid: Iterable[str], *, kind: str) -> str:
    """The nearest valid name, if there is one, and then all of them."""
    names = list(valid)
    folded = {candidate.casefold(): candidate for candidate in names}
    near = get_close_matches(name.casefold(), folded, n=1)
    guess = f"Did you mean {folded[near[0]]!r}? " if near else ""
    return f"{guess}The {kind} are: {listing(names, most=CHOICES)}."
