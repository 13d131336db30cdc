"""A linear model as a table of its kinds of unit: the cells that each shows, its part in each assumption, its value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bounding.compiling.compiler import compile_problem
from mismeasure.bounding.formulas.facets import too_large
from mismeasure.bounding.posing.assumptions import NAMED
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.programs.polynomial import Poly, degree, substituted
from mismeasure.bounding.programs.program import DATA, Program
from mismeasure.errors import InputError
from mismeasure.keys import as_list
from mismeasure.notation.expressions import parse
from mismeasure.notation.resolve import QUANTITIES, mentions_quantity
from mismeasure.notation.syntax import Node

MOST_CELLS, MOST_KINDS = 128, 20_000
MOST_DIGITS = 10**5
BASE, STEP = 0.3125, 0.0625


@dataclass(frozen=True, slots=True)
class System:
    """A formula is a vector: a coefficient for each cell given its arm, then for each of `constants`, then a number.

    `cells` are [kind, cell]. Each assumption's row says that its column of `uses` has a mean of at least its formula in
    `limits`. Each query is the mean of its column of `values`, plus its formula in `offsets`.
    """

    arm_names: tuple[str, ...]
    names: tuple[str, ...]
    arms: list[tuple[int, ...]]
    outcomes: list[tuple[int, ...]]
    constants: tuple[str, ...]
    cells: Floats
    uses: Floats
    limits: Floats
    values: Floats
    offsets: Floats

    @property
    def size(self) -> int:
        return len(self.arms) * len(self.outcomes)

    def point(self, problem: Problem) -> Floats:
        """What the coefficients of a formula multiply, in the problem's data. An empty arm has NaN."""
        order = [problem.sample.names.index(name) for name in (*self.arm_names, *self.names)]
        masses = problem.sample.masses[0].transpose(order).reshape(len(self.arms), -1)
        with np.errstate(invalid="ignore"):
            shares = masses / masses.sum(axis=1, keepdims=True)
        return np.array([*shares.ravel(), *(problem.keys.constants[name] for name in self.constants), 1.0])


def refusal(why: str) -> InputError:
    return InputError(f"symbolic: formulas need a linear model of discrete variables, and {why}.")


def as_fraction(value: float) -> Fraction:
    found = Fraction(value).limit_denominator(MOST_DIGITS)
    if abs(found - value) > 2e-12 * max(abs(value), 1.0):
        raise too_large(f"the number {value:.10g} has too many digits")
    return found


def linear_system(problem: Problem) -> System:
    _check_kind(problem)
    if problem.sample.masses.size > MOST_CELLS:
        raise too_large(f"the observed table has more than {MOST_CELLS} cells")
    if not _are_alike(*(_system_at(problem, {}, tilt=tilt) for tilt in (0.0, 1.0)), limits=True):
        raise refusal("this one depends on the sizes of the arms. State it in each arm, as with `under each`")
    names = [name for name in _outer_constants(problem) if problem.queries and _enters_linearly(problem, [name])]
    names = names if len(names) < 2 or _enters_linearly(problem, names) else []
    base = _system_at(problem, dict.fromkeys(names, BASE))
    limits, offsets = base.limits, base.offsets
    for name in names:
        moved = _system_at(problem, dict.fromkeys(names, BASE) | {name: BASE + STEP})
        limits, offsets = (
            np.column_stack([old[:, :-1], slope, old[:, -1] - BASE * slope])
            for old, slope in (
                (limits, (moved.limits - base.limits)[:, -1] / STEP),
                (offsets, (moved.offsets - base.offsets)[:, -1] / STEP),
            )
        )
    return replace(base, constants=tuple(names), limits=limits, offsets=offsets)


def _check_kind(problem: Problem) -> None:
    keys = problem.keys
    faults = {
        f"{next(iter(problem.ranges), '')!r} is continuous. Give it levels": problem.ranges,
        "a quantile is not linear. Ask for a probability": any(query.quantiles for query in problem.queries),
        "a log is not linear. Ask for a difference": any(query.quantity.logged for query in problem.queries),
        "a selected sample is not linear. Ask for numbers alone": keys.selected,
        "these would hold only within each stratum. Remove `adjust` and `covariates`": keys.adjust or keys.covariates,
        "some cells are empty. Set missing = 'drop', or give the empty cells a level": problem.sample.gaps,
    }
    if why := next((text for text, applies in faults.items() if applies), None):
        raise refusal(why)


def _outer_constants(problem: Problem) -> list[str]:
    """Those that are used, and never inside an event or a term, where a formula could jump with them."""

    def inside(node: Node, *, stated: bool) -> list[Node]:
        node = node.bare()
        if node.is_builtin(*NAMED):
            return []
        if node.is_builtin(*QUANTITIES) or (
            stated and node.kind not in ("and", "under", "overall") and not mentions_quantity(node)
        ):
            return list(node.walk())
        return [
            part
            for arg in node.args
            for part in inside(arg, stated=stated and node.kind in ("and", "under", "overall"))
        ]

    nodes = [
        (parse(text, key), key == "assume")
        for key in ("assume", "query")
        for text in as_list(getattr(problem.keys, key))
    ]
    used = {part.word for node, _ in nodes for part in node.walk() if part.kind == "name"}
    inner = {part.word for node, stated in nodes for part in inside(node, stated=stated) if part.kind == "name"}
    return [name for name in problem.keys.constants if name in used - inner]


def _enters_linearly(problem: Problem, names: Sequence[str]) -> bool:
    """Whether moving the constants together leaves the kinds of unit alone, and moves the limits in step."""
    try:
        a, b, c = (_system_at(problem, dict.fromkeys(names, BASE + i * STEP)) for i in range(3))
    except InputError:
        return False
    if not (_are_alike(a, b, limits=False) and _are_alike(a, c, limits=False)):
        return False
    moves = [np.vstack([each.limits, each.offsets]) for each in (a, b, c)]
    return np.allclose(moves[0][:, :-1], moves[1][:, :-1]) and np.allclose(
        moves[1] - moves[0], moves[2] - moves[1], atol=1e-12
    )


def _are_alike(a: System, b: System, *, limits: bool) -> bool:
    pairs = [(getattr(a, key), getattr(b, key)) for key in ("cells", "uses", "values", *("limits", "offsets") * limits)]
    return all(x.shape == y.shape and np.allclose(x, y, rtol=1e-10, atol=1e-12) for x, y in pairs)


def _system_at(problem: Problem, constants: dict[str, float], *, tilt: float = 0.0) -> System:
    """For a table with every cell filled. With a `tilt`, its arms differ in size."""
    masses = 1 + tilt * np.sqrt(np.arange(problem.sample.masses.size).reshape(problem.sample.masses.shape))
    problem = replace(problem, sample=replace(problem.sample, masses=masses / masses.sum(), units=None))
    problem = problem.with_constants(constants) if constants else problem
    built, sample = compile_problem(problem), problem.sample
    program, arm_names = built.program, tuple(n for n in sample.names if n in problem.structure.roots.values())
    names = tuple(name for name in sample.names if name not in arm_names)
    arms, outcomes = (list(product(*(range(len(problem.scales[n])) for n in group))) for group in (arm_names, names))
    order = [sample.names.index(name) for name in (*arm_names, *names)]
    places = np.argsort(np.arange(sample.masses.size).reshape(sample.masses.shape[1:]).transpose(order).ravel())
    if not problem.structure.exact or built.left_out or not program.folded().linear or len(program.networks) != 1:
        raise refusal(
            "here unknowns multiply, as when errors are non-differential. Add the common causes that make it linear"
        )

    arm_of, masses = places // len(outcomes), sample.masses.ravel()
    arm_sizes = np.bincount(arm_of, masses)[arm_of]
    sizes = {variable: share.of(masses) for variable, share in program.shares.items() if share.weighs}

    def split(poly: Poly, text: str) -> tuple[Floats, Floats]:
        """The coefficients of the unknowns, and the formula of the rest."""
        unknown, formula = np.zeros(len(program.lower)), np.zeros(len(places) + 1)
        for monomial, coefficient in substituted(poly, sizes).items():
            share = program.shares.get(monomial[0]) if monomial else None
            given = np.arange(len(places)) if share is None or share.given is None else share.given
            if len(monomial) > 1 or len(given) != len(outcomes) * len(np.unique(arm_of[given])):
                raise refusal(f"{text} multiplies probabilities. Ask for numbers alone")
            if share:
                formula[places[share.cells]] += coefficient * arm_sizes[share.cells] / masses[given].sum()
            elif monomial:
                unknown[monomial[0]] = coefficient
            else:
                formula[-1] = coefficient
        return unknown, formula

    cells, uses, limits = np.zeros((len(places), len(program.lower))), [], []
    produced = 0
    for row in program.rows:
        unknown, formula = split(
            row.poly, repr(problem.assumptions[row.source].text) if row.source >= 0 else "the graph"
        )
        if row.source == DATA and np.count_nonzero(formula) == 1 and np.isclose(formula[:-1].min(), -1):
            cells[formula.argmin()], produced = unknown, produced + 1
            continue
        for sign, side in ((1, row.lower), (-1, row.upper)):
            if np.isfinite(side):
                unit = sign / (np.abs(unknown).max() or np.abs(formula[:-1]).max() or 1.0)
                uses.append(unit * unknown)
                limits.append(unit * (np.append(np.zeros(len(places)), side) - formula))
    if names and produced < len(places):
        raise refusal("here the columns and the unknowns lie in separate parts of the graph. Add their common causes")
    values, offsets = [], []
    for query, objective in zip(problem.queries, program.objectives, strict=True):
        below = substituted(objective.denominator, sizes)
        if objective.rows or objective.guards or degree(below) or not below:
            raise refusal(f"{query.text!r} is a ratio or a product. Ask for a difference of means or of probabilities")
        unknown, formula = split(objective.numerator, repr(query.text))
        values.append(unknown / below[()])
        offsets.append(formula / below[()])
    kinds = _kinds(program, np.vstack([cells, *uses, *values]))
    shown, used, worth = np.split(kinds, [len(cells), len(cells) + len(uses)], axis=1)
    formulas = (np.reshape(each, (-1, len(places) + 1)) for each in (limits, offsets))
    shown = shown if names else np.ones(shown.shape)
    return System(arm_names, names, arms, outcomes, (), shown, used, next(formulas), worth, next(formulas))


def _kinds(program: Program, rows: Floats) -> Floats:
    """The distinct values that the paths of the diagram give to the rows, as [kind, row]."""
    paths = np.zeros((1, 1 + len(rows)))
    for layer in program.networks[0].layers:
        first, last = (np.searchsorted(layer.source, paths[:, 0], side) for side in ("left", "right"))
        if (last - first).sum() > 5 * MOST_KINDS or len(paths) > MOST_KINDS:
            raise too_large(f"it has more than {MOST_KINDS:,} kinds of unit")
        path = np.repeat(np.arange(len(paths)), last - first)
        arc = np.arange(len(path)) - (np.cumsum(last - first) - last)[path]
        sums = paths[path, 1:] + sum(rows.T[cells[arc]] for cells in layer.cells)
        paths = np.unique(np.column_stack([layer.target[arc], sums]).round(12) + 0.0, axis=0)
    return paths[:, 1:]
