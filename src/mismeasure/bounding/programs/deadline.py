"""The time that writing out a program may take."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from mismeasure.errors import TooLarge

LEAST_SECONDS = 5.0
"""A shorter `time_limit` still allows this, so that a small model always has its outer bounds."""
_DEADLINE: ContextVar[float] = ContextVar("deadline", default=float("inf"))


@contextmanager
def limited_to(seconds: float) -> Iterator[None]:
    with _DEADLINE.set(time.monotonic() + max(seconds, LEAST_SECONDS)):
        yield


def check_time() -> None:
    if time.monotonic() > _DEADLINE.get():
        raise TooLarge("The program was not written out within time_limit. Raise that, or merge levels into bands.")
