"""A `bounds` model in plain words."""

from collections.abc import Iterator
from itertools import pairwise

from mismeasure.bounding.posing.graph import ancestors
from mismeasure.bounding.posing.problem import Problem
from mismeasure.keys import as_list
from mismeasure.notation.expressions import parse
from mismeasure.notation.resolve import mentions_quantity
from mismeasure.notation.scales import spelled
from mismeasure.notation.syntax import Node
from mismeasure.present.document import series

RELATIONS = {
    "=": "equals",
    "!=": "differs from",
    "<": "is below",
    "<=": "is at most",
    ">": "is above",
    ">=": "is at least",
}
OPERATIONS = {"+": "plus", "-": "minus", "*": "times", "/": "divided by"}


def graph_words(problem: Problem) -> Iterator[str]:
    graph, keys, latent = problem.graph, problem.keys, problem.keys.latent
    causes = [f"{node} depends on {series(parents)}" for node, parents in graph.parents.items() if parents]
    if causes:
        yield f"{'; '.join(causes)}. There are no other direct effects."
    for touched in graph.confounders:
        yield f"{series([node for node in graph.parents if node in touched])} may share unmeasured causes."
    free = [
        node
        for node, parents in graph.parents.items()
        if node in problem.sample.names and not (parents or graph.confounded(node))
    ]
    if free and len(graph.parents) > 1:
        yield f"{series(free)} {'is' if len(free) == 1 else 'are'} as good as randomised."
    if len(roots := list(dict.fromkeys([*free, *problem.structure.roots.values()]))) > 1:
        yield f"The joint distribution of {series(roots)} is taken from the data."
    if keys.selected:
        yield (
            f"The data hold only units with {keys.selected} = 1, whose share of everybody is positive. The "
            "assumptions and the queries are about everybody."
        )
    for name in (name for name in problem.sample.names if name in problem.ranges):
        yield f"{name} is {_levels(problem, name)}."
    for truth in latent:
        kind = "It is" if truth in problem.ranges else "Its levels are"
        yield f"{truth} is not observed. {kind} {_levels(problem, truth)}."
        for report in (node for node in problem.sample.names if truth in graph.parents[node]):
            others = [parent for parent in graph.parents[report] if parent != truth]
            if graph.confounded(report):
                yield f"Given {truth}, {report} may still be related to other things (any error may be differential)."
            else:
                effects = [n for n in graph.parents if n != report and report in ancestors(graph.parents, n)]
                but = f" but what it affects, {series(effects)}" if effects else ""
                yield (
                    f"Given {series([truth, *others])}, {report} is independent of everything else{but} (any error "
                    f"is {'otherwise ' * bool(others)}non-differential)."
                )
    rest = ", but for what is said of everybody taken together" * any(each.overall for each in problem.assumptions)
    if covariates := as_list(keys.covariates):
        yield f"All of this holds among units with the same {series([*as_list(keys.adjust), *covariates])}{rest}."
    elif adjust := as_list(keys.adjust):
        yield f"All of this holds within each of the {len(problem.sample.masses):,} strata of {series(adjust)}{rest}."
    if keys.propensity:
        yield f"Each row's chance of the arm that it got is known, and is {keys.propensity}."


def assumption_words(text: str, constants: dict[str, float]) -> str:
    node, scope = parse(text, "assume"), ""
    if overall := node.kind == "overall":
        node = node.args[0]
    if node.kind == "under":
        node, scope = node.args[0], f", whatever {series([cause.word for cause in node.args[1:]])} is set to"
    scope += ", among everybody taken together" * overall
    values = [
        f"{name} = {constants[name]:g}"
        for name in dict.fromkeys(n.word for n in node.walk() if n.kind == "name")
        if name in constants
    ]
    words = _statement(node.bare()) + scope + (f" ({', '.join(values)})" if values else "")
    return f"{words[0].upper()}{words[1:]}."


def data_words(problem: Problem) -> Iterator[str]:
    keys, sample = problem.keys, problem.sample
    if sample.units is None:
        yield "The data are taken as exact population probabilities."
    else:
        weighted = f", weighted by {keys.weight}" if keys.weight else ""
        clusters = sample.design.clusters if sample.design else None
        clustered = "" if clusters is None else f", in {clusters.max() + 1:,} clusters"
        survey = sample.design.stratified if sample.design else None
        stratified = f", from {len(survey.sizes):,} strata of {keys.strata}" if survey else ""
        yield f"{sample.units:,.0f} units were used{weighted}{clustered}{stratified}."
    amount = "{:.3g} of the probability" if sample.units is None else "{:,.0f} units"
    if sample.dropped:
        yield f"Rows with an empty cell were left out: {amount.format(sample.dropped)}."
    if sample.incomplete:
        how = "taken to be empty by chance alone" if keys.missing == "random" else "allowed to hold anything"
        yield f"Empty cells, in {amount.format(sample.incomplete)}, are {how}."
    yield "Levels: " + "; ".join(f"{name}: {_levels(problem, name)}" for name in sample.names) + "."


def _levels(problem: Problem, name: str) -> str:
    if name in problem.ranges:
        return "continuous, from {} to {}".format(*map(spelled, problem.ranges[name]))
    names = problem.scales[name].names
    return ", ".join(names) if len(names) <= 8 else f"{names[0]}, {names[1]}, ..., {names[-1]} ({len(names)} in all)"


def _rising_means(node: Node) -> str:
    instrument = node.word == "monotone_instrument"
    args = node.arguments(["instrument"] * instrument + ["cause", "effect"], ["direction"])
    cause, effect = args["cause"].written, args["effect"].written
    side = "higher" if "direction" in args and args["direction"].word == "down" else "lower"
    who = f"a higher {args['instrument'].written}" if instrument else f"a higher {cause} of their own"
    kind = "monotone instrument" if instrument else "monotone selection"
    return f"whatever {cause} is set to, units with {who} would have no {side} a mean of {effect} ({kind})"


def _statement(node: Node) -> str:
    if node.is_builtin("monotone_selection", "monotone_instrument"):
        return _rising_means(node)
    if node.is_builtin("symmetric", "decaying", "monotone"):
        args = node.arguments(
            [],
            ["cause", "effect", "slack", "direction"] if node.word == "monotone" else ["truth", "report", "slack"],
        )
        first, second = (
            args[name].written for name in (["cause", "effect"] if node.word == "monotone" else ["truth", "report"])
        )
        slack = args["slack"].written if "slack" in args else ""
        if node.word == "symmetric":
            return f"errors of {second} are as likely above {first} as below it" + (
                f", to within {slack}" if slack else ""
            )
        if node.word == "decaying":
            return f"small errors of {second} about {first} are at least as likely as large ones"
        verb = "raises" if "direction" in args and args["direction"].word == "down" else "lowers"
        return f"raising {first} never {verb} {second}" + (f", except in a share of at most {slack}" if slack else "")
    if node.kind == "and":
        return "; and ".join(_statement(arg.bare()) for arg in node.args)
    if not mentions_quantity(node):
        return f"for every unit, {_event(node)}"
    signs, sides = node.word.split(), node.args
    if len(sides) == 3 and set(signs) <= {"<", "<="}:
        return f"{_quantity(sides[1])} lies between {_quantity(sides[0])} and {_quantity(sides[2])}"
    return ", and ".join(
        f"{_quantity(a)} {RELATIONS[sign]} {_quantity(b)}" for sign, (a, b) in zip(signs, pairwise(sides), strict=True)
    )


def _quantity(node: Node) -> str:
    if node.is_builtin("P", "E", "odds"):
        inner, given = node.args[0], ""
        if inner.kind == "|":
            inner, given = inner.args[0], f", among those where {_event(inner.args[1])},"
        if node.word == "E":
            return f"the mean of {inner.written}{given}"
        return f"the {'share of units where' if node.word == 'P' else 'odds that'} {_event(inner)}{given}"
    if node.kind in OPERATIONS and mentions_quantity(node):
        return f"{_quantity(node.args[0])} {OPERATIONS[node.kind]} {_quantity(node.args[1])}"
    return node.written


def _event(node: Node) -> str:
    if node.kind == "compare" and len(node.args) == 2:
        return f"{node.args[0].written} {RELATIONS[node.word]} {node.args[1].written}"
    if node.kind in ("and", "or"):
        return f"{_event(node.args[0])} {node.kind} {_event(node.args[1])}"
    return node.written
