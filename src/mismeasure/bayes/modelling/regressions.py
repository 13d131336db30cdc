"""Lines that regress a node on a formula. A new family is a class in `families` and an entry here."""

import math
from collections.abc import Callable

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.maths import families
from mismeasure.bayes.maths.families import LINKS, Family, logit
from mismeasure.bayes.maths.priors import Prior
from mismeasure.bayes.modelling.lines import Line
from mismeasure.bayes.modelling.nodes import Piece, Sum, known, single
from mismeasure.bayes.modelling.parameters import POSITIVE
from mismeasure.bayes.modelling.predictors import Context, Response
from mismeasure.notation.formulas import Formula
from mismeasure.notation.terms import Constant, reads

Built = tuple[Family, dict[str, Sum]]
Builder = Callable[[Line, Context], Built]
SHAPES = {"df": (Prior("gamma", (2.0, 0.1)), 10.0), "shape": (Prior("lognormal", (1.0, 2.0)), 2.0)}
INTERCEPT_ONLY = Formula(((),), (), ())


def outcome(line: Line, context: Context) -> Floats:
    """The rough values of all the line's columns, one row of the array for each."""
    return np.array([context.rough.values[name] for name in line.names])


def given(line: Line, context: Context, key: str) -> Sum:
    """An argument that the line states as a number or a column."""
    term = context.term(line.args[key])
    for read in reads(term):
        if read.name not in context.table.values:
            raise line.args[key].error(f"{key} must be a number or a column, and {read.name!r} is latent.")
    if isinstance(term, Constant) and key in ("sd", "df", "shape", "trials"):
        exact = key == "sd" and line.kind == "noisy"
        if term.value < 0 or (term.value == 0 and not exact) or (key == "trials" and term.value % 1):
            raise line.args[key].error(
                f"{key} cannot be {term.value:g}. It must be {'whole and ' * (key == 'trials')}above zero."
            )
    return known(term)


def sd(line: Line, context: Context, scale: float) -> Sum:
    return given(line, context, "sd") if "sd" in line.args else single(context.spread(f"{line.names[0]}.sd", scale))


def shape(line: Line, context: Context, key: str) -> Sum:
    if key in line.args:
        return given(line, context, key)
    prior, start = SHAPES[key]
    return single(context.declared.scalar(f"{line.names[0]}.{key}", None, prior, POSITIVE, start=start))


def log_odds(share: float) -> Response:
    return Response(float(logit(np.clip(share, 0.01, 0.99))))


def _eta(line: Line, context: Context, response: Response) -> Sum:
    return context.predictor(line.names[0], line.formulas()["formula"], response).pieces


def _located(line: Line, context: Context) -> Built:
    """Normal, Student and lognormal."""
    with np.errstate(all="ignore"):
        values = np.log(outcome(line, context)) if line.kind == "lognormal" else outcome(line, context)
    centre, scale = context.moments(values)
    # Readings that happen to agree say nothing against a spread as large as their known error.
    errors = [
        other.args["sd"]
        for other in context.lines
        if "sd" in other.args and (other is line or (other.truth in line.names and line.kind != "lognormal"))
    ]
    stated = [context.moments(context.values(context.term(error)))[0] for error in errors]
    response = Response(centre, max([scale, *stated]), odds=False)
    # The residual's sd comes first, so that a prior for `y.sd` is not also taken for the groups' `y.sd[g]`.
    formula, spread = line.formulas()["formula"], None
    if formula.groups:
        spread = sd(line, context, response.scale)
    arguments = {"eta": _eta(line, context, response), "sd": spread or sd(line, context, response.scale)}
    if line.kind == "student":
        return families.Student(), arguments | {"df": shape(line, context, "df")}
    return families.LogNormal() if line.kind == "lognormal" else families.Normal(), arguments


def _log_linked(line: Line, context: Context) -> Built:
    """Poisson, negative binomial and gamma."""
    values = outcome(line, context)
    mean = context.moments(np.where(values > 0, values, np.nan) if line.hurdle or line.kind == "gamma" else values)[0]
    arguments = {
        "eta": _eta(
            line,
            context,
            Response(math.log(mean if mean > 0 else 1 / context.table.weights.sum()), odds=False),
        )
    }
    if line.kind == "poisson":
        return families.Poisson(), arguments
    return families.Gamma() if line.kind == "gamma" else families.NegativeBinomial(), arguments | {
        "shape": shape(line, context, "shape")
    }


def _bernoulli(line: Line, context: Context) -> Built:
    share = shares(line, context)[1]
    return families.Bernoulli(line.option("link", LINKS, "logit")), {"eta": _eta(line, context, log_odds(share))}


def _binomial(line: Line, context: Context) -> Built:
    trials = given(line, context, "trials")
    share = context.moments(outcome(line, context))[0] / (context.moments(context.values(trials[0].factors[0]))[0] or 1)
    return families.Binomial(line.option("link", LINKS, "logit")), {
        "eta": _eta(line, context, log_odds(share)),
        "trials": trials,
    }


def shares(line: Line, context: Context) -> Floats:
    """Each class's rough share, kept off zero."""
    values, scale = outcome(line, context), context.table.scales[line.names[0]]
    counts = np.array([((values == value) * context.table.weights).sum() + 0.5 for value in scale.values])
    return np.asarray(counts / counts.sum())


def _ordinal(line: Line, context: Context) -> Built:
    name, names = line.names[0], context.table.scales[line.names[0]].names
    predictor = context.predictor(name, line.formulas()["formula"], Response(), intercept=False)
    cuts = [
        context.declared.scalar(f"{name}.cut[{low}|{high}]", "intercepts", Response().intercept(), start=float(start))
        for low, high, start in zip(names, names[1:], logit(np.cumsum(shares(line, context))[:-1]), strict=False)
    ]
    context.declared.ordered(cuts, {slot: -mean for slot, mean in predictor.means.items()}, 1.0)
    family = families.Ordinal(len(names), line.option("link", LINKS, "logit"))
    return family, {"eta": predictor.pieces} | {f"cut {k}": single(cut) for k, cut in enumerate(cuts)}


def _categorical(line: Line, context: Context) -> Built:
    names, found, formula = (
        context.table.scales[line.names[0]].names,
        shares(line, context),
        line.formulas()["formula"],
    )
    arguments: dict[str, Sum] = {"eta 0": ()}
    for k, level in enumerate(names[1:], 1):
        arguments[f"eta {k}"] = context.predictor(
            line.names[0], formula, Response(math.log(found[k] / found[0])), suffix=level
        ).pieces
    return families.Categorical(len(names)), arguments


def hurdled(line: Line, context: Context, built: Built) -> Built:
    if "crossing" in line.args and "crossing" not in line.formulas():
        raise line.args["crossing"].error("the crossing is a formula inside logistic(), as in logistic(a + b).")
    values = outcome(line, context)
    share = context.moments(np.where(np.isnan(values), np.nan, values > 0))[0]
    crossing: tuple[Piece, ...] = context.predictor(
        f"{line.names[0]}.crossing", line.formulas().get("crossing", INTERCEPT_ONLY), log_odds(share)
    ).pieces
    return families.Hurdle(built[0]), built[1] | {"crossing": crossing}


REGRESSIONS: dict[str, Builder] = {
    "normal": _located,
    "student": _located,
    "lognormal": _located,
    "poisson": _log_linked,
    "negative_binomial": _log_linked,
    "gamma": _log_linked,
    "bernoulli": _bernoulli,
    "binomial": _binomial,
    "ordinal": _ordinal,
    "categorical": _categorical,
}
