"""Rows in memory, as columns of numbers with their scales."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.data.survey import SurveyDesign
from mismeasure.errors import InputError
from mismeasure.notation.scales import Scale, spelled

NO_COMPLETE_ROW = "missing: every row has an empty cell, so dropping them leaves no data. Remove that key."


@dataclass(frozen=True, slots=True)
class Table:
    """Labels are held as positions on their scale, and empty cells as NaN. `rows` are the input's row numbers.

    `weights` say how many units each row stands for in the sample.
    """

    origin: str
    values: dict[str, Floats]
    scales: dict[str, Scale]
    rows: Ints
    weights: Floats
    survey: SurveyDesign | None = None

    @property
    def masses(self) -> Floats:
        """Each row's part of the population: its count, times any survey weight."""
        return self.weights if self.survey is None else self.weights * self.survey.weights

    def __len__(self) -> int:
        return len(self.rows)

    def mean_and_variance(self, values: Floats) -> tuple[float, float]:
        """The weighted mean of a value for each row, and its sampling variance under the survey design."""
        assert self.survey is not None
        shares = self.masses / self.masses.sum()
        mean = float(shares @ values)
        return mean, float((self.survey.row_deviations((shares * (values - mean))[None], self.weights) ** 2).sum())

    def complete_rows(self, names: Iterable[str]) -> Bools:
        """Those that missing = 'drop' keeps."""
        complete = np.all([self.masses > 0, *(~np.isnan(self.values[name]) for name in names)], axis=0)
        if not complete.any():
            raise InputError(NO_COMPLETE_ROW)
        return np.asarray(complete)

    def take(self, rows: Ints | Bools) -> Table:
        values = {name: column[rows] for name, column in self.values.items()}
        survey = self.survey and self.survey.take(rows)
        return replace(self, values=values, rows=self.rows[rows], weights=self.weights[rows], survey=survey)

    def with_values(self, values: Mapping[str, Floats]) -> Table:
        return replace(self, values={**self.values, **values})

    def codes(self, name: str) -> Ints:
        """Positions on the column's scale. Empty cells get the last."""
        return np.searchsorted(self.scales[name].values[:-1], self.values[name])

    def shown(self, name: str, row: int) -> str:
        value, scale = self.values[name][row], self.scales.get(name)
        return (
            "empty"
            if np.isnan(value)
            else repr(scale.names[int(value)])
            if scale and scale.labelled
            else spelled(value)
        )

    def require(self, name: str, good: Bools, message: str) -> None:
        """Refuse the first row that is not good. `{}` in the message stands for its cell."""
        if not good.all():
            row = int(np.argmin(good))
            raise InputError(f"{self.place(name, row)}: {message.replace('{}', self.shown(name, row), 1)}")

    def require_some(self, name: str) -> None:
        if np.isnan(self.values[name]).all():
            raise InputError(f"{self.origin}: every cell of the column {name!r} is empty. Check the file.")

    def fingerprint(self) -> str:
        """Of the values as they were read, so the same in any format."""
        names = sorted(self.values)
        labels = [self.scales[name].names for name in names if name in self.scales and self.scales[name].labelled]
        return fingerprint([names, labels, self.masses, *(self.values[name] for name in names)])

    def place(self, name: str, row: int) -> str:
        return f"{self.origin}, column {name!r}, row {self.rows[row]:,}"

    def survey_design(self, weight: str | None, cluster: str | None, strata: str | None) -> SurveyDesign:
        """That which some columns give. The clusters and the strata were read as ids."""
        for name in filter(None, (weight, cluster, strata)):
            message = "the cell is empty, or a word for that such as NA. Give it a value, or remove the row."
            self.require(name, ~np.isnan(self.values[name]), message)
        weights = self.values[weight] if weight else np.ones(len(self))
        if weight:
            self.require(weight, np.full(len(self), weight not in self.scales), "a weight must be a number, not {}.")
            self.require(weight, weights >= 0, "a weight cannot be negative, and this one is {}. Correct it.")
            self.require(weight, np.full(len(self), weights.any()), "every weight is zero. Check the column.")
        codes = (self.codes(name) if name else None for name in (strata, cluster))
        return SurveyDesign.of(weights, next(codes), next(codes), self.weights, partial(self.place, strata or ""))


def fingerprint(parts: Iterable[Any]) -> str:
    """The SHA-256 of some arrays and lists of names."""
    digest = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        digest.update(
            np.where(np.isnan(part), np.nan, part + 0.0).astype("<f8").tobytes()
            if is_array
            else json.dumps(part).encode()
        )
    return digest.hexdigest()


def stacked(tables: Sequence[Table], names: Collection[str]) -> Table:
    """Some columns of several tables, one below the other, on the union of their scales. An absent one is empty."""
    values, scales = {}, {}
    for name in names:
        own = [table.values.get(name, np.full(len(table), np.nan)) for table in tables]
        if any(name in table.scales for table in tables):
            each = [table.scales.get(name) or scale_of(column) for table, column in zip(tables, own, strict=True)]
            scales[name] = _union([scale for scale in each if len(scale)])
            own = [recoded(column, scale, scales[name]) for column, scale in zip(own, each, strict=True)]
        values[name] = np.concatenate(own)
    rows, weights = (np.concatenate([getattr(table, key) for table in tables]) for key in ("rows", "weights"))
    return Table(" and ".join(table.origin for table in tables), values, scales, rows, weights)


def recoded(values: Floats, old: Scale, new: Scale) -> Floats:
    """The same levels on another scale. One that it lacks is infinite."""
    by_name = dict(zip(map(spelled, new.levels), new.values, strict=True))
    places = np.array([*(by_name.get(spelled(level), np.inf) for level in old.levels), np.nan])
    return places[np.searchsorted(old.values, values)]


def _union(scales: Sequence[Scale]) -> Scale:
    levels = {level for scale in scales for level in scale.levels}
    if levels == set(scales[0].levels):
        return scales[0]
    if any(scale.labelled for scale in scales):
        return Scale(tuple(sorted(set(map(spelled, levels)))), ordered=False)
    return Scale(tuple(sorted(levels)))


def scale_of(values: Floats) -> Scale:
    """The numbers that occur."""
    return Scale(tuple(np.unique(values[~np.isnan(values)]).tolist()))
