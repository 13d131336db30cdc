"""Draw parameters from their stated priors, and data from the model."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mismeasure.arrays import Bools, Floats
from mismeasure.bayes.design.dataset import prepare, read_table
from mismeasure.bayes.design.design import Design, learn
from mismeasure.bayes.design.parameters import REAL, Parameter, Role
from mismeasure.bayes.design.units import grouping
from mismeasure.bayes.families.base import Predictors
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.likelihood.evidence import check_inputs
from mismeasure.bayes.maths.backend import NUMPY, Random
from mismeasure.bayes.maths.transform import Simplexes
from mismeasure.bayes.post.predict import predict
from mismeasure.bayes.post.replicates import brackets
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.lines import Censored, Interval, Regression
from mismeasure.bayes.spec.model import ModelSpec
from mismeasure.data.columns import MAX_ROWS
from mismeasure.data.table import Table, scale_of
from mismeasure.errors import InputError, TooLarge, listing, option
from mismeasure.notation.terms import Apply, Constant, Read, Term
from mismeasure.operators import evaluate

TRIES = 2_000


@dataclass(frozen=True, slots=True)
class Simulation:
    """`table` holds the covariates and every node, the `latent` ones too. `theta` has every slot's value."""

    design: Design
    parameters: dict[str, float]
    table: Table
    theta: Floats
    latent: tuple[str, ...]


def simulate_model(spec: ModelSpec, data: Any, keys: FitKeys, rows: int | None, random: Random) -> Simulation:
    table = _covariates(data, keys, spec, rows, random)
    made = [
        *(name for name in spec.nodes if name not in spec.latent),
        *(name for line in spec.lines for name in line.law.companions()),
    ]
    spec, table = prepare(spec, table.with_values(dict.fromkeys(made, np.full(len(table), np.nan))))
    curved = {name for line in spec.lines for each in line.law.expressions() if each.curve for name in each.variables}
    guesses = dict.fromkeys(curved & spec.nodes.keys(), np.linspace(1, 2, len(table)))
    # A curve is learnt from the values of its variable, so those are drawn first, by the same random numbers.
    for _ in guesses:
        drawn = _simulate(spec, table, guesses, deepcopy(random)).table.values
        guesses = {name: drawn[name] for name in guesses}
    simulation = _simulate(spec, table, guesses, random)
    return replace(simulation, table=_recorded(simulation.design, simulation.table))


def with_validated(simulation: Simulation, count: int, random: Random) -> Simulation:
    """With each variable that is measured known for so many rows, or units, drawn at random, and empty in the rest."""
    design, table = simulation.design, simulation.table
    if not (truths := [name for name in design.nodes if design.spec.readings(name)]):
        raise InputError(f"{option('validated')}: no line of the model measures a variable. Add one, such as noisy().")
    first, owner = grouping(table, design.nodes[truths[0]].unit)
    if not 0 <= count <= len(first):
        raise InputError(f"{option('validated')} takes a number from 0 to the {len(first):,} that are simulated.")
    if not count:
        return replace(simulation, latent=tuple(dict.fromkeys([*simulation.latent, *truths])))
    known = (random.permutation(len(first)) < count)[owner]
    table = table.with_values({name: np.where(known, table.values[name], np.nan) for name in truths})
    return replace(simulation, table=table, latent=tuple(name for name in simulation.latent if name not in truths))


def _simulate(spec: ModelSpec, table: Table, guesses: Mapping[str, Floats], random: Random) -> Simulation:
    design, empty = learn(spec, table, guesses=guesses), np.full(len(table), np.nan)
    for line in spec.lines:
        several = isinstance(line.law, Regression) and line.law.family.predictors is not Predictors.SINGLE
        if several and line.name not in spec.levels and len(table.scales[line.name]) == 2:
            raise line.error(f"to simulate {line.name!r}, list its classes under `levels`.")
    if unstated := list(dict.fromkeys(p.key.stem for p in design.parameters if p.source == "default")):
        raise InputError(
            f"priors: to simulate, every parameter needs a prior or a value. Give one for {listing(unstated)}."
        )
    blank = table.with_values(dict.fromkeys(design.nodes, empty))
    for node in design.nodes.values():
        if (node.parents - node.predictors).isdisjoint(design.nodes):
            check_inputs(node, design.nodes, blank, np.ones(len(table), bool))
    theta = _draw_parameters(design, random)
    drawn = {name: values[0] for name, values in predict(design, theta[None], table, random).items()}
    if wild := [name for name, values in drawn.items() if not np.isfinite(values).all()]:
        raise InputError(
            f"model: the values drawn for {wild[0]!r} are not all finite. Check its transforms, or narrow its priors."
        )
    parameters = {p.name: float(theta[p.slot]) for p in design.parameters}
    return Simulation(design, parameters, table.with_values(drawn), theta, spec.latent)


def _recorded(design: Design, table: Table) -> Table:
    """With survival times censored and intervals bracketed, in the columns that their lines name."""
    values, constants = dict(table.values), design.spec.constants
    for name, node in design.nodes.items():
        law = node.line.law
        if isinstance(law, Censored) and not law.arguments:
            raise node.line.error("to simulate it, give its limit, as in censored(x, below=0.5).")
        if isinstance(law, Interval):
            if not law.breaks:
                raise node.line.error("to simulate it, give the ends of its brackets, as in breaks=[20, 35, 60].")
            ends = brackets(values[name], np.unique([each.value(constants) for each in law.breaks]))
            values[name], values[law.upper] = (np.where(np.isfinite(end), end, np.nan) for end in ends)
        if node.watch and node.line.follow_up:
            del values[node.watch.event]
            until = evaluate(np, node.watch.until or Constant(np.inf), lambda read: table.values[read.name])
            entry = evaluate(np, node.watch.entry or Constant(0.0), lambda read: table.values[read.name])
            if np.any(until <= entry) or (node.watch.until and not node.line.follow_up.event):
                raise node.line.error("until= must come after any entry, and needs event= to mark the censored rows.")
            if event := node.line.follow_up.event:
                values |= _event_codes(event, event.term(design.scope), values[name] <= until)
            values[name] = np.minimum(values[name], until)
    return replace(table, values=values)


def _event_codes(event: Expression, term: Term, happened: Bools) -> dict[str, Floats]:
    match term:
        case Read(name):
            return {name: happened.astype(float)}
        case Apply("=", (Read(name), Constant(code))):
            return {name: np.where(happened, code, float(code == 0))}
    raise event.error("to simulate it, name the event's column, as in event=died or event=(status == 2).")


def _covariates(data: Any, keys: FitKeys, spec: ModelSpec, rows: int | None, random: Random) -> Table:
    made = {*spec.nodes, *keys.groups, *(name for line in spec.lines for name in line.law.companions())}
    needed = [name for name in spec.mentions() if name not in (*made, *spec.latent)]
    if rows is not None and not 1 <= rows <= MAX_ROWS:
        raise TooLarge(f"{option('rows')} takes a number from 1 to {MAX_ROWS:,}.")
    if data is None:
        if needed:
            raise InputError(
                f"{needed[0]!r} has no line, so it must come from data. Pass a data file, give it a line, or "
                "list it under `groups`."
            )
        if rows is None:
            raise InputError(f"Say how many rows to simulate with {option('rows')}, or pass a data file.")
        table = Table("the simulated data", {}, {}, np.arange(1, rows + 1), np.ones(rows))
    else:
        table = read_table(data, spec, keys, keys.count, made=made)
        if table.weights.sum() > MAX_ROWS and rows is None:
            raise TooLarge(
                f"count: the rows stand for more than {MAX_ROWS:,} units. Ask for fewer with {option('rows')}."
            )
        whole = rows is None or rows == table.weights.sum()
        chosen = (
            np.repeat(np.arange(len(table)), table.weights.astype(int))
            if whole
            else np.asarray(random.choice(len(table), rows, p=table.weights / table.weights.sum()))
        )
        table = replace(table.take(chosen), weights=np.ones(len(chosen)))
        for name, values in table.values.items():
            table.require(
                name,
                ~np.isnan(values),
                "the cell is empty, and a simulation needs every covariate. Fill it in, or remove the row.",
            )
    dealt = {
        name: 1.0 + random.permutation(np.resize(random.permutation(size), len(table)))
        for name, size in keys.groups.items()
    }
    scales = {name: scale_of(values) for name, values in dealt.items()}
    for name, scale in spec.levels.items():
        if name in dealt:
            if len(scale) != keys.groups[name]:
                raise InputError(
                    f"groups: {name!r} has {len(scale)} levels, not {keys.groups[name]}. Make the two agree."
                )
            dealt[name], scales[name] = np.array(scale.values)[dealt[name].astype(int) - 1], scale
    return replace(table.with_values(dealt), scales=table.scales | scales)


def _draw_parameters(design: Design, random: Random) -> Floats:
    """Every slot's value under one draw from the priors, within the limits that a fit would keep."""
    transform, free = design.transform, [p for p in design.estimated if p.role is not Role.CONFUSION]
    with np.errstate(all="ignore"):
        theta = transform.forward(NUMPY, np.zeros(transform.shared + transform.local))[0].copy()
    entries = [parameter.slot for parameter in design.parameters if parameter.role is Role.CONFUSION]
    for _ in range(TRIES):
        scores = random.standard_normal(transform.local)
        theta[[parameter.slot for parameter in free]] = [_draw_one(parameter, random) for parameter in free]
        for run in design.thresholds:
            theta[list(run.slots)] = run.direction * np.sort(run.direction * theta[list(run.slots)])
        gammas = (random.gamma(block.concentration) for block in transform.blocks if isinstance(block, Simplexes))
        theta[entries] = [share for each in gammas for share in (each / each.sum(axis=1, keepdims=True)).flat]
        try:
            with np.errstate(all="ignore"):
                values = transform.complete(theta, scores)
        except np.linalg.LinAlgError:
            continue
        beats_chance = (values[design.rate_pairs].sum(axis=1) > 1).all()
        if beats_chance and all((constraint.margins(values) >= 0).all() for constraint in transform.constraints):
            return values
    raise InputError(
        "priors: they almost never give values that the model allows, such as a test better than chance. Change them."
    )


def _draw_one(parameter: Parameter, random: Random) -> float:
    low, high = REAL if parameter.role is Role.THRESHOLD else parameter.limits
    draws = parameter.prior.draws(random, TRIES)
    if not len(draws := draws[(draws > low) & (draws < high)]):
        raise InputError(
            f"priors: {parameter.prior} almost never gives a value that {parameter.name!r} can take. Change it."
        )
    return float(draws[0])
