"""Lines for the latents, and the predictors with empty cells, that the user gave none."""

from collections.abc import Collection, Sequence

import numpy as np

from mismeasure.bayes.modelling.lines import Line, line
from mismeasure.bayes.modelling.units import constant_within
from mismeasure.data.columns import Table
from mismeasure.errors import InputError
from mismeasure.notation.expressions import parse, quoted
from mismeasure.notation.formulas import label
from mismeasure.notation.syntax import Node


def measurements(name: str, lines: Sequence[Line]) -> list[Line]:
    """The lines that measure a variable: by a measurement family, or failing that through offset() in a normal line."""

    def offsets(found: Line) -> bool:
        return found.kind in ("normal", "student") and any(
            name in _names(offset) for offset in found.formulas()["formula"].offsets
        )

    return [found for found in lines if found.truth == name] or list(filter(offsets, lines))


def implied_lines(
    lines: list[Line],
    latent: Sequence[str],
    table: Table,
    constants: Collection[str],
    priors: Collection[str],
) -> list[Line]:
    """Each is regressed on the predictors beside it, since taking it as unrelated to them biases every coefficient."""
    given = {name for found in lines for name in found.names}
    pending = [name for name in dict.fromkeys([*latent, *_incomplete(lines, table, constants)]) if name not in given]
    added: list[Line] = []
    for i, name in enumerate(pending):
        measured = measurements(name, lines)
        if name in table.values and not measured and np.isnan(table.values[name]).all():
            raise InputError(f"{table.origin}: every cell of the column {name!r} is empty. Check the file.")
        units = {found.unit for found in measured}
        unit = units.pop() if len(units) == 1 else None
        barred = _descendants(name, [*lines, *added], constants) | set(pending[i:])
        hidden = {n: found.unit for found in (*lines, *added) for n in found.names if n not in table.values}
        beside = {}
        for found in (found for found in lines if found not in measured):
            for formula in found.formulas().values():
                if any(
                    name in _names(factor)
                    for factor in (*formula.offsets, *(f for term in formula.terms for f in term))
                ):
                    for term in filter(None, formula.terms):
                        inside = {n for factor in term for n in _names(factor)} - set(constants)
                        steady = unit is None or all(
                            hidden[n] == unit if n in hidden else constant_within(table, n, unit)
                            for n in inside - barred
                        )
                        if not inside & barred and steady:
                            beside[frozenset(map(label, term))] = ":".join(factor.written for factor in term)
                    for _, groups in formula.groups:
                        if unit is None or (
                            unit not in groups and all(constant_within(table, g, unit) for g in groups)
                        ):
                            beside[frozenset(("|", *groups))] = f"(1 | {':'.join(map(quoted, groups))})"
        target = quoted(name) + (f"[{quoted(unit)}]" if unit else "")
        right = _right_side(name, list(beside.values()), lines, table, priors)
        added.append(line(parse(f"{target} ~ {right}", f"the line implied for {name!r}"), implied=True))
    return added


def is_trait(name: str, lines: Sequence[Line], table: Table) -> bool:
    """Whether a latent is measured by items alone, which give it neither an origin nor a unit."""
    return name not in table.values and {found.kind for found in measurements(name, lines)} == {"item_response"}


def _right_side(name: str, terms: list[str], lines: list[Line], table: Table, priors: Collection[str]) -> str:
    formula, measured, scale = " + ".join(terms) or "1", measurements(name, lines), table.scales.get(name)
    calls = {
        part.word
        for found in lines
        for part in found.node.args[1].walk()
        if part.kind == "call" and [a.word for a in part.args] == [name]
    }
    if scale and (
        scale.labelled or len(scale) == 2 or "C" in calls or any(found.kind == "misclassified" for found in measured)
    ):
        return f"{'bernoulli' if len(scale) == 2 and scale.ordered else 'categorical'}({formula})"
    if is_trait(name, lines, table):
        rasch = any(f"{found.names[0]}.discrimination" in priors for found in measured)
        return f"normal({formula if terms else 0}{'' if rasch else ', sd=1'})"
    if name not in table.values and not measured:
        raise InputError(
            f"latent: {name!r} has no line, and nothing measures it. Add its line, such as {quoted(name)} ~ "
            "normal(0, sd=1)."
        )
    return f"lognormal({formula})" if calls & {"log", "sqrt"} else formula


def _incomplete(lines: list[Line], table: Table, constants: Collection[str]) -> list[str]:
    """The predictors that are empty in a row where some line needs them."""
    parents = {part.word for found in lines for part in found.inputs(constants)}
    names = []
    for found in lines:
        leaf = all(name in table.values and name not in parents for name in found.names)
        needed = np.any([~np.isnan(table.values[name]) for name in found.names], axis=0) if leaf else slice(None)
        predictors = [factor for formula in found.formulas().values() for term in formula.terms for factor in term]
        for name in (*(n for factor in predictors for n in _names(factor)), found.truth):
            if name in table.values and name not in found.ids() and np.isnan(table.values[name][needed]).any():
                names.append(name)
    return names


def _names(node: Node) -> list[str]:
    return [part.word for part in node.walk() if part.kind == "name"]


def _descendants(name: str, lines: Sequence[Line], constants: Collection[str]) -> set[str]:
    found = {name}
    for _ in lines:
        found |= {
            child
            for each in lines
            if any(part.word in found for part in each.inputs(constants))
            for child in each.names
        }
    return found
