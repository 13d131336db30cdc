"""A unit's one reading, copied down its rows, counts once."""

from dataclasses import replace

from mismeasure.bayes.families.base import Continuous
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.spec.implied import Facts
from mismeasure.bayes.spec.lines import Censored, ItemResponse, Line, Noisy, Regression
from mismeasure.bayes.spec.model import ModelSpec


def with_copies_counted_once(spec: ModelSpec, facts: Facts) -> ModelSpec:
    """A continuous line whose columns are constant within every unit of its latent becomes a line for that unit."""
    return replace(spec, lines=tuple(_for_its_unit(line, spec, facts) for line in spec.lines))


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
            return isinstance(family, Continuous) and line.law.crossing is None
        case ItemResponse(family=family):
            return family == Normal()
    return isinstance(line.law, Noisy | Censored)
