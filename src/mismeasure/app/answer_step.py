"""Runs: their progress, their answers, and the files that can be taken away."""

import asyncio
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from htmltools import TagChild
from shiny import reactive, render
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response

from mismeasure.app import tasks, views
from mismeasure.app.calls import Call
from mismeasure.app.tab import Tab
from mismeasure.app.views import Run
from mismeasure.app.worker import Failure, Status, failure_of
from mismeasure.errors import InputError

REFRESH = 0.3
CANCELLED = "The run was cancelled. Your data and your choices are as they were."


class AnswerStep:
    """`_notice` is what came of the latest try, if that was no answer."""

    def __init__(self, tab: Tab, call: Callable[[], Call | None], is_upload: Callable[[str], bool]) -> None:
        self._tab, self._call, self._is_upload = tab, call, is_upload
        self._runs: dict[int, Run] = {}
        self._shown: reactive.Value[Run | None] = reactive.value(None)
        self._notice: reactive.Value[Failure | str | None] = reactive.value(None)
        self._started: reactive.Value[float | None] = reactive.value(None)
        self._task: asyncio.Task[None] | None = None
        self._status, self._route = Status("Starting", None), tab.session.dynamic_route("file", self._file)
        self._pressed = reactive.value(False)
        reactive.effect(priority=-1)(self._start)
        for event, effect in (
            ("run", self._press),
            ("cancel", self._cancel),
            ("opened", self._open),
        ):
            reactive.effect(reactive.event(tab.inputs[event])(effect))
        reactive.effect(lambda: tab.tell(busy={"hidden": not self._started()}, run={"disabled": bool(self._started())}))
        for name in ("status", "progress", "result"):
            tab.outputs(id=name, suspend_when_hidden=False)(render.ui(getattr(self, f"_show_{name}")))

    def _press(self) -> None:
        self._pressed.set(True)

    def _start(self) -> None:
        """Once Run is pressed, and every choice made before that has had its effect."""
        if not self._pressed():
            return
        try:
            if (call := self._call()) is None:
                return
        except InputError as error:
            call = None
            self._notice.set(failure_of(error))
        self._pressed.set(False)
        if call is None or (self._task and not self._task.done()):
            return
        self._status = Status("Working", None)
        self._notice.set(None)
        self._started.set(time.monotonic())
        own_files = [name for name in call.files() if not self._is_upload(name)]
        self._task = self._tab.start(lambda: self._run(call, len(self._runs) + 1, own_files))

    async def _run(self, call: Call, number: int, own_files: list[str]) -> None:
        tab, folder = self._tab, self._tab.folder / f"run{number}"

        async def listen(message: Any) -> None:
            if isinstance(message, Status):
                self._status = message
            elif isinstance(message, tasks.Answered):
                await self._keep(Run(number, call, folder, message))
            elif isinstance(message, tasks.Written):
                await self._keep(replace(self._runs[number], written=message))
            else:
                await stopped(message)

        async def stopped(why: Failure | str) -> None:
            if number in self._runs:
                reason = why.message if isinstance(why, Failure) else "Run it again to get them."
                await self._keep(
                    replace(self._runs[number], trouble=f"The plots and the files were not made. {reason}")
                )
            else:
                await tab.publish(self._notice, why)

        shutil.rmtree(folder, ignore_errors=True)
        try:
            await tab.runner.run(listen, tasks.run, call, folder, own_files)
        except asyncio.CancelledError:
            await stopped(CANCELLED)
        await tab.publish(self._started, None)

    async def _keep(self, run: Run) -> None:
        self._runs[run.number] = run
        await self._tab.publish(self._shown, run)

    def _cancel(self) -> None:
        if self._task:
            self._task.cancel()

    def _open(self) -> None:
        self._notice.set(None)
        self._shown.set(self._runs.get(self._tab.inputs.opened(), self._shown()))

    def _address(self, run: Run, name: str) -> str:
        return f"{self._route}&{urlencode({'run': run.number, 'name': name})}"

    def _file(self, request: Request) -> Response:
        run = next((run for number, run in self._runs.items() if str(number) == request.query_params.get("run")), None)
        files = {path.name: path for path in run.folder.iterdir()} if run and run.written else {}
        if (path := files.get(request.query_params.get("name", ""))) is None:
            return PlainTextResponse("There is no such file.", 404)
        return FileResponse(path, filename=path.name)

    def _show_status(self) -> TagChild:
        if isinstance(notice := self._notice(), Failure):
            return views.problem(notice.message, views.hint("Nothing was changed. Mend that, and press Run again."))
        if notice or not (self._shown() or self._started()):
            return views.hint(notice or "Give your data and your question, and press Run. The answer will appear here.")
        return None

    def _show_progress(self) -> TagChild:
        if (started := self._started()) is None:
            return None
        reactive.invalidate_later(REFRESH)
        return views.progress(self._status, time.monotonic() - started)

    def _show_result(self) -> TagChild:
        if not (shown := self._shown()):
            return None
        return views.result(
            shown, [run for run in reversed(self._runs.values()) if run.number != shown.number], self._address
        )
