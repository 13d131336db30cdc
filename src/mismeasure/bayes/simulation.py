"""Draw parameters from their stated priors, and data from the model."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.keys import FitKeys
from mismeasure.bayes.maths.backend import NUMPY
from mismeasure.bayes.maths.families import Random
from mismeasure.bayes.maths.transform import Simplexes
from mismeasure.bayes.modelling.dataset import mentions, read_table
from mismeasure.bayes.modelling.evidence import check_inputs
from mismeasure.bayes.modelling.forward import simulated
from mismeasure.bayes.modelling.lines import Line, parse_model
from mismeasure.bayes.modelling.model import Model, built
from mismeasure.bayes.modelling.nodes import names_in
from mismeasure.bayes.modelling.parameters import REAL, Parameter
from mismeasure.data.columns import MAX_ROWS, Table
from mismeasure.errors import InputError, TooLarge, listing
from mismeasure.keys import as_list
from mismeasure.notation.scales import Scale

TRIES = 2_000


@dataclass(frozen=True, slots=True)
class Simulation:
    """`table` holds the covariates and every node, the latents too."""

    model: Model
    parameters: dict[str, float]
    table: Table


def simulation(data: Any, keys: FitKeys, rows: int | None, seed: int) -> Simulation:
    random = np.random.default_rng(seed)
    lines, links = parse_model(keys.model)
    table = _covariates(data, keys, lines, rows, random)
    made = [name for line in lines for name in line.names]
    latent = as_list(keys.latent)
    unmade = table.with_values({name: np.full(len(table), np.nan) for name in made if name not in latent})
    model = built(unmade, msgspec.structs.replace(keys, missing=None), lines, links)
    for line in model.lines:
        if (
            line.kind in ("ordinal", "categorical")
            and line.names[0] not in keys.levels
            and len(model.table.scales[line.names[0]]) == 2
        ):
            raise line.node.error(f"to simulate {line.names[0]!r}, list its classes under `levels`.")
    if unstated := list(dict.fromkeys(p.stem for p in model.parameters if p.source == "default")):
        raise InputError(
            f"priors: to simulate, every parameter needs a prior or a value. Give one for {listing(unstated)}."
        )
    blank = model.table.with_values({name: np.full(len(table), np.nan) for name in model.nodes})
    for node in model.nodes.values():
        if (
            not names_in({key: pieces for key, pieces in node.arguments.items() if key in ("sd", "trials")})
            & model.nodes.keys()
        ):
            check_inputs(node, model.nodes, blank, np.ones(len(table), bool))
    values = _drawn(model, random)
    drawn = {name: found[0] for name, found in simulated(model, model.table, values[None], random).items()}
    if wild := [name for name, found in drawn.items() if not np.isfinite(found).all()]:
        raise InputError(
            f"model: the values drawn for {wild[0]!r} are not all finite. Check its transforms, or narrow its priors."
        )
    return Simulation(model, {p.name: float(values[p.slot]) for p in model.parameters}, model.table.with_values(drawn))


def _covariates(data: Any, keys: FitKeys, lines: list[Line], rows: int | None, random: Random) -> Table:
    made = {name for line in lines for name in line.names}
    needed = [name for name in mentions(lines, keys) if name not in (*made, *as_list(keys.latent), *keys.groups)]
    if rows is not None and not 1 <= rows <= MAX_ROWS:
        raise TooLarge(f"--rows takes a number from 1 to {MAX_ROWS:,}.")
    if data is None:
        if needed:
            raise InputError(
                f"{needed[0]!r} has no line, so it must come from data. Pass a data file, give it a line, or "
                "list it under `groups`."
            )
        if rows is None:
            raise InputError("Say how many rows to simulate with --rows, or pass a data file.")
        table = Table("the simulated data", {}, {}, np.arange(1, rows + 1), np.ones(rows))
    else:
        table = read_table(data, keys, lines, made={*made, *keys.groups})
        if table.weights.sum() > MAX_ROWS and rows is None:
            raise TooLarge(f"count: the rows stand for more than {MAX_ROWS:,} units. Ask for fewer with --rows.")
        whole = rows is None or rows == table.weights.sum()
        chosen = (
            np.repeat(np.arange(len(table)), table.weights.astype(int))
            if whole
            else random.choice(len(table), rows, p=table.weights / table.weights.sum())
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
    scales = {name: Scale(tuple(np.unique(values).tolist())) for name, values in dealt.items()}
    for name, scale in keys.scales().items():
        if name in dealt:
            if len(scale) != keys.groups[name]:
                raise InputError(
                    f"groups: {name!r} has {len(scale)} levels, not {keys.groups[name]}. Make the two agree."
                )
            dealt[name], scales[name] = np.array(scale.values)[dealt[name].astype(int) - 1], scale
    return replace(table.with_values(dealt), scales=table.scales | scales)


def _drawn(model: Model, random: Random) -> Floats:
    """Every slot's value under one draw from the priors, within the limits that a fit would keep."""
    transform = model.transform
    for _ in range(TRIES):
        free = np.append(np.zeros(transform.shared), random.standard_normal(transform.local))
        numbers = {
            p.name: _number(p, random) for p in model.parameters if not p.is_fixed and p.prior.law != "dirichlet"
        }
        for stem in {
            p.stem
            for p in model.parameters
            if p.stem.endswith(".cut") or (p.stem.endswith(".easiness") and ", " in p.name)
        }:
            runs: dict[str, list[str]] = {}
            for name in (name for name in numbers if name.startswith(f"{stem}[")):
                runs.setdefault("" if stem.endswith(".cut") else name.rpartition(", ")[0], []).append(name)
            for names in runs.values():
                numbers |= zip(
                    names,
                    sorted((numbers[name] for name in names), reverse=not stem.endswith(".cut")),
                    strict=True,
                )
        try:
            pinned = built(
                model.table,
                msgspec.structs.replace(model.keys, priors=model.keys.priors | numbers),
                model.lines,
                model.links,
            )
        except InputError:
            continue
        logits = [
            (np.log(random.gamma(block.concentration)) - 1.5 * np.log(block.concentration)) @ block.basis.T
            for block in pinned.transform.blocks
            if isinstance(block, Simplexes)
        ]
        free = np.concatenate([*(part.ravel() for part in logits), free[transform.shared :]])
        with np.errstate(all="ignore"):
            values, _, other = pinned.transform._replace(walls=()).computed(NUMPY, free)
        if np.isfinite(other) and all(((values[w.slots] * w.weights).sum(axis=-1) >= 0).all() for w in transform.walls):
            return np.asarray(values)
    raise InputError(
        "priors: they almost never give values that the model allows, such as a test better than chance. Change them."
    )


def _number(parameter: Parameter, random: Random) -> float:
    low, high = REAL if parameter.stem.endswith((".cut", ".easiness")) else parameter.limits
    draws = parameter.prior.draws(random, TRIES)
    if not len(draws := draws[(draws > low) & (draws < high)]):
        raise InputError(
            f"priors: {parameter.prior} almost never gives a value that {parameter.name!r} can take. Change it."
        )
    return float(draws[0])
