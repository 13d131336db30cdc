"""A posterior's summaries, problems and checks, as tables and sections."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mismeasure.bayes.fitting import Fit
from mismeasure.bayes.post.checks.verdicts import Check
from mismeasure.present.document import Block, Bullets, Grid, Section, number, percent

if TYPE_CHECKING:
    pass


LONGEST = 60


def fit_status(problems: list[str]) -> str:
    return "unreliable" if problems else "ok"


def problems_section(problems: list[str]) -> Section:
    return Section("Unreliable: do not use these numbers", [Bullets(problems)] if problems else [])


def checks_section(checks: list[Check]) -> Section:
    cautions = [f"Caution: {check.message}" for check in checks if check.passed is False]
    passed = [check.message for check in checks if check.passed is not False]
    return Section("Checks", [Bullets([*cautions, *passed])] if checks else [])


def query_content(fit: Fit) -> list[dict[str, Any]]:
    return [{"query": text, **fit.summary(draws)} for text, draws in fit.queries.items()]


def posterior_grid(
    heading: str, found: dict[str, dict[str, float]], naive: dict[str, dict[str, float]] | None, level: float
) -> Grid:
    diagnosed = all("ess" in row for row in found.values())
    header = [
        heading,
        "mean",
        "sd",
        f"{percent(level)} interval",
        *["ess", "r_hat"] * diagnosed,
        *["naive (sd)"] * (naive is not None),
    ]
    rows = []
    for name, row in found.items():
        rows.append(
            [
                name,
                rounded(row["mean"], row["sd"]),
                rounded(row["sd"], row["sd"]),
                "-" if _is_belief(row) else f"[{rounded(row['lower'], row['sd'])}, {rounded(row['upper'], row['sd'])}]",
            ]
        )
        rows[-1] += [f"{row['ess']:.0f}", f"{row['r_hat']:.2f}"] if diagnosed else []
        if naive is not None:
            other = naive.get(name)
            rows[-1].append(
                f"{rounded(other['mean'], row['sd'])} ({rounded(other['sd'], row['sd'])})" if other else "-"
            )
    return Grid(header, rows)


def _is_belief(row: Mapping[str, Any]) -> bool:
    """Whether the draws are of an event about the parameters, so that their mean is its posterior probability."""
    return {row["lower"], row["median"], row["upper"]} <= {0, 1} and abs(row.get("mean", 2) - 0.5) <= 0.5


def paper_cells(row: Mapping[str, Any] | None, like: Mapping[str, Any] | None = None) -> list[str]:
    """A median and its interval, to the digits that suit the row `like`. A posterior probability is a mean."""
    if row is None:
        return ["-", "-"]
    if _is_belief(row):
        return [f"{row['mean']:.3f}", "-"]
    like = like or row
    spread = min(like["median"] - like["lower"], like["upper"] - like["median"]) / 2
    return [rounded(row["median"], spread), f"[{rounded(row['lower'], spread)}, {rounded(row['upper'], spread)}]"]


def rounded(value: float, sd: float) -> str:
    """To two digits of the sd, which is as many as the draws support."""
    if not 1e-7 < sd < 1e12:
        return number(value)
    return f"{value:z.{max(1 - int(np.floor(np.log10(sd))), 0)}f}"


def capped(grid: Grid) -> list[Block]:
    if len(grid.rows) <= LONGEST:
        return [grid]
    return [
        replace(grid, rows=grid.rows[:LONGEST]),
        f"And {len(grid.rows) - LONGEST:,} more, in --json and to_frame().",
    ]
