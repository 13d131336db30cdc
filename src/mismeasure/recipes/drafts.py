"""First drafts of models, from a few columns and what is known of their error."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from mismeasure.errors import InputError
from mismeasure.notation.expressions import quoted

FAMILIES = {"number": "{}", "binary": "bernoulli({})", "count": "poisson({})", "time": "cox({}, event={})"}


@dataclass(frozen=True, slots=True)
class Regression:
    """One predictor is known only by its `readings`. `truth` is its column, where some rows or a study have it."""

    outcome: str
    family: str
    readings: Sequence[str]
    predictors: Sequence[str] = ()
    event: str = ""
    binary: bool = False
    truth: str = ""
    validation: str = ""
    sd: float | None = None
    rates: tuple[float, float] | None = None


def regression_keys(wanted: Regression, columns: Collection[str]) -> dict[str, Any]:
    """Those of `debias` if the data hold the truth for some rows, and otherwise those of `fit`."""
    chosen = [wanted.outcome, *wanted.readings, *wanted.predictors, *filter(None, (wanted.truth, wanted.event))]
    if twice := next((name for name in chosen if chosen.count(name) > 1), None):
        raise InputError(f"{twice!r} is chosen twice. Give each column one part.")
    truth = wanted.truth or _unused(f"true_{wanted.readings[0]}", columns)
    terms = " + ".join(map(quoted, [truth, *wanted.predictors]))
    line = f"{quoted(wanted.outcome)} ~ {FAMILIES[wanted.family].format(terms, quoted(wanted.event))}"
    if wanted.truth and not wanted.validation:
        return {"model": line, "proxies": {truth: list(wanted.readings)}}
    names = list(map(quoted, wanted.readings))
    if wanted.binary:
        rates = ", sensitivity={:g}, specificity={:g}".format(*wanted.rates) if wanted.rates else ""
        cause = " + ".join(map(quoted, wanted.predictors)) or "1"
        lines = [
            f"{quoted(truth)} ~ bernoulli({cause})",
            *(f"{n} ~ misclassified({quoted(truth)}{rates})" for n in names),
        ]
    else:
        left = names[0] if len(names) == 1 else f"{{{', '.join(names)}}}"
        lines = [f"{left} ~ noisy({quoted(truth)}{'' if wanted.sd is None else f', sd={wanted.sd:g}'})"]
    keys = {"model": "\n".join([line, *lines]), "latent": [truth]}
    return keys | ({"validation": wanted.validation} if wanted.validation else {})


def limited_error_keys(
    report: str, levels: Sequence[float | str], group: str, groups: Sequence[str], count: str, limit: float
) -> dict[str, Any]:
    """Those of `bounds`, for a report that is wrong in at most a share `limit` of each group.

    `groups` are the first and the last level of any group, as the notation spells them.
    """
    truth = _unused(f"true_{report}", (report, group))
    x, y, by = map(quoted, (truth, report, group))
    labelled = isinstance(levels[0], str)
    counted = f"P({x} = {levels[-1]!r}{{}})" if labelled else f"E[{x}{{}}]"
    keys = {
        "graph": f"{x} -> {y}; {x} <-> {y}" + f"; {by} -> {x}; {by} -> {y}" * bool(group),
        "latent": {truth: list(levels)},
        "levels": {report: list(levels)},
        "assume": [f"P({y} != {x}) <= wrong" + f" under each {by}" * bool(group)],
        "constants": {"wrong": limit},
        "query": " - ".join(counted.replace("{}", f" | {by} = {level}") for level in groups[::-1])
        or counted.replace("{}", ""),
    }
    return keys | ({"count": count} if count else {})


def _unused(name: str, taken: Collection[str]) -> str:
    while name.casefold() in {other.casefold() for other in taken}:
        name += "_"
    return name
