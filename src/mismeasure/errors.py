"""The errors that users see."""

import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches

LISTED, CHOICES = 30, 200
OPTION = re.compile("\ue000(.*?)\ue001(.*?)\ue002")


def option(name: str, value: object = None) -> str:
    """An option, for an error's message. The command words it as a flag, and Python as an argument.

    >>> error = InputError(f"Pass {option('sampled_by', 'judge')} or {option('cohort', True)}.")
    >>> str(error), error.for_command
    ("Pass sampled_by='judge' or cohort=True.", 'Pass --sampled-by judge or --cohort.')
    """
    flag = f"--{name.replace('_', '-')}"
    if value is not None and value is not True:
        flag += f" {value}" if str(value).replace("_", "").isalnum() else f" {value!r}"
    return f"\ue000{flag}\ue001{f'`{name}`' if value is None else f'{name}={value!r}'}\ue002"


class InputError(ValueError):
    """The model, the data or an option cannot be used. The message gives the place, the cause and the fix.

    `message` holds each option in both wordings, so another error can take it over. An error in a text of the
    notation has its `spot`: the line, and the position in that.
    """

    spot: tuple[str, int] | None = None

    def __init__(self, message: str) -> None:
        super().__init__(OPTION.sub(r"\2", message))
        self.message = message

    def worded(self, wording: Callable[[str, str], str]) -> str:
        """With each option as `wording` gives it, from its name and its value, which may be empty."""

        def reworded(found: re.Match[str]) -> str:
            flag, _, value = found[1].partition(" ")
            return wording(flag[2:].replace("-", "_"), value)

        return OPTION.sub(reworded, self.message)

    @property
    def for_command(self) -> str:
        return OPTION.sub(r"\1", self.message)


class TooLarge(InputError):
    """The input is past one of the stated limits."""


class SolverError(InputError):
    """A solver could not reach an answer that passes our own checks."""


class UnknownLevel(InputError):
    """A cell is off its column's scale."""

    def __init__(self, place: str, text: str, known: Sequence[str]) -> None:
        super().__init__(
            f"{place}: {text!r} is not one of the declared levels ({listing(known)}). Correct the cell, or add it "
            "under `levels`."
        )
        self.place, self.text, self.known = place, text, known

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return UnknownLevel, (self.place, self.text, self.known)


class NeedsRows(InputError):
    """A saved result holds no row of its data, and `what` is asked of it."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"A saved result holds no row of its data, and {what}. Give the data too, as in "
            "\ue000mismeasure show SAVED DATA\ue001load(path, data)\ue002."
        )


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
