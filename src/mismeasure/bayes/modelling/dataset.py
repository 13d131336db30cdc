"""The data that a model's lines name: read, given their scales, and checked."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.modelling.lines import Line
from mismeasure.bayes.modelling.units import per_unit
from mismeasure.data.columns import Table, read_columns
from mismeasure.data.source import opened
from mismeasure.errors import InputError, TooLarge, listing, suggestion
from mismeasure.keys import as_list
from mismeasure.notation.expressions import parse
from mismeasure.notation.scales import Scale, spelled
from mismeasure.notation.syntax import Node

BINARY = Scale((0.0, 1.0))
MAX_CLASSES = 50


def mentions(lines: Sequence[Line], keys: FitKeys) -> dict[str, Node]:
    """Each variable of the model, and where it first stands."""
    found: dict[str, Node] = {}
    for line in lines:
        if line.truth in keys.constants:
            raise line.args["truth"].error("this is a constant, and a measurement needs a variable. Name one.")
        for part in (*line.node.args[0].walk(), *line.inputs(keys.constants)):
            if part.kind in ("name", "index"):
                found.setdefault(part.word, part)
    for key, names in (("latent", as_list(keys.latent)), ("levels", keys.levels), ("groups", keys.groups)):
        for name in names:
            if name not in found:
                raise InputError(f"{key}: {name!r} is not in the model. {suggestion(name, found, kind='variables')}")
    if clash := [name for name in keys.constants if name in found]:
        raise InputError(f"constants: {clash[0]!r} is also a node of the model. Rename one of the two.")
    return found


def read_table(
    data: Any,
    keys: FitKeys,
    lines: Sequence[Line],
    *,
    made: Collection[str] = (),
    optional: Collection[str] = (),
) -> Table:
    """The model's columns, apart from the latents and those to be `made`, and any others that the queries name."""
    wanted = {name: node for name, node in mentions(lines, keys).items() if name not in (*as_list(keys.latent), *made)}
    asked = [part.word for text in as_list(keys.query) for part in parse(text, "query").walk() if part.kind == "name"]
    with opened(data, keys, [*wanted, *asked, keys.count]) as source:
        columns = {}
        for name, node in wanted.items():
            if (column := source.find(name)) is not None:
                columns[name] = column
            elif name not in optional:
                raise node.error(f"{source.absent(name)} If it was never measured, declare it under `latent`.")
        extra = set(asked) - {*as_list(keys.latent), *made, *keys.constants}
        columns |= {name: column for name in sorted(extra) if (column := source.find(name))}
        return read_columns(source, columns, keys.scales(), {name for line in lines for name in line.ids()}, keys.count)


def prepared(table: Table, keys: FitKeys, lines: Sequence[Line]) -> Table:
    """The table with a scale for every discrete variable."""
    table = with_units(replace(table, scales=keys.scales() | table.scales), keys, lines)
    if keys.missing == "drop":
        complete = np.all([~np.isnan(values) for values in table.values.values()], axis=0)
        if not complete.any():
            raise InputError("missing: every row has an empty cell, so dropping them leaves no data. Remove that key.")
        table = table.take(complete)
    for names, line in _class_groups(table, lines):
        table = _on_one_scale(table, names, line, keys)
    scales = dict(table.scales)
    factors = {name for line in lines for name in line.factors()}
    for name, values in table.values.items():
        has_line = any(name in line.names for line in lines)
        if name not in scales and (name in factors or (not has_line and np.isnan(values).any() and _is_binary(values))):
            scales[name] = Scale(tuple(np.unique(values[~np.isnan(values)]).tolist())) if name in factors else BINARY
    return replace(table, scales=scales)


def with_units(table: Table, keys: FitKeys, lines: Sequence[Line]) -> Table:
    """The table with one value a unit in every column that a line for units reads."""
    for line in lines:
        if line.unit:
            if line.unit not in table.values:
                raise line.node.error(f"{line.unit!r} names the units, so it must be a column.")
            table.require(
                line.unit,
                ~np.isnan(table.values[line.unit]),
                "the cell is empty, so the row has no unit. Fill it in.",
            )
            names = [
                name
                for name in (*line.names, *(part.word for part in line.inputs(keys.constants)))
                if name in table.values
            ]
            table = table.with_values({name: per_unit(table, name, line.unit) for name in names})
    return table


def _is_binary(values: Any) -> bool:
    return bool((np.isnan(values) | (values == 0) | (values == 1)).all())


def _class_groups(table: Table, lines: Sequence[Line]) -> list[tuple[list[str], Line]]:
    """Variables that must share their classes, and the line that is strictest about them."""
    groups: list[tuple[list[str], Line]] = []
    for line in lines:
        names = list(line.names)
        if line.kind == "misclassified":
            names = [line.args["truth"].word, *([] if "trials" in line.args else names)]
        elif line.kind == "item_response":
            if line.option("family", ("normal", "bernoulli", "ordinal"), "ordinal") == "normal":
                continue
        elif line.kind not in ("bernoulli", "ordinal", "categorical"):
            continue
        strictest = line
        for others, other in [group for group in groups if set(group[0]) & set(names)]:
            groups.remove((others, other))
            names, strictest = (
                [*others, *names],
                other if _two_classes(other) or other.kind == "ordinal" else strictest,
            )
        groups.append((list(dict.fromkeys(names)), strictest))
    return groups


def _two_classes(line: Line) -> bool:
    rates = line.kind == "misclassified" and not {"sensitivity", "specificity", "trials"}.isdisjoint(line.args)
    return rates or "bernoulli" in (line.kind, line.args["family"].word if "family" in line.args else "")


def _on_one_scale(table: Table, names: list[str], line: Line, keys: FitKeys) -> Table:
    columns = [name for name in names if name in table.values]
    seen = {
        name: table.scales[name]
        if name in table.scales
        else Scale(tuple(np.unique(values[~np.isnan(values)]).tolist()))
        for name, values in ((name, table.values[name]) for name in columns)
    }
    declared = [table.scales[name] for name in names if name in keys.levels]
    if len(set(declared)) > 1:
        raise InputError(f"levels: {listing(names)} share their classes, so they need the same list. Give it once.")
    if declared:
        scale = declared[0]
    elif any(found.labelled for found in seen.values()):
        scale = Scale(
            tuple(sorted({spelled(level) for found in seen.values() for level in found.levels})), ordered=False
        )
    else:
        levels = sorted({value for found in seen.values() for value in found.values})
        if "confusion" in line.args and not levels:
            levels = list(map(float, range(len(line.args["confusion"].args))))
        scale = BINARY if set(levels) <= {0.0, 1.0} or _two_classes(line) else Scale(tuple(levels))
    if len(scale) > MAX_CLASSES:
        raise TooLarge(f"{listing(columns)}: more than {MAX_CLASSES} classes. Merge them, or use a continuous family.")
    ranked = _two_classes(line) or line.kind in ("ordinal", "item_response") or "confusion" in line.args
    if not scale.ordered and (ranked or (len(scale) == 2 and line.kind == "misclassified")):
        raise line.node.error(
            f"{columns[0]!r} holds labels ({listing(scale.names)}), which have no order. List them under "
            "`levels`, the lowest or negative one first."
        )
    if len(scale) < 2 or (_two_classes(line) and len(scale) != 2):
        raise line.node.error(
            f"this line cannot have {len(scale)} classes ({listing(scale.names)}). Check `levels`, or change "
            "its family."
        )
    recoded = {}
    for name, own in seen.items():
        by_name = dict(zip(map(spelled, scale.levels), scale.values, strict=True))
        places = [by_name.get(spelled(level), np.inf) for level in own.levels]
        empty = np.isnan(table.values[name])
        recoded[name] = np.where(
            empty, np.nan, np.array([*places, np.nan])[np.searchsorted(own.values, table.values[name])]
        )
        table.require(
            name,
            ~np.isinf(recoded[name]),
            f"{{}} is not one of the classes ({', '.join(scale.names)}). Correct it, or declare them under `levels`.",
        )
    return replace(table.with_values(recoded), scales=table.scales | dict.fromkeys(names, scale))
