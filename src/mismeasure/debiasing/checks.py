"""Refuse validated rows that were plainly not chosen by the stated rule."""

from collections.abc import Collection, Iterator

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.debiasing.sample import TwoPhase
from mismeasure.errors import InputError
from mismeasure.learning.features import FARTHEST, Features
from mismeasure.tails import chi_square_tail

PLAINLY = 1e-4


def check_rule(sample: TwoPhase, others: Collection[str]) -> None:
    """No column, nor its spread, may tell which rows were validated once their chances are allowed for."""
    table, rule = sample.table, sample.rule
    if sample.validated.all():
        return
    proxies = [name for names in sample.proxies.values() for name in names]
    features = Features.of(table, sample.validated, (), [*proxies, *others, *rule.columns]).plain
    surprises = table.weights * (sample.validated - sample.chances)
    # The larger of the variance that the rule implies and the one that the rows show, so that rare values are safe.
    variances = np.array([table.weights * sample.chances * (1 - sample.chances), surprises**2 / table.weights])

    def columns() -> Iterator[tuple[str, Floats]]:
        for each in features:
            values = each.of(table.values[each.name]).clip(-FARTHEST, FARTHEST)
            yield from ((each.name, _centred(sample, own)) for own in [values, *[values**2] * (each.level is None)])
        if rule.known:
            yield rule.known, np.ones(len(table))

    tests = [(_statistic(sample, surprises, variances, values), name) for name, values in columns()]
    statistic, name = max(tests, default=(0.0, ""))
    if chi_square_tail(statistic, 1) * len(tests) >= PLAINLY or not tests:
        return
    if rule.known:
        raise InputError(
            f"{table.origin}: the validated rows do not follow the chances in {rule.known!r}. Those would give about "
            f"{table.weights @ sample.chances:,.0f} of them, there are {sample.labels:,.0f}, and they are furthest off "
            f"in {name!r}. Give each row its whole chance, and validate every row that was drawn."
        )
    raise InputError(
        f"{table.origin}: the validated rows differ plainly from the rest in {name!r}, so they are no random "
        f"subsample{' of their strata' * bool(rule.by)}. Name the columns that they were drawn by with "
        f"{rule.named('sampled_by')}, or the column of each row's chance with {rule.named('sampled_with')}. If they "
        "are a separate study, use `fit --validation`."
    )


def _centred(sample: TwoPhase, values: Floats) -> Floats:
    if (strata := sample.strata) is None:
        return values
    weights = sample.table.weights
    centred = values - (np.bincount(strata, weights * values) / np.bincount(strata, weights))[strata]
    return np.where(np.abs(centred) > 1e-9, centred, 0.0)


def _statistic(sample: TwoPhase, surprises: Floats, variances: Floats, values: Floats) -> float:
    variance = float((variances @ values**2).max())
    if sample.clusters is not None:
        totals = np.bincount(sample.clusters, surprises * values)
        variance = max(variance, float(totals @ totals))
    return float(surprises @ values) ** 2 / variance if variance else 0.0
