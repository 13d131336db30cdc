"""Variables that share their classes, as a truth and its readings do, get one scale."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mismeasure.bayes.families.base import Classes
from mismeasure.bayes.families.bernoulli import Bernoulli
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.families.ordinal import Ordinal
from mismeasure.bayes.spec.lines import ItemResponse, Line, Misclassified, Regression
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.data.table import Table, recoded, scale_of
from mismeasure.errors import InputError, TooLarge, listing
from mismeasure.notation.scales import Scale, spelled

BINARY = Scale((0.0, 1.0))
MAX_CLASSES = 50


def with_shared_classes(spec: ModelSpec, table: Table) -> Table:
    groups: list[tuple[list[str], list[Line]]] = []
    for line in spec.lines:
        if names := list(_classed(line)):
            joined = [group for group in groups if set(group[0]) & set(names)]
            groups = [group for group in groups if group not in joined]
            members = dict.fromkeys([*(name for others, _ in joined for name in others), *names])
            groups.append((list(members), [*(other for _, lines in joined for other in lines), line]))
    for names, lines in groups:
        table = _on_one_scale(table, names, lines, spec)
    return table


def _classed(line: Line) -> Iterator[str]:
    match line.law:
        case Misclassified() as law:
            yield law.truth
            yield from () if "trials" in law.arguments else line.names
        case ItemResponse(family=family) if family != Normal():
            yield from line.names
        case Regression(family=Classes()):
            yield from line.names


def _is_binary(line: Line) -> bool:
    law = line.law
    return law.binary if isinstance(law, Misclassified) else isinstance(getattr(law, "family", None), Bernoulli)


def _is_ranked(line: Line, classes: int) -> bool:
    law = line.law
    if isinstance(law, Misclassified):
        return classes == 2 or law.confusion is not None
    return isinstance(law, ItemResponse) or isinstance(getattr(law, "family", None), Bernoulli | Ordinal)


def _on_one_scale(table: Table, names: list[str], lines: list[Line], spec: ModelSpec) -> Table:
    seen = {name: table.scales.get(name) or scale_of(values) for name, values in table.values.items() if name in names}
    scale = _declared(names, lines, spec) or _inferred(list(seen.values()), lines)
    if len(scale) > MAX_CLASSES:
        raise TooLarge(f"{listing(seen)}: more than {MAX_CLASSES} classes. Merge them, or use a continuous family.")
    for line in lines:
        if not scale.ordered and (_is_binary(line) or _is_ranked(line, len(scale))):
            raise line.error(
                f"{next(iter(seen))!r} holds labels ({listing(scale.names)}), which have no order. List them under "
                "`levels`, the lowest or negative one first."
            )
        if len(scale) < 2 or (_is_binary(line) and len(scale) != 2):
            raise line.error(
                f"this line cannot have {len(scale)} classes ({listing(scale.names)}). Check `levels`, or change "
                "its family."
            )
    values = {name: recoded(table.values[name], own, scale) for name, own in seen.items()}
    for name in seen:
        table.require(
            name,
            ~np.isinf(values[name]),
            f"{{}} is not one of the classes ({', '.join(scale.names)}). Correct it, or declare them under `levels`.",
        )
    return replace(table.with_values(values), scales=table.scales | dict.fromkeys(names, scale))


def _declared(names: list[str], lines: list[Line], spec: ModelSpec) -> Scale | None:
    """Items may each list some of the longest list's classes, in its order."""
    declared = [spec.levels[name] for name in names if name in spec.levels]
    longest = max(declared, key=len, default=None)
    items = all(isinstance(line.law, ItemResponse) for line in lines)
    for scale in declared if longest else ():
        assert longest is not None
        if scale != longest and not (items and scale.levels == tuple(x for x in longest.levels if x in scale.levels)):
            raise InputError(f"levels: {listing(names)} share their classes, so they need the same list. Give it once.")
    return longest


def _inferred(scales: list[Scale], lines: list[Line]) -> Scale:
    if any(scale.labelled for scale in scales):
        return Scale(tuple(sorted({spelled(level) for scale in scales for level in scale.levels})), ordered=False)
    levels = sorted({value for scale in scales for value in scale.values})
    matrices = [line.law.confusion for line in lines if isinstance(line.law, Misclassified) and line.law.confusion]
    if matrices and not levels:
        levels = list(map(float, range(len(matrices[0]))))
    return BINARY if set(levels) <= {0.0, 1.0} or any(map(_is_binary, lines)) else Scale(tuple(levels))
