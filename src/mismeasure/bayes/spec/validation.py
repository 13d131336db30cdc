"""The lines of a main study and of a separate validation study, which share only their measurement lines."""

from collections.abc import Collection
from dataclasses import replace

from mismeasure.bayes.spec.lines import Line, Regression
from mismeasure.bayes.spec.model import ModelSpec


def main_spec(spec: ModelSpec, columns: Collection[str], of_validation: Collection[str]) -> ModelSpec:
    """Without the readings that only the validation study has. A truth that only it has is latent."""
    truths = [
        name for name in of_validation if name not in columns and name in spec.mentions() and _is_truth(spec, name)
    ]
    spec = replace(spec, latent=tuple(dict.fromkeys([*spec.latent, *truths])))
    needed = {name for line in spec.lines if not spec.is_measurement(line) for name in line.names}
    return _restricted(spec, _with_ancestors(spec, needed | (spec.nodes.keys() & columns)), columns)


def validation_spec(spec: ModelSpec, columns: Collection[str], complete: Collection[str]) -> ModelSpec:
    """The measurement lines that have a column, and a line for each node that they need and that is ever unknown.

    Such a line keeps the terms that have a column, and is free in its level and its spread. A unit with no column is
    the row. A line for units always stays, since it says that a reading copied down a unit's rows is one reading.
    """
    read = {name for line in spec.lines if spec.is_measurement(line) for name in line.names if name in columns}
    needed = _with_ancestors(spec, read, measurements_only=True)
    laws = (line.law for line in spec.lines if line.name in needed)
    needed |= {law.components.node for law in laws if isinstance(law, Regression) and law.components}
    lines = []
    for line in (line for line in spec.lines if needed.intersection(line.names)):
        line = line if line.unit is None or line.unit in columns else replace(line, unit=None, source=None)
        if isinstance(line.law, Regression) and not spec.is_measurement(line):
            line = _freed(line, line.law, {*needed, *(name for name in complete if name not in spec.nodes)})
            predictors = (
                name for formula in line.law.formulas() for each in formula.expressions() for name in each.variables
            )
            if line.unit is None and all(name in complete for name in (*line.names, *predictors)):
                continue
        lines.append(line)
    used = _with_ancestors(replace(spec, lines=tuple(lines)), read)
    latent = tuple(name for name in spec.nodes if name in used and name not in columns)
    latent += tuple(name for name in spec.latent if name in used and name not in (*latent, *columns))
    return _restricted(replace(spec, lines=tuple(lines), latent=latent, queries=(), unit_means=()), used, columns)


def _is_truth(spec: ModelSpec, name: str) -> bool:
    line = spec.nodes.get(name)
    return bool(spec.readings(name)) or bool(line and spec.is_measurement(line) and len(spec.descendants(name)) > 1)


def _with_ancestors(spec: ModelSpec, names: set[str], *, measurements_only: bool = False) -> set[str]:
    """With `measurements_only`, the search stops at a regression."""
    lines = [
        line
        for line in spec.lines
        if not measurements_only or spec.is_measurement(line) or not isinstance(line.law, Regression)
    ]
    while more := {name for line in lines if names.intersection(line.names) for name in line.inputs()} - names:
        names = names | more
    return names


def _freed(line: Line, law: Regression, available: Collection[str]) -> Line:
    known = {key: each for key, each in law.arguments.items() if law.family.parameters[key].known}
    crossing = law.crossing and law.crossing.within(available)
    own = replace(law, formula=law.formula.within(available), crossing=crossing, arguments=known, by=None)
    return replace(line.with_law(own), implied=False)


def _restricted(spec: ModelSpec, needed: Collection[str], columns: Collection[str]) -> ModelSpec:
    lines = tuple(
        line if names == line.names else replace(line, names=names, source=None)
        for line in spec.lines
        if (names := tuple(n for n in line.names if n in needed))
    )
    spec = replace(spec, lines=lines)
    return replace(
        spec,
        links=tuple(link for link in spec.links if spec.nodes.keys() >= set(link.names)),
        latent=tuple(name for name in spec.latent if name in spec.mentions() and name not in columns),
    )
