"""A sample in two phases: every row has the proxies, and some, chosen by a known rule, have the truth too."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.data.grouping import all_distinct
from mismeasure.data.table import Table
from mismeasure.errors import InputError, listing


@dataclass(frozen=True, slots=True)
class Rule:
    """Rows were validated at random within the levels of `by`, or with the chances in the column `known`.

    `named` gives the words for a key or an option.
    """

    by: tuple[str, ...]
    known: str | None
    named: Callable[[str], str]

    def __post_init__(self) -> None:
        if self.by and self.known:
            raise InputError(
                f"{self.named('sampled_by')} and {self.named('sampled_with')} both say how rows were chosen. Keep one."
            )

    @property
    def columns(self) -> dict[str, str]:
        """Each with the key that names it."""
        known = {self.known: self.named("sampled_with")} if self.known else {}
        return dict.fromkeys(self.by, self.named("sampled_by")) | known


@dataclass(frozen=True, slots=True)
class TwoPhase:
    """A row is `validated` if it has every column that `proxies` stand in for.

    Its chance of that is the validated share of its stratum. With no `strata`, the chances were given.
    """

    table: Table
    proxies: Mapping[str, tuple[str, ...]]
    rule: Rule
    validated: Bools
    chances: Floats
    strata: Ints | None

    @property
    def weights(self) -> Floats:
        """How many units each validated one stands for, and zero elsewhere."""
        return self.validated / self.chances

    @property
    def labels(self) -> float:
        return float(self.table.weights @ self.validated)

    @property
    def clusters(self) -> Ints | None:
        return self.table.survey.clusters if self.table.survey else None


def validated_rows(table: Table, proxies: Mapping[str, tuple[str, ...]]) -> Bools:
    validated = np.all([~np.isnan(table.values[name]) for name in proxies], axis=0)
    if table.weights @ validated < 2:
        raise InputError(
            f"{table.origin}: fewer than two rows have a value of {' and '.join(map(repr, proxies))}. Validate some "
            "rows, chosen at random."
        )
    return np.asarray(validated)


def two_phase(table: Table, proxies: Mapping[str, tuple[str, ...]], rule: Rule, group: str | None = None) -> TwoPhase:
    """Each level of `group` may have been validated at its own rate."""
    for truth, name in ((truth, name) for truth, names in proxies.items() for name in names):
        message = (
            f"the cell is empty, but a proxy of {truth!r} needs a value in every row. Any constant will do, such as "
            "its usual value."
        )
        table.require(name, ~np.isnan(table.values[name]), message)
    for name, key in rule.columns.items():
        if name in proxies:
            raise InputError(
                f"{key} names {name!r}, which is not known until a row is chosen. Rows chosen by their true value are "
                "a separate study, for `fit --validation`."
            )
        table.require(name, ~np.isnan(table.values[name]), f"the cell is empty, but {key} needs it. Fill it in.")
    validated = validated_rows(table, proxies)
    if rule.known:
        return TwoPhase(table, proxies, rule, validated, known_chances(table, rule.known, validated), None)
    names = list(dict.fromkeys([*filter(None, [group]), *rule.by]))
    examples, strata = all_distinct([table.values[name] for name in names], len(table))
    shares = np.bincount(strata, table.weights * validated) / np.bincount(strata, table.weights)
    if not shares.all():
        where = " and ".join(f"{name} is {table.shown(name, examples[np.argmin(shares)])}" for name in names)
        raise InputError(
            f"{table.origin}: no row has {listing(proxies)} where {where}, so nothing can speak for those rows. "
            "Validate some of them, or leave them out."
        )
    return TwoPhase(table, proxies, rule, validated, shares[strata], strata)


def known_chances(table: Table, name: str, validated: Bools) -> Floats:
    chances, labelled = table.values[name], name in table.scales and table.scales[name].labelled
    table.require(name, np.full(len(table), not labelled), "a chance must be a number, not {}.")
    message = "a chance lies between 0 and 1, not at {}. Write 5% as 0.05, and a weight of 20 as 0.05 too."
    table.require(name, (chances >= 0) & (chances <= 1), message)
    message = (
        "the row had no chance of being validated, so no weighting can speak for it. Leave such rows out, or "
        "validate some of them at random."
    )
    table.require(name, chances > 0, message)
    table.require(name, validated | (chances < 1), "the chance is 1, but the row has no true value. Fill that in.")
    return chances
