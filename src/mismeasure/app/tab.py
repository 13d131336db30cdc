"""One tab of the browser: its own folder and workers, which go when it closes."""

import asyncio
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

from shiny import Inputs, Outputs, Session, reactive

from mismeasure.app.worker import Status, Worker

PATIENCE = 2.0
"""Work that newer input has made stale is ended after this many seconds. Before that, ending it would cost more."""


class Tab:
    def __init__(self, inputs: Inputs, outputs: Outputs, session: Session) -> None:
        self.inputs, self.outputs, self.session = inputs, outputs, session
        self.folder = Path(tempfile.mkdtemp())
        self.uploads = self.folder / "uploads"
        self.uploads.mkdir()
        self.helper, self.runner = Worker(self.uploads), Worker(self.uploads)
        self._tasks: set[asyncio.Task[None]] = set()
        self._latest: dict[reactive.Value[Any], asyncio.Task[None]] = {}
        session.on_ended(self._close)

    def read(self, name: str) -> Any:
        """What a control holds, or None if it is not on the page."""
        return self.inputs[name]() if name in self.inputs else None

    def peek(self, name: str) -> Any:
        """The same, for what need not be made again when that changes."""
        with reactive.isolate():
            return self.read(name)

    def start(self, work: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        async def run() -> None:
            await work()

        task = asyncio.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def publish(self, value: reactive.Value[Any], content: Any) -> None:
        """From work that runs beside the page's own."""
        value.set(content)
        await reactive.flush()

    def ask(self, value: reactive.Value[Any], task: Callable[..., Iterator[Any]], *arguments: Any) -> None:
        """Have the helper fill in a value, unless it is asked for again first."""
        stale = self._latest.get(value)

        async def work() -> None:
            mine = asyncio.current_task()
            if stale and (await asyncio.wait([stale], timeout=PATIENCE))[1]:
                stale.cancel()

            async def listen(message: Any) -> None:
                if not isinstance(message, Status) and self._latest.get(value) is mine:
                    await self.publish(value, message)

            if self._latest.get(value) is mine:
                await self.helper.run(listen, task, *arguments)

        self._latest[value] = self.start(work)

    def settle(self, value: reactive.Value[Any], content: Any) -> None:
        """Fill in a value at once, in place of anything that was asked for."""
        self._latest.pop(value, None)
        value.set(content)

    def tell(self, **properties: dict[str, Any]) -> None:
        """Set properties of some elements, by their ids."""
        self.start(lambda: self.session.send_custom_message("set", dict(properties)))

    def _close(self) -> None:
        for task in self._tasks:
            task.cancel()
        self.helper.close()
        self.runner.close()
        shutil.rmtree(self.folder, ignore_errors=True)
