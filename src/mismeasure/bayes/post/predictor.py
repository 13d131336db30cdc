"""What a fit needs to answer without its rows: a design and its draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mismeasure.arrays import Floats, Ints
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.new_groups import group_columns, on_new_groups, with_new_effects
from mismeasure.bayes.design.new_rows import completed, read_new_rows
from mismeasure.bayes.design.nodes import names_in
from mismeasure.bayes.families.cox import Cox
from mismeasure.bayes.post.predictions import Target, predict_rows
from mismeasure.bayes.spec.lines import Coarse, Component, Regression
from mismeasure.data.table import Table
from mismeasure.errors import InputError, listing, option, suggestion
from mismeasure.keys import Reading
from mismeasure.parallel import Progress


@dataclass(frozen=True, slots=True)
class Predictions:
    """`columns` have a value for each of the input's `rows`. `notes` say what the rows lacked."""

    node: str
    by: float | None
    table: Table
    columns: dict[str, Floats]
    notes: list[str]

    @property
    def rows(self) -> Ints:
        return self.table.rows


@dataclass(frozen=True, slots=True)
class Predictor:
    """`theta` has a slot for a new group of each term, which `new_effects` gives.

    `window` is that of any latent count.
    """

    design: Design
    theta: Floats
    new_effects: dict[int, int]
    window: int

    @staticmethod
    def of(design: Design, theta: Floats, window: int) -> Predictor:
        return Predictor(design, *with_new_effects(design, theta), window)

    def predict(
        self, data: Any, reading: Reading, node: str | None, by: float | None, level: float, progress: Progress
    ) -> Predictions:
        name = self._node(node)
        design = self.design
        table = read_new_rows(
            design,
            data,
            reading,
            group_columns(design),
            [*design.spec.mentions(), *(n for mean in design.spec.unit_means for n in mean.factor.variables)],
        )
        notes = self._check_columns(table, name)
        table = completed(design, table)
        by = self._horizon(name, by, table)
        moved, is_new = on_new_groups(design, table, self.new_effects)
        if is_new.any():
            notes.append(
                f"{is_new.sum():,} rows lie in new groups, whose effects are drawn from the groups' distribution."
            )
        columns = predict_rows(Target(moved, name, by, level, self.window), self.theta, table, is_new, progress)
        return Predictions(name, by, table, columns, notes)

    def _node(self, name: str | None) -> str:
        """By default, the first outcome that nothing depends on, or else the first latent."""
        spec, nodes = self.design.spec, self.design.nodes
        valid = [each for each, line in spec.nodes.items() if not isinstance(line.law, Coarse | Component)]
        if name is None:
            outcomes = [
                each
                for each, line in spec.nodes.items()
                if isinstance(line.law, Regression) and not any(each in other.parents for other in nodes.values())
            ]
            readings = {column for each in nodes for line in spec.readings(each) for column in line.names}
            outcomes = [each for each in outcomes if each not in readings]
            unmeasured = [each for each in spec.latent if each in valid and not spec.readings(each)]
            return next(
                iter(
                    [
                        *unmeasured[: len(outcomes) > 2],
                        *outcomes,
                        *(each for each in valid if spec.readings(each)),
                        *valid,
                    ]
                )
            )
        if name not in valid:
            raise InputError(
                f"{option('node')}: the model cannot predict {name!r}. {suggestion(name, valid, kind='nodes')}"
            )
        return name

    def _horizon(self, name: str, by: float | None, table: Table) -> float | None:
        """A Cox model has no mean. Its risk is by the time of the first query, or else by the median event time."""
        node = self.design.nodes[name]
        if by is not None and not (node.watch and by > 0):
            advice = "Give such a time." if node.watch else f"Leave it out for {name!r}."
            raise InputError(f"{option('by')} is a time above zero, for the risk of a survival time. {advice}")
        if not isinstance(node.family, Cox) or node.watch is None:
            return by
        by = by or next(iter(self.design.spec.asked_times(name)), node.watch.quartiles[1])
        strata = table.values.get(node.line.law.by or "", np.zeros(1))
        first, last = node.family.span(strata[~np.isnan(strata)] if np.isfinite(strata).any() else None)
        if not first <= by <= last:
            raise InputError(
                f"{option('by')}: a Cox model gives a risk from the first event ({first:g}) to the end of follow-up "
                f"({last:g})."
            )
        return float(by)

    def _check_columns(self, table: Table, name: str) -> list[str]:
        """Refuse rows that lack a predictor of the node, or every reading of a latent predictor."""
        spec, nodes = self.design.spec, self.design.nodes
        needed, notes = [name], []
        for each in needed:
            needed += (
                sorted(nodes[each].parents - {*needed})
                if each in nodes and (each == name or each in spec.latent or spec.readings(each))
                else []
            )
        derived = {mean.name: mean.factor.variables for mean in spec.unit_means}
        for each in needed:
            columns = (
                [column for line in spec.readings(each) for column in line.names if column not in spec.latent]
                if each in nodes
                else []
            )
            if each in nodes and each in spec.latent and not columns:
                columns = sorted(spec.descendants(each) & nodes.keys() - {*spec.latent, *needed})
            absent = [column for column in columns if column not in table.values]
            unread = bool(columns) and absent == columns and (each == name or each not in table.values)
            lacking = [
                own for own in derived.get(each, [each]) if own not in table.values and own != name and not columns
            ]
            if (lacking and each not in spec.latent) or (unread and (each != name or not nodes[name].predictors)):
                raise InputError(
                    f"{table.origin} has no column {listing(lacking or absent)}, which the prediction of {name!r} "
                    "needs. Add it or check its name. If it was not measured, add it with empty cells."
                )
            notes += [f"There is no column {listing(absent)}, so it is taken as not measured."] * bool(absent)
        for node in (node for node in nodes.values() if node.name in table.values and node.name != name):
            for column in sorted(names_in(node.fitted) - {*nodes, *table.values, *derived}):
                raise InputError(
                    f"{table.origin} has no column {column!r}, which the line of {node.name!r} needs. Add it."
                )
        if not table.values:
            raise InputError(f"{table.origin} has none of the model's columns. Check the file.")
        return notes
