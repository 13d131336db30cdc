"""A unit's one reading, copied down its rows, counts once."""

from dataclasses import replace

from mismeasure.bayes.families.base import Continuous
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.spec.implied import Facts
from mismeasure.bayes.spec.lines import Coarse, Derived, ItemResponse, Line, Noisy, Regression
from mismeasure.bayes.spec.model import ModelSpec


def with_copies_counted_once(spec: ModelSpec, facts: Facts) -> ModelSpec:
    """A continuous line whose columns are constant within every unit of its latent becomes a line for that unit."""
    for name in (name for name in spec.causal_order() if isinstance(spec.nodes[name].law, Derived)):
        spec = replace(
            spec, lines=tuple(_derived(line, spec, facts) if line.name == name else line for line in spec.lines)
        )
    return replace(spec, lines=tuple(_for_its_unit(line, spec, facts) for line in spec.lines))


def _derived(line: Line, spec: ModelSpec, facts: Facts) -> Line:
    """Arithmetic in the values of one unit has a value for each unit."""
    units = {spec.nodes[name].unit for name in line.inputs() if name in spec.nodes}
    columns = [name for name in line.inputs() if name not in spec.nodes]
    if line.unit or len(units) != 1 or (unit := units.pop()) is None:
        return line
    return replace(line, unit=unit) if all(facts.is_constant_within(name, unit) for name in columns) else line


def _for_its_unit(line: Line, spec: ModelSpec, facts: Facts) -> Line:
    nodes = spec.nodes
    units = sorted({unit for name in line.inputs() if name in nodes and (unit := nodes[name].unit)})
    if line.unit or not _is_continuous(line) or not all(map(facts.has_column, line.names)):
        return line
    for unit in units:
        copied = [name for name in line.names if facts.is_copied_within(name, unit)]
        if not copied:
            continue
        varying = [
            name
            for name in (*line.names, *line.inputs())
            if not (facts.is_constant_within(name, unit) if facts.has_column(name) else nodes[name].unit == unit)
        ]
        if varying:
            raise line.error(
                f"{copied[0]!r} is the same in all rows of each {unit}, so it is one reading, but {varying[0]!r} is "
                f"not. Give it a line of its own for each {unit}, as in {copied[0]}[{unit}] ~ ..."
            )
        return replace(line, unit=unit, source=None)
    return line


def _is_continuous(line: Line) -> bool:
    match line.law:
        case Regression(family=family):
            return isinstance(family, Continuous) and not (line.law.crossing or line.follow_up or line.law.components)
        case ItemResponse(family=family):
            return family == Normal()
    return isinstance(line.law, Noisy | Coarse)
