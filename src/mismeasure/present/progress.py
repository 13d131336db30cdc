"""A progress bar on a terminal, for work that turns out to be long."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from mismeasure.parallel import Progress, silent

PATIENCE = 0.5
WATCHER: ContextVar[Progress | None] = ContextVar("watcher", default=None)
"""Where it is set, it is told of progress in place of the terminal."""


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if watcher := WATCHER.get():
        yield watcher
        return
    if not (sys.stderr and sys.stderr.isatty()):
        yield silent
        return
    started = time.monotonic()
    shown: list[Any] = []

    def report(activity: str, done: float | None) -> None:
        if not shown and time.monotonic() - started > PATIENCE:
            import rich.console
            import rich.progress

            text = rich.progress.TextColumn("{task.description}", markup=False)
            columns = text, rich.progress.BarColumn(), rich.progress.TimeElapsedColumn()
            console = rich.console.Console(stderr=True)
            bar = stack.enter_context(
                rich.progress.Progress(*columns, console=console, transient=True, redirect_stdout=False)
            )
            shown.extend([bar, bar.add_task(activity, total=1)])
        if shown:
            shown[0].update(shown[1], description=activity, completed=done or 0)

    with ExitStack() as stack:
        yield report
