"""Lines that measure a truth. Each is an ordinary family whose predictor is built from the truth."""

from dataclasses import replace

import numpy as np

from mismeasure.arrays import Ints
from mismeasure.bayes.maths import families
from mismeasure.bayes.maths.backend import IMPOSSIBLE
from mismeasure.bayes.maths.priors import Prior
from mismeasure.bayes.maths.transform import Wall
from mismeasure.bayes.modelling.lines import Line
from mismeasure.bayes.modelling.nodes import ITEM, Piece, Sum, known
from mismeasure.bayes.modelling.parameters import RATE
from mismeasure.bayes.modelling.predictors import WIDTH, Context, Response
from mismeasure.bayes.modelling.regressions import Builder, Built, given, log_odds, outcome, sd, shares
from mismeasure.notation.terms import Constant, Term

UNIFORM = Prior("uniform", (0.0, 1.0))
START = 0.85


def _truth(line: Line, context: Context) -> Term:
    return context.term(line.args["truth"])


def _noisy(line: Line, context: Context) -> Built:
    return families.Normal(), {
        "eta": known(_truth(line, context)),
        "sd": sd(line, context, context.moments(outcome(line, context))[1]),
    }


def _censored(line: Line, context: Context) -> Built:
    limits: dict[str, Sum] = {key: given(line, context, key) for key in ("below", "above") if key in line.args}
    if not limits:
        raise line.node.args[1].error("censored needs a limit, as in censored(x, below=0.5).")
    return families.Censored(), {"eta": known(_truth(line, context)), **limits}


def _split(line: Line, context: Context, key: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The column that gives rows parameters of their own, if any, and its levels."""
    if key not in line.args:
        return (), ("",)
    if (name := line.args[key].as_name()) not in context.table.values:
        raise line.args[key].error(f"{key} must be a column, and {name!r} is latent.")
    return (name,), context.table.scales[name].names


def _misclassified(line: Line, context: Context) -> Built:
    truth = line.args["truth"].word
    if "confusion" in line.args or len(context.table.scales[truth]) > 2:
        return _confused(line, context)
    keys, levels = _split(line, context, "by")
    rates = {
        key: _rate(line, context, key, levels) for key in ("sensitivity", "specificity") if key not in line.formulas()
    }
    logits = {key: context.declared.logits(slots) for key, slots in rates.items()}
    pieces: list[Piece] = []
    margin: list[dict[int, float]] = [{} for _ in levels]
    for key, position, sign in (("sensitivity", 1, ()), ("specificity", 0, (Constant(-1.0),))):
        if key in rates:
            own: Sum = (Piece(logits[key].reshape([len(levels)] * len(keys)), keys),)
            centres = [{int(slot): 1.0} for slot in logits[key]]
        else:
            found = context.predictor(
                f"{line.names[0]}.{key}", line.formulas()[key], log_odds(0.6 if position else 0.9)
            )
            own, centres = (
                found.pieces,
                [found.means | ({} if found.intercept is None else {found.intercept: 1.0})] * len(levels),
            )
        pieces += [
            replace(piece, factors=(*piece.factors, *sign, context.scope.is_level(truth, position))) for piece in own
        ]
        margin = [before | centre for before, centre in zip(margin, centres, strict=True)]
    if len(rates) == 2:
        for pair in zip(rates["sensitivity"].tolist(), rates["specificity"].tolist(), strict=True):
            _keep_above_chance(line, context, *pair)
    elif not any(not context.declared.is_free(slots[0]) for slots in rates.values()):
        context.declared.walls.append(
            Wall(np.array([list(m) for m in margin]), np.array([list(m.values()) for m in margin]))
        )
    if "trials" in line.args:
        return families.Binomial(), {"eta": tuple(pieces), "trials": given(line, context, "trials")}
    return families.Bernoulli(), {"eta": tuple(pieces)}


def _rate(line: Line, context: Context, key: str, levels: tuple[str, ...]) -> Ints:
    if key not in line.args:
        names = [f"{line.names[0]}.{key}" + (f"[{level}]" if level else "") for level in levels]
        return np.array([context.declared.scalar(name, None, UNIFORM, RATE, start=START) for name in names])
    if not 0 <= (value := context.scope.number(line.args[key])) <= 1:
        raise line.args[key].error(f"a {key} lies between 0 and 1, not at {value:g}. Write 90% as 0.9.")
    return np.full(len(levels), context.declared.constant(value))


def _value(context: Context, slot: int) -> float:
    return context.declared.scalars[slot].parameter.prior.arguments[0]


def _keep_above_chance(line: Line, context: Context, sensitivity: int, specificity: int) -> None:
    declared = context.declared
    highest = {
        s: declared.scalars[s].parameter.limits[1] if declared.is_free(s) else _value(context, s)
        for s in (sensitivity, specificity)
    }
    if sum(highest.values()) <= 1:
        raise line.node.args[1].error(
            "the sensitivity and the specificity sum to 1 or less, so the test is no better than chance. "
            "Check both, and which class means positive."
        )
    for slot, other in ((sensitivity, specificity), (specificity, sensitivity)):
        if declared.is_free(slot):
            declared.limit(slot, 1 - highest[other])
    if declared.is_free(sensitivity) and declared.is_free(specificity):
        declared.change(sensitivity, partner=specificity)


def _confused(line: Line, context: Context) -> Built:
    truth, declared = line.args["truth"].word, context.declared
    classes, (keys, levels) = context.table.scales[truth].names, _split(line, context, "by")
    if others := [key for key in ("sensitivity", "specificity", "trials") if key in line.args]:
        raise line.args[others[0]].error(f"a confusion matrix leaves no room for {others[0]}. Remove one of the two.")
    if "confusion" in line.args:
        node = line.args["confusion"]
        rows = [[context.scope.number(cell) for cell in row.args] for row in node.args]
        square = [len(row) for row in rows] == [len(classes)] * len(classes)
        if not square or np.min(rows) < 0 or np.abs(np.sum(rows, axis=1) - 1).max() > 0.011:
            raise node.error(
                f"the matrix needs a row for each true class ({', '.join(classes)}), of probabilities that sum to 1."
            )
        logs, keys = (
            np.array([[declared.constant(float(np.log(p)) if p else IMPOSSIBLE) for p in row] for row in rows]),
            (),
        )
    else:
        names = [
            [f"{line.names[0]}.confusion[{', '.join(filter(None, (level, a, b)))}]" for b in classes]
            for level in levels
            for a in classes
        ]
        entries, logs = declared.simplexes(names, Prior("dirichlet", (float(len(classes)), 1.0)))
        context.confusions.setdefault(truth, []).append(entries.reshape(len(levels), len(classes), -1))
        logs = logs.reshape(*[len(levels)] * len(keys), len(classes), -1)
    return families.Categorical(len(classes)), {
        f"eta {k}": (Piece(logs[..., k], (*keys, truth)),) for k in range(len(classes))
    }


def keep_class_labels(context: Context) -> None:
    """No swap of two true classes may raise the sum of the estimated diagonals, unless the data name the classes."""
    for truth, matrices in context.confusions.items():
        if truth not in context.table.values:
            slots = np.concatenate(matrices)
            i, j = np.triu_indices(slots.shape[1], 1)
            cells = np.concatenate([slots[:, i, i], slots[:, j, j], slots[:, i, j], slots[:, j, i]]).T
            context.declared.walls.append(Wall(cells, np.repeat([1.0, -1.0], 2 * len(slots))))


def _item_response(line: Line, context: Context) -> Built:
    if "item" in line.args and len(line.names) > 1:
        raise line.args["item"].error("stacked columns are the items already. Remove item=.")
    keys, items = _split(line, context, "item") if "item" in line.args else ((ITEM,), line.names)
    name, declared, trait = line.names[0], context.declared, _truth(line, context)
    scored = (
        name not in context.table.scales
        or line.option("family", ("normal", "bernoulli", "ordinal"), "ordinal") == "normal"
    )
    response = Response(*context.moments(outcome(line, context)), odds=False) if scored else Response()
    step = response.scale / context.moments(context.values(trait))[1]

    def each(stem: str, kind: str | None, prior: Prior, start: float, step: float) -> Ints:
        return np.array(
            [declared.scalar(f"{name}.{stem}[{item}]", kind, prior, start=start, step=step) for item in items]
        )

    slope = Piece(
        each("discrimination", "slopes", Prior("normal", (0.0, WIDTH * step)), 0.7 * step, step),
        keys,
        (trait,),
    )
    if scored or len(context.table.scales[name]) == 2:
        start = response.location if scored else log_odds(shares(line, context)[1]).location
        eta = (
            Piece(each("easiness", "intercepts", response.intercept(), start, response.scale), keys),
            slope,
        )
        if not scored:
            return families.Bernoulli(), {"eta": eta}
        spreads = np.array([context.spread(f"{name}.sd[{item}]", response.scale) for item in items])
        return families.Normal(), {"eta": eta, "sd": (Piece(spreads, keys),)}
    classes, starts = context.table.scales[name].names, -families.logit(np.cumsum(shares(line, context))[:-1])
    steps = np.array(
        [
            [
                declared.scalar(
                    f"{name}.easiness[{item}, {level}]",
                    "intercepts",
                    response.intercept(),
                    start=float(start),
                )
                for level, start in zip(classes[1:], starts, strict=True)
            ]
            for item in items
        ]
    )
    for slots in steps.tolist():
        declared.ordered(slots, {}, -1.0)
    cuts = {f"cut {k}": (Piece(steps[:, k], keys, (Constant(-1.0),)),) for k in range(len(classes) - 1)}
    return families.Ordinal(len(classes)), {"eta": (slope,), **cuts}


MEASUREMENTS: dict[str, Builder] = {
    "noisy": _noisy,
    "censored": _censored,
    "misclassified": _misclassified,
    "item_response": _item_response,
}
