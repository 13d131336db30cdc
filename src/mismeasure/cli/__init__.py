"""Arguments to the public functions."""

import gc
import io
import json
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Sequence

from mismeasure.errors import InputError
from mismeasure.version import __version__

BAD_INPUT, UNANSWERED, INTERRUPTED = 2, 3, 130
GRACE = 1.8


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        from cyclopts import CycloptsError

        from mismeasure.cli.commands import app_for

        try:
            return int(app_for(arguments)(arguments, exit_on_error=False, print_error=False) or 0)
        except CycloptsError as error:
            raise InputError(
                f"{error} See `{' '.join(['mismeasure', *(error.command_chain or ())])} --help`."
            ) from None
    except InputError as error:
        print(f"mismeasure: {error.for_command}", file=sys.stderr)
        if "--json" in arguments:
            print(json.dumps({"version": __version__, "status": "refused", "error": error.for_command}))
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED


def _enforce_interrupts() -> None:
    """Python sees Ctrl-C only between calls into a solver or the compiler. If one runs on, leave anyway."""
    listener, speaker = socket.socketpair()
    speaker.setblocking(False)
    signal.set_wakeup_fd(speaker.detach())

    def wait() -> None:
        while signal.SIGINT not in listener.recv(16):
            pass
        time.sleep(GRACE)
        os._exit(INTERRUPTED)

    threading.Thread(target=wait, daemon=True).start()


def main() -> None:
    _enforce_interrupts()
    # A console that lacks a character of some label shows its escape.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports make many objects and no garbage, so collecting as often as usual only costs time.
    gc.set_threshold(200_000)
    # Our matrices are small, and starting a pool of BLAS threads for them costs more than it saves.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        status = run()
        sys.stdout.flush()
    except BrokenPipeError:
        status = 0
    sys.stderr.flush()
    # Every file is closed by now, and tearing down the solvers' libraries would add a tenth to the running time.
    os._exit(status)
