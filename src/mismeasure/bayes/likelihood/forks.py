"""JAX hangs in a process that was forked from one in which it had run, so such a process must do without it."""

import os
import sys
from threading import Event

from mismeasure.errors import InputError

_inherited = Event()


def can_use_jax() -> bool:
    return not _inherited.is_set()


def require_jax() -> None:
    if not can_use_jax():
        raise InputError(
            "This fit needs JAX, which cannot run in a process that was forked after another fit had used it. "
            "Start the pool with multiprocessing.get_context('spawn')."
        )


def _note_fork() -> None:
    if f"{__package__}.jitted" in sys.modules:
        _inherited.set()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
