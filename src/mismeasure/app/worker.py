"""A process that does a tab's work, so that the page stays alive meanwhile and any run can be cancelled."""

import asyncio
import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from mismeasure.errors import InputError


@dataclass(frozen=True, slots=True)
class Failure:
    """`spot` is that of an error in the notation."""

    message: str
    spot: tuple[str, int] | None = None


@dataclass(frozen=True, slots=True)
class Status:
    activity: str
    done: float | None


class Worker:
    """Runs one task at a time, in `folder`. A task is a generator, and each thing that it yields is passed on."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._turn = folder, asyncio.Lock()
        self._process: BaseProcess | None = None
        self._pipe = self._start()

    async def run(self, listener: Callable[[Any], Any], task: Callable[..., Iterator[Any]], *arguments: Any) -> None:
        """Cancelling this ends the process, and the next task gets a new one."""
        async with self._turn:
            self._pipe = self._pipe if self._process else self._start()
            try:
                await asyncio.to_thread(self._pipe.send, (task, arguments))
                while (message := await asyncio.to_thread(self._pipe.recv)) is not None:
                    await listener(message)
            except asyncio.CancelledError:
                self.close()
                raise
            except EOFError, OSError:
                self.close()
                await listener(
                    Failure("The work stopped, perhaps for lack of memory. Try fewer rows or a smaller model.")
                )

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
        self._process = None

    def _start(self) -> Connection:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, self._folder), daemon=True)
        self._process.start()
        theirs.close()
        return ours


def label_of(name: str) -> str:
    """A field's name, as its control is labelled."""
    return name.replace("_", " ").capitalize()


def failure_of(error: InputError) -> Failure:
    return Failure(error.worded(lambda name, value: f"“{label_of(name)}”" + f" as {value}" * bool(value)), error.spot)


def _work(pipe: Connection, folder: Path) -> None:
    from mismeasure.present.progress import WATCHER

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    os.chdir(folder)
    tempfile.tempdir = str(folder.parent)
    WATCHER.set(lambda activity, done: pipe.send(Status(activity, done)))
    for module in ("app.tasks", "bounding.routes", "present.bounds"):
        import_module(f"mismeasure.{module}")
    while True:
        try:
            task, arguments = pipe.recv()
        except EOFError:
            return
        try:
            for message in task(*arguments):
                pipe.send(message)
        except InputError as error:
            pipe.send(failure_of(error))
        except Exception as error:
            pipe.send(Failure(f"This is a fault in mismeasure, not in your data. Please report it: {error!r}"))
        pipe.send(None)


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
