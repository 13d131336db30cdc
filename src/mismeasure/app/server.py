"""Serve the page on this machine's loopback address, until Ctrl-C."""

import multiprocessing
import secrets
import signal
import socket
import sys
import tempfile
import webbrowser
from pathlib import Path

import uvicorn
from shiny import App, Inputs, Outputs, Session

from mismeasure.app.answer_step import AnswerStep
from mismeasure.app.data_step import DataStep
from mismeasure.app.details_step import DetailsStep
from mismeasure.app.guard import Guard, inline_scripts
from mismeasure.app.layout import layout
from mismeasure.app.tab import Tab
from mismeasure.errors import InputError, option


def open_tab(inputs: Inputs, outputs: Outputs, session: Session) -> None:
    tab = Tab(inputs, outputs, session)
    data = DataStep(tab)
    AnswerStep(tab, DetailsStep(tab, data).call, data.is_upload)


def serve(port: int, *, browser: bool) -> None:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise InputError(f"{option('port', port)} cannot be used ({error}). Name another, or leave it out.") from None
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    # Every upload and scratch file then lies in one private folder, which goes when the server does.
    with listener, tempfile.TemporaryDirectory(prefix="mismeasure-", ignore_cleanup_errors=True) as folder:
        tempfile.tempdir = folder
        page = App(layout(), open_tab, static_assets=Path(__file__).parent / "www")
        assert isinstance(page.ui, dict)
        config = uvicorn.Config(
            Guard(page, token, port, inline_scripts(page.ui["html"])),
            log_level="critical",
            timeout_graceful_shutdown=1,
            proxy_headers=False,
        )
        for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
            signal.signal(getattr(signal, name), lambda *_: sys.exit(0))
        address = f"http://127.0.0.1:{port}/{token}/"
        print(f"The page is at {address}\nIt runs on this machine alone. Press Ctrl-C to close it.", flush=True)
        if browser:
            webbrowser.open(address)
        try:
            uvicorn.Server(config).run([listener])
        finally:
            for worker in multiprocessing.active_children():
                worker.kill()
                worker.join()
