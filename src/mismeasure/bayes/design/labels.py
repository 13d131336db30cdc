"""Which latent class is which.

Swapping two classes, and each reading's rates with them, leaves the likelihood as it was. So the readings that meet in
the same units are taken to be better than chance as a whole, and no single one is held to that. Known true values
overrule this convention.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mismeasure.arrays import Ints
from mismeasure.bayes.design.context import Context
from mismeasure.bayes.design.declarations import Declarations
from mismeasure.bayes.design.parameters import ONE
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.maths.transform import SignConstraint
from mismeasure.bayes.spec.lines import Line

ENOUGH_GOLD = 10
"""With fewer known true values than this, the convention stands unless most of their readings are wrong."""


@dataclass(frozen=True, slots=True)
class ErrorRates:
    """One line's slots, with an entry for each level of its `by`.

    `rates` holds the sensitivities and specificities that have no formula. `log_odds` weighs slots into the sum of the
    two rates' log odds, at the predictors' means. `matrices` are estimated confusion matrices.
    """

    line: Line
    rates: dict[str, Ints] = field(default_factory=dict)
    log_odds: list[dict[int, float]] = field(default_factory=list)
    matrices: Ints | None = None


Reader = tuple[ErrorRates, int]
"""A line at one level of its `by`: a test, or a rater."""


def keep_class_labels(context: Context, lines: Sequence[ErrorRates]) -> list[str]:
    """Add the constraints, and return the truths whose classes are named by the convention."""
    named = []
    for truth in dict.fromkeys(str(each.line.truth) for each in lines):
        own = [each for each in lines if each.line.truth == truth]
        readers = [
            (each, level) for each in own for level in range(len(context.levels_of(each.line, each.line.law.by)[1]))
        ]
        for panel, has_gold in _panels(context, truth, readers):
            for each, level in panel:
                _check_better_than_chance(context.declared, each, level, stated_only=has_gold)
            if not has_gold and _constrain(context.declared, panel):
                named.append(truth)
    return list(dict.fromkeys(named))


def _panels(context: Context, truth: str, readers: list[Reader]) -> list[tuple[list[Reader], bool]]:
    """The sets of readers that shared units connect, and whether known true values fix each set's labels."""
    table, line = context.table, context.spec.nodes.get(truth)
    first, owner = grouping(table, line.unit if line else None)
    known, parts = table.values.get(truth, np.full(len(table), np.nan)), []
    for start, (each, level) in enumerate(readers):
        for name in (name for name in each.line.names if name in table.values and level == 0):
            rows = np.flatnonzero(~np.isnan(table.values[name]))
            levels = table.codes(each.line.law.by)[rows] if each.line.law.by else 0 * rows
            wrong = (table.values[name][rows] != known[rows]) & ("trials" not in each.line.law.arguments)
            parts.append((start + levels, rows, wrong))
    reader, rows, wrong = map(np.concatenate, zip(*parts, strict=True)) if parts else np.zeros((3, 0), int)
    panel = np.arange(len(readers))
    while True:
        lowest = np.full(len(first), len(readers))
        np.minimum.at(lowest, owner[rows], panel[reader])
        before = panel.copy()
        np.minimum.at(panel, reader, lowest[owner[rows]])
        if (panel == before).all():
            break
    gold = ~np.isnan(known[first]) * (1.0 if line and line.unit else table.weights)
    units = np.bincount(lowest, gold, len(readers) + 1)
    balance = np.bincount(panel[reader], ~np.isnan(known[rows]) * table.weights[rows] * (1 - 2.0 * wrong), len(readers))
    return [
        (
            [readers[i] for i in np.flatnonzero(panel == number)],
            bool(units[number] >= ENOUGH_GOLD or balance[number] < 0),
        )
        for number in np.unique(panel)
    ]


def _pair(each: ErrorRates, level: int) -> list[int]:
    return [int(slots[level]) for slots in each.rates.values()]


def _check_better_than_chance(declared: Declarations, each: ErrorRates, level: int, *, stated_only: bool) -> None:
    parameters = [declared.parameter(slot) for slot in _pair(each, level)]
    if stated_only and not all(parameter.is_fixed for parameter in parameters):
        return
    if len(parameters) == 2 and sum(parameter.limits[1] for parameter in parameters) <= 1:
        raise each.line.error(
            "the sensitivity and the specificity sum to 1 or less, so the test is no better than chance. "
            "Check both, and which class means positive."
        )


def _constrain(declared: Declarations, panel: list[Reader]) -> bool:
    """Whether the convention was needed. A stated rate or matrix says by itself which class is which."""
    free: list[list[int]] = []
    matrices = [each.matrices[level] for each, level in panel if each.matrices is not None]
    for each, level in ((each, level) for each, level in panel if each.log_odds):
        pair = _pair(each, level)
        estimated = [slot for slot in pair if not declared.parameter(slot).is_fixed]
        if len(pair) == len(estimated) == 2:
            free.append(pair)
        elif len(pair) == 2:
            _limit_each(declared, pair)
        elif len(pair) == len(estimated):
            weights = each.log_odds[level]
            declared.constraints.append(SignConstraint(np.array([list(weights)]), np.array([list(weights.values())])))
    if len(free) + len(matrices) < len(panel):
        return False
    if matrices:
        # No swap of two true classes may raise the sum of the diagonals.
        slots, (i, j) = np.array(matrices), np.triu_indices(len(matrices[0]), 1)
        cells = np.concatenate([slots[:, i, i], slots[:, j, j], slots[:, i, j], slots[:, j, i]]).T
        declared.constraints.append(SignConstraint(cells, np.repeat([1.0, -1.0], 2 * len(slots))))
    elif len(free) == 1 and not any(declared.parameter(slot).held for slot in free[0]):
        _limit_each(declared, free[0])
        declared.change(free[0][0], partner=free[0][1])
    else:
        # The mean of sensitivity + specificity is above 1.
        signs = np.append(np.ones(2 * len(free)), -len(free))
        declared.constraints.append(SignConstraint(np.append(free, ONE)[None], signs))
    return True


def _limit_each(declared: Declarations, pair: list[int]) -> None:
    highest = [declared.parameter(slot).limits[1] for slot in pair]
    for slot, other in zip(pair, highest[::-1], strict=True):
        if not declared.parameter(slot).is_fixed:
            declared.raise_limit(slot, 1 - other)
