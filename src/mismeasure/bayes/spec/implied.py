"""Lines for the latents, and the predictors with empty cells, that the user gave none.

An implied line describes; it does not cause. Its node is regressed on everything that the model relates it to and that
is not downstream of it, since taking it as unrelated to those would bias every coefficient.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Protocol

from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.families.categorical import Categorical
from mismeasure.bayes.families.cox import Cox
from mismeasure.bayes.families.lognormal import LogNormal
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.families.poisson import Poisson
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.formulas import Formula, GroupTerm, Product, identity
from mismeasure.bayes.spec.lines import Derived, ItemResponse, Line, Misclassified, Regression
from mismeasure.bayes.spec.model import ModelSpec, UnitMean
from mismeasure.errors import InputError
from mismeasure.notation.expressions import quoted
from mismeasure.notation.scales import Scale

MOST_FIXED_LEVELS = 20
"""A `by` column with more levels than this enters as a group term."""


class Facts(Protocol):
    """What the choice of lines needs to know about the data."""

    def has_column(self, name: str) -> bool: ...

    def scale(self, name: str) -> Scale | None: ...

    def is_incomplete(self, name: str, line: Line | None) -> bool:
        """Whether a column is empty in some row, or in one where a line's own columns are not."""

    def is_constant_within(self, name: str, unit: str) -> bool: ...

    def is_copied_within(self, name: str, unit: str) -> bool:
        """Whether it is constant within units, many of which have several rows that hold it."""

    def is_constant(self, name: str) -> bool: ...

    def unit_means(self, factor: Expression, unit: str, *, least: bool = False) -> list[UnitMean]:
        """Those that differ between the units."""


def with_implied_lines(spec: ModelSpec, facts: Facts) -> ModelSpec:
    pending = [name for name in dict.fromkeys([*spec.latent, *_incomplete(spec, facts)]) if name not in spec.nodes]
    for i, name in enumerate(pending):
        unit, barred = _unit(spec, name, facts), spec.descendants(name) | set(pending[i:])
        formula, means = _Predictors(spec, name, unit, barred, facts).formula()
        line = Line((name,), _law(spec, name, formula, facts), unit, implied=True)
        spec = replace(spec, lines=(*spec.lines, line), unit_means=tuple(dict.fromkeys([*spec.unit_means, *means])))
    return spec


def is_trait(spec: ModelSpec, name: str) -> bool:
    """Whether a latent is measured by items alone, which give it neither an origin nor a unit."""
    return name in spec.latent and {type(line.law) for line in spec.readings(name)} == {ItemResponse}


def _incomplete(spec: ModelSpec, facts: Facts) -> Iterator[str]:
    """The predictors that are empty in a row where some line needs them."""
    parents = {name for line in spec.lines for name in line.inputs()}
    for line in spec.lines:
        leaf = all(facts.has_column(name) and name not in parents for name in line.names)
        predictors = [name for each in line.law.formulas() for factor in each.factors() for name in factor.variables]
        predictors += line.inputs() if isinstance(line.law, Derived) else []
        for name in filter(None, [*predictors, line.truth]):
            if facts.has_column(name) and name not in line.ids() and facts.is_incomplete(name, line if leaf else None):
                yield name


def _unit(spec: ModelSpec, name: str, facts: Facts) -> str | None:
    """That of the lines that use the variable, or else a unit or group down whose rows its column is copied."""
    users = [line for line in spec.lines if name in line.inputs()]
    if len(units := {line.unit for line in users if line.unit}) == 1:
        return units.pop()
    if not facts.has_column(name):
        return None
    groups = (group.columns for line in users for formula in line.law.formulas() for group in formula.groups)
    candidates = [line.unit for line in spec.lines if line.unit] or [each[0] for each in groups if len(each) == 1]
    return next((unit for unit in sorted(candidates) if facts.is_copied_within(name, unit)), None)


class _Predictors:
    """Collects the terms of one implied line."""

    def __init__(self, spec: ModelSpec, name: str, unit: str | None, barred: Collection[str], facts: Facts) -> None:
        self._spec, self._name, self._unit, self._barred, self._facts = spec, name, unit, barred, facts
        self._terms: dict[frozenset[str], Product] = {frozenset(): ()}
        self._groups: dict[frozenset[str], GroupTerm] = {}
        self._means: list[UnitMean] = []

    def formula(self) -> tuple[Formula, list[UnitMean]]:
        own = self._spec.descendants(self._name, derived=True)
        users = [line for line in self._spec.lines if own.intersection(line.inputs())]
        for line in users:
            if isinstance(line.law, Derived):
                self._take(Formula(tuple((Expression.variable(name),) for name in line.inputs())))
            for formula in line.law.formulas():
                if own & {
                    line.truth,
                    line.counted,
                    *(name for each in formula.expressions() for name in each.variables),
                }:
                    self._take(formula)
        for entry in (line.follow_up.entry for line in users if line.follow_up):
            if entry and entry.variables:
                self._take_entry(entry.as_term())
        if all(self._spec.is_measurement(line) for line in users):
            self._take(Formula(tuple((Expression.variable(name),) for name in self._conditions())))
        stratified = [line for line in users if isinstance(line.law, Regression) and isinstance(line.law.family, Cox)]
        for by in dict.fromkeys(line.law.by for line in users if line.truth in own or line in stratified):
            if by and by not in self._barred and self._is_steady(by):
                self._split_by(by)
        return Formula(tuple(self._terms.values()), (), tuple(self._groups.values())), self._means

    def _conditions(self) -> list[str]:
        """The columns in no line that a query reads beside the variable, as in P(x > 140 | diabetes = 1)."""
        spec, facts = self._spec, self._facts
        names = (name for query in spec.queries if self._name in query.variables for name in query.variables)
        columns = (name for name in dict.fromkeys(names) if facts.has_column(name) and name not in spec.mentions())
        return [name for name in columns if not facts.is_incomplete(name, None) and not facts.is_constant(name)]

    def _take_entry(self, entry: Expression) -> None:
        """Of a unit's start-stop rows only the first entry counts, since the later ones tell of its survival."""
        if not all(map(self._facts.has_column, entry.variables)):
            return
        if self._unit is None:
            self._terms |= {} if all(map(self._facts.is_constant, entry.variables)) else {identity((entry,)): (entry,)}
        for first in self._facts.unit_means(entry, self._unit, least=True) if self._unit else ():
            self._means.append(first)
            self._terms[frozenset([first.name])] = (Expression.variable(first.name),)

    def _take(self, formula: Formula) -> None:
        """Of an interaction with the variable itself, it takes the other factors."""
        for whole in (*formula.terms, *((offset.as_term(),) for offset in formula.offsets if offset.variables)):
            term = tuple(factor for factor in whole if set(factor.variables).isdisjoint(self._barred))
            variables = {name for factor in term for name in factor.variables}
            if all(map(self._is_steady, variables)):
                self._terms.setdefault(identity(term), term)
            elif self._unit and len(term) == 1 and all(map(self._facts.has_column, variables)):
                for mean in self._facts.unit_means(term[0], self._unit):
                    self._means.append(mean)
                    self._terms[frozenset([mean.name])] = (Expression.variable(mean.name),)
        for group in formula.groups:
            if self._unit not in group.columns and all(map(self._is_steady, group.columns)):
                self._groups[frozenset(group.columns)] = GroupTerm(((),), group.columns)

    def _split_by(self, by: str) -> None:
        scale = self._facts.scale(by)
        if frozenset([by]) in self._groups or by == self._unit or scale is None or len(scale) < 2:
            return
        if len(scale) > MOST_FIXED_LEVELS:
            self._groups[frozenset([by])] = GroupTerm(((),), (by,))
            return
        # The levels' own means leave no room for a term that is constant within each of them.
        for key, term in list(self._terms.items()):
            variables = [name for factor in term for name in factor.variables]
            if term and all(self._facts.has_column(n) and self._facts.is_constant_within(n, by) for n in variables):
                del self._terms[key]
        self._terms[frozenset([by])] = (Expression.variable(by, categorical=not scale.labelled),)

    def _is_steady(self, name: str) -> bool:
        """Whether a variable has one value for each unit of the implied line."""
        if self._unit is None:
            return True
        if name in self._spec.nodes and not self._facts.has_column(name):
            return self._spec.nodes[name].unit == self._unit
        return self._facts.has_column(name) and self._facts.is_constant_within(name, self._unit)


def _law(spec: ModelSpec, name: str, formula: Formula, facts: Facts) -> Regression:
    """The family follows how the variable is measured and used."""
    readings, scale = spec.readings(name), facts.scale(name)
    uses = [each for line in spec.lines for each in line.law.expressions() if name in each.variables]
    classed = any(each.categorical for each in uses) or any(isinstance(line.law, Misclassified) for line in readings)
    if scale and (scale.labelled or len(scale) == 2 or classed):
        return Regression(Bernoulli() if len(scale) == 2 and scale.ordered else Categorical(), formula)
    if is_trait(spec, name):
        rasch = any(spec.fixed_value(f"{line.name}.discrimination") is not None for line in readings)
        formula = replace(formula, terms=()) if formula == Formula() else formula
        return Regression(Normal(), formula, arguments={} if rasch else {"sd": Expression.number(1)})
    if any(line.counted == name for line in spec.lines):
        return Regression(Poisson(), formula)
    if not facts.has_column(name) and not readings:
        raise InputError(
            f"latent: {name!r} has no line, and nothing measures it. Add its line, such as {quoted(name)} ~ "
            "normal(0, sd=1)."
        )
    sds = [sd for line in readings if isinstance(sd := line.law.arguments.get("sd"), Expression)]
    positive = any(name in each.logged for each in uses) or any(sd.variables == (name,) for sd in sds)
    return Regression(LogNormal() if positive else Normal(), formula)
