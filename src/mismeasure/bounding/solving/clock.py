"""The time left for a non-linear search, which Ctrl-C cuts short."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from mismeasure.parallel import Progress, silent


class Clock:
    """`planned` is the number of long solves still to come, among which the time is shared."""

    def __init__(self, seconds: float, progress: Progress = silent) -> None:
        self.progress, self.seconds = progress, seconds
        self.interrupted = False
        self.planned = 1
        self._deadline = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return 0.0 if self.interrupted else max(self._deadline - time.monotonic(), 0.0)

    def allot(self) -> float:
        seconds, self.planned = self.left / self.planned, max(self.planned - 1, 1)
        return seconds

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Inside, Ctrl-C ends the time instead of the program."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        previous = signal.signal(signal.SIGINT, lambda *_: setattr(self, "interrupted", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)
