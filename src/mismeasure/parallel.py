"""The one seam for independent tasks, and for telling the user how far they have got."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

Progress = Callable[[str, float | None], None]
"""Told what is going on, and the share of it that is done if that is known."""


def silent(activity: str, done: float | None) -> None:
    """Progress that nobody watches."""


@dataclass(frozen=True, slots=True)
class Workers:
    """Tasks are cut up the same way whatever runs them, so an executor never changes a number."""

    executor: Executor | None = None
    progress: Progress = silent

    def map[Task, Outcome](
        self, activity: str, function: Callable[[Task], Outcome], tasks: Sequence[Task]
    ) -> list[Outcome]:
        futures = [self.executor.submit(function, task) for task in tasks] if self.executor else []
        outcomes: list[Outcome] = []
        try:
            for i, task in enumerate(tasks):
                self.progress(activity, i / len(tasks))
                outcomes.append(futures[i].result() if futures else function(task))
        finally:
            for future in futures[len(outcomes) :]:
                future.cancel()
        return outcomes


SERIAL = Workers()


def side_by_side[Outcome](function: Callable[..., Outcome], *arguments: Iterable[Any]) -> list[Outcome]:
    """On two threads, for long calls into a solver that lets go of the interpreter."""
    threads = ThreadPoolExecutor(2)
    try:
        return list(threads.map(function, *arguments))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
