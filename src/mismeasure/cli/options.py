"""Options that several commands share."""

import json
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, Token

from mismeasure.cli import INTERRUPTED, UNANSWERED
from mismeasure.errors import InputError, listing
from mismeasure.present.files import PAGES, PAPERS, PLOTS, SAVED, check_target
from mismeasure.present.result import Result


def _whole(_: object, tokens: Sequence[Token]) -> int:
    """Cyclopts would round a fraction."""
    (token,) = tokens
    try:
        if (number := Decimal(token.value)) == int(number):
            return int(number)
    except ArithmeticError, ValueError:
        pass
    raise InputError(f"{token.keyword} is {token.value}, but it must be a whole number. Give a count, not a share.")


Whole = Annotated[int, Parameter(converter=_whole)]


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    as_json: Annotated[bool, Parameter(name="--json")] = False
    """Print JSON."""

    report: Path | None = None
    """Write a self-contained HTML report."""
    plot: Path | None = None
    """Write a plot, as PNG, SVG or PDF."""
    plot_kind: str | None = None
    """Which plot, such as graph, witness or shrinkage."""
    save: Path | None = None
    """Save the result, for show, predict and mismeasure.load."""
    table: Path | None = None
    """Write the main table for a paper, as .md, .tex, .docx or .csv."""
    strict: bool = False
    """Exit with 3 if a check of the model fails."""

    def check(self, *inputs: object, own: tuple[Path | None, Sequence[str]] = (None, ())) -> None:
        """Refuse, before any work is done, a file that could not be written."""
        outputs = ((self.report, PAGES), (self.plot, PLOTS), (self.table, PAPERS), (self.save, SAVED), own)
        targets = [(target, endings) for target, endings in outputs if target]
        for target, endings in targets:
            check_target(target, inputs, endings)
        if len({target.resolve() for target, _ in targets}) < len(targets):
            raise InputError("Two outputs would go to the same file. Give each its own.")
        if self.plot_kind and not self.plot:
            raise InputError("--plot-kind needs --plot FILE. Add it.")

    def deliver(self, result: Result) -> int:
        if self.plot and self.plot_kind and not result.answered and self.plot_kind not in result.plot_kinds:
            print(
                f"mismeasure: {self.plot} was not written: there is no answer, and no plot {self.plot_kind!r}. "
                f"The kinds are: {listing(result.plot_kinds)}.",
                file=sys.stderr,
            )
        elif self.plot:
            result.save_plot(self.plot, self.plot_kind)
        if self.report:
            result.report(self.report)
        if self.table and result.to_dict().get("status") == "refuted":
            print(f"mismeasure: {self.table} was not written: there is no answer.", file=sys.stderr)
        elif self.table:
            result.save_table(self.table)
        if self.save:
            result.save(self.save)
        print(json.dumps(result.to_dict(), allow_nan=False) if self.as_json else result)
        good = (
            result.answered
            and (result.passes_checks or not self.strict)
            and (result.gate is None or result.gate.passed)
        )
        return INTERRUPTED if result.interrupted else 0 if good else UNANSWERED


@Parameter(name="*", group="Running")
@dataclass(frozen=True, kw_only=True)
class Running:
    jobs: Whole = 1
    """Local processes for independent solves."""
    scheduler: str | None = None
    """The address of a Dask scheduler to run them on."""

    @contextmanager
    def executor(self) -> Iterator[Executor | None]:
        if self.jobs < 1 or (self.jobs > 1 and self.scheduler):
            raise InputError("--jobs takes a number from 1 up, and cannot be combined with --scheduler.")
        if self.scheduler:
            with _dask_client(self.scheduler) as client:
                yield client.get_executor(pure=False)
        elif self.jobs > 1:
            import multiprocessing
            import signal
            from concurrent.futures import ProcessPoolExecutor

            pool = ProcessPoolExecutor(
                self.jobs,
                multiprocessing.get_context("spawn"),
                signal.signal,
                (signal.SIGINT, signal.SIG_IGN),
            )
            try:
                yield pool
            finally:
                for worker in multiprocessing.active_children():
                    worker.terminate()
                pool.shutdown(cancel_futures=True)
        else:
            yield None


OUTPUT, RUNNING = Output(), Running()


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with: pip install distributed") from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: no Dask scheduler answers at {address} ({error}). Check the address.") from None
