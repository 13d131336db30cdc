"""The one place that calls SCIP."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyscipopt
from pyscipopt.scip import PY_SCIP_EVENTTYPE, PY_SCIP_STAGE

from mismeasure.arrays import Floats
from mismeasure.bounding.programs.polynomial import Poly
from mismeasure.bounding.solving.clock import Clock
from mismeasure.bounding.solving.lifting import Lifted

TOLERANCE = 1e-7
MEMORY_MB = 4_000
# SCIP's own handler for Ctrl-C writes to standard output, which may be carrying JSON.
SETTINGS = {
    "misc/catchctrlc": False,
    "limits/memory": MEMORY_MB,
    "numerics/feastol": TOLERANCE,
    "heuristics/multistart/freq": -1,
    "heuristics/mpec/freq": -1,
    "separating/rlt/freq": -1,
    "separating/aggregation/freq": -1,
    "misc/usesymmetry": 0,
    # Presolving the linear rows loses points that only just keep an assumption.
    "constraints/linear/maxprerounds": 0,
    # Below these, the linear solver inside SCIP complains on standard error.
    "propagating/obbt/dualfeastol": TOLERANCE,
    "constraints/nonlinear/tightenlpfeastol": False,
    # Otherwise rounding in bound propagation cuts off points that lie exactly on the edge of the model.
    "constraints/nonlinear/varboundrelax": "b",
    "constraints/nonlinear/varboundrelaxamount": TOLERANCE,
}
CUT_SHORT = ("timelimit", "userinterrupt", "memlimit")
STOPPED = ("optimal", "gaplimit", "primallimit", *CUT_SHORT)


@dataclass(frozen=True, slots=True)
class Outcome:
    """`bound` is infinite if the program is infeasible. `points` are the solutions found, best first."""

    bound: float
    points: list[Floats]
    cut_short: bool = False


@dataclass(frozen=True, slots=True)
class Goal:
    """Minimise sign * variable within `limits`; stop at a gap of `gap`, or on reaching `enough`.

    Near zero, the gap is taken of `grain`. A `cautious` search does without presolving, and stops at any solution.
    No value above `cutoff` is sought.
    """

    variable: int
    sign: float
    limits: tuple[float, float]
    seconds: float
    gap: float
    enough: float | None
    grain: float
    cautious: bool = False
    cutoff: float | None = None


def solve_with_scip(lifted: Lifted, sizes: Floats, goal: Goal, clock: Clock) -> Outcome:
    """SCIP sees each variable in units of its size, which for the goal's variable must be 1."""
    if goal.seconds <= 0:
        return Outcome(-math.inf, [], cut_short=True)
    try:
        model, variables = _model(lifted, sizes.tolist(), goal)
        _optimize(model, variables, goal, clock)
    except Exception:  # PySCIPOpt reports numerical trouble as a bare Exception. Nothing is proven then.
        return (
            Outcome(-math.inf, []) if (sizes == 1).all() else solve_with_scip(lifted, np.ones(len(sizes)), goal, clock)
        )
    if (status := model.getStatus()) == "infeasible":
        return Outcome(math.inf if goal.cutoff is None else goal.cutoff, [])
    bound = model.getDualbound() if status in STOPPED and model.getStage() >= PY_SCIP_STAGE.PRESOLVED else -math.inf
    bound = bound if goal.cutoff is None else min(bound, goal.cutoff)
    points = [sizes * np.array([found[variable] for variable in variables]) for found in model.getSols()[:5]]
    return Outcome(-math.inf if model.isInfinity(abs(bound)) else bound, points, status in CUT_SHORT)


def _optimize(model: Any, variables: list[Any], goal: Goal, clock: Clock) -> None:
    model.setObjective(goal.sign * variables[goal.variable])
    model.setParams(
        {**SETTINGS, "limits/time": goal.seconds, "limits/gap": goal.gap, "limits/absgap": goal.gap * goal.grain}
    )
    if goal.cautious:
        model.setParams({"presolving/maxrounds": 0, "limits/solutions": 1})
    if goal.cutoff is not None:
        model.setObjlimit(goal.cutoff)
    if goal.enough is not None:
        model.setParam("limits/primal", goal.enough)

    def watch(model: Any, event: Any) -> None:
        if clock.interrupted:
            model.interruptSolve()
        gap = model.getPrimalbound() - model.getDualbound()
        clock.progress(f"Searching: gap {gap:.2g}" if gap < 1e9 else "Searching", 1 - clock.left / clock.seconds)

    events = PY_SCIP_EVENTTYPE
    model.attachEventHandlerCallback(watch, [events.NODESOLVED, events.LPSOLVED, events.PRESOLVEROUND])
    with clock.listening():
        model.optimize()


def _model(lifted: Lifted, sizes: list[float], goal: Goal) -> tuple[Any, list[Any]]:
    program, model = lifted.program, pyscipopt.Model()
    model.hideOutput()
    lower, upper = program.lower.tolist(), program.upper.tolist()
    lower[goal.variable], upper[goal.variable] = goal.limits
    variables = [
        model.addVar(lb=_finite(low / size), ub=_finite(high / size))
        for low, high, size in zip(lower, upper, sizes, strict=True)
    ]

    def expression(poly: Poly) -> Any:
        return pyscipopt.quicksum(c * sizes[m[0]] * variables[m[0]] if m else c for m, c in poly.items())

    impossible: dict[frozenset[Any], Any] = {}
    for row in (row for row in program.rows if row.lower > -math.inf or row.upper < math.inf):
        scale = max((abs(c) * sizes[m[0]] for m, c in row.poly.items() if m), default=1.0) or 1.0
        total = expression({monomial: c / scale for monomial, c in row.poly.items()})
        if not row.guards:
            model.addCons(pyscipopt.ExprCons(total, _finite(row.lower / scale), _finite(row.upper / scale)))
            continue
        # A guarded row is let off by a switch that can be on only if its condition has probability zero.
        for guard in row.guards:
            if (key := frozenset(guard.items())) not in impossible:
                impossible[key] = model.addVar(vtype="B")
                model.addCons(expression(guard) <= _reach(guard, lower, upper) * (1 - impossible[key]))
        room = (_reach(row.poly, lower, upper) + 1) / scale
        off = room * pyscipopt.quicksum(impossible[frozenset(guard.items())] for guard in row.guards)
        if math.isfinite(row.lower):
            model.addCons(total + off >= row.lower / scale)
        if math.isfinite(row.upper):
            model.addCons(total - off <= row.upper / scale)
    for product, a, b in lifted.products:
        model.addCons(variables[product] == sizes[a] * sizes[b] / sizes[product] * variables[a] * variables[b])
    return model, variables


def _reach(poly: Poly, lower: list[float], upper: list[float]) -> float:
    return min(sum(abs(c) * (max(-lower[m[0]], upper[m[0]]) if m else 1.0) for m, c in poly.items() if c), 1e6)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
