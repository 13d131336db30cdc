"""What a fitted model assumes, in words."""

from collections.abc import Iterator

import numpy as np

from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.nodes import Node
from mismeasure.bayes.families.base import Classes
from mismeasure.bayes.families.cox import Cox
from mismeasure.bayes.spec.lines import (
    Censored,
    Component,
    Derived,
    FollowUp,
    Interval,
    ItemResponse,
    Misclassified,
    Noisy,
    Regression,
    Rounded,
)
from mismeasure.data.table import Table
from mismeasure.notation.terms import Constant
from mismeasure.operators import evaluate
from mismeasure.present.document import series

MOST_NAMED = 8


def assumed(design: Design, table: Table, dropped: int = 0) -> list[str]:
    """`dropped` rows were left out for an empty cell."""
    firsts = [design.nodes[line.name] for line in design.spec.lines if not isinstance(line.law, Component)]
    words = [_line_words(design, node) for node in firsts]
    words += [
        f"The residuals of {series(list(link.names))} "
        f"{f'have the correlation {link.known.text}' if link.known else 'may correlate'}."
        for link in design.spec.links
    ]
    return [*words, *_study_words(design, table, dropped)]


def _line_words(design: Design, node: Node) -> str:
    law, names = node.line.law, _some(list(node.line.names))
    apart = _unrelated(design, node)
    others = (
        " and of ".join(filter(None, [_some(apart), "each other" * (len(node.line.names) > 1)])) or "everything else"
    )
    given = _some(sorted((node.predictors | set(filter(None, [law.by]))) - _components(design)))
    match law:
        case Censored():
            return f"{names} is exact within its limits, and the limits say nothing about {law.truth}."
        case Interval() | Rounded():
            return f"{law.truth} lies within the limits that {names} gives, which say nothing more about it."
        case Derived():
            return f"{names} is exactly {law.text}."
        case Noisy():
            names = f"the log of {names}" if law.logged else names
            varies = sorted(node.arguments["sd"].names)
            rest = " and of ".join([law.truth] * (law.truth not in varies) + [others])
            if varies:
                return (
                    f"The error in {names} is normal, with the mean zero and an sd given by {_some(varies)}. Beyond "
                    f"that it is independent of {rest}."
                )
            return f"The error in {names} is normal, has the mean zero, and is independent of {rest}."
        case Misclassified():
            return (
                f"The error rates of {names} depend on {given} alone: given that, its errors are independent of "
                f"{others}."
            )
        case ItemResponse():
            return f"Given {given}, the answers in {names} are independent of {others}."
    assert isinstance(law, Regression)
    family = f"{law.family.name} with a hurdle" if law.crossing else law.family.name
    family = f"a mixture of {law.components.count} {family}s" if law.components else family
    how = f" given {given}, in the form that its {'implied ' * node.line.implied}line gives" if given else ""
    shape = "" if isinstance(node.family, Classes) and not given else f"{names} is {family}{how}."
    if law.follow_up:
        shape = _survival_words(law, law.follow_up, names, given, shape)
    rest = f"{'Beyond that it' if shape else names} is independent of {_some(apart)}." if apart else ""
    return f"{shape} {rest}".strip() or f"{names} may have any distribution over its classes."


def _survival_words(law: Regression, follow_up: FollowUp, name: str, given: str, shape: str) -> str:
    if isinstance(law.family, Cox):
        baseline = f"a baseline of any shape{f' for each level of {law.by}' * bool(law.by)}"
        shape = f"The hazards of {name} are proportional{f' given {given}' * bool(given)}, with {baseline}."
    if follow_up.event:
        shape += (
            " Given that, censoring says nothing of when the event would have come. Any other kind of event counts as "
            "censoring, so a risk is that where none competes."
        )
    late = " The other lines describe those who entered, and a Cox model's risk runs from the earliest entry."
    return shape + late * bool(follow_up.entry)


def _components(design: Design) -> set[str]:
    return {line.name for line in design.spec.lines if isinstance(line.law, Component)}


def _unrelated(design: Design, node: Node) -> list[str]:
    """The variables that are neither in its line, nor downstream of it, nor linked to it."""
    spec = design.spec
    linked = {name for link in spec.links if node.name in link.names for name in link.names}
    written = {name for argument in node.fitted.values() for name in argument.names}
    related = node.parents | written | linked | {each for name in node.line.names for each in spec.descendants(name)}
    ids = {name for line in spec.lines for name in line.ids()} | {mean.name for mean in spec.unit_means}
    variables = [*design.nodes, *sorted({name for other in design.nodes.values() for name in other.predictors})]
    return [
        name
        for name in dict.fromkeys(variables)
        if name not in related | ids | _components(design) | design.definitions.keys()
    ]


def _study_words(design: Design, table: Table, dropped: int) -> Iterator[str]:
    unit = design.main_unit
    within = ", given the group effects, which are normal" if design.effects else ""
    if survey := table.survey:
        yield (
            f"The weighted sample stands for its population. Its {'rows' if survey.clusters is None else 'clusters'} "
            f"were drawn independently within any strata, and are few beside the population's ({survey.df:,.0f} "
            "degrees of freedom)."
        )
    else:
        yield f"{f'The units of {unit}' if unit else 'The rows'} are independent{within}."
    if apart := sorted(design.spec.conditions(table.values)):
        yield f"No line has {_some(apart)}, so each node is taken to be independent of that, given its own line."
    for node in (node for node in design.nodes.values() if node.watch and not node.unit):
        if unit and _overlap(node, table, unit):
            yield (
                f"Some rows of one {unit} are at risk at the same time, or are counted, so they are taken as different "
                "people who share its latents. One person's start-stop rows need entry=, and no count."
            )
    if other := design.validation:
        shared = [name for name, line in other.spec.nodes.items() if other.spec.is_measurement(line)]
        yield f"The lines of {_some(shared)} hold alike in the validation study. Nothing else need be the same there."
    if gaps := [name for name, values in table.values.items() if np.isnan(values).any()]:
        yield f"Whether a cell of {_some(gaps)} is empty may depend on what was observed, but not on the unseen value."
    if dropped:
        yield "The rows that were left out for an empty cell are like the others."
    for name in design.labelled_by_readings:
        yield f"The readings of {name} are better than chance as a whole, which says which class is which."
    if held := [parameter.name for parameter in design.parameters if parameter.held]:
        yield f"The priors of {_some(held)} are kept, whatever the data say."


def _overlap(node: Node, table: Table, unit: str) -> bool:
    assert node.watch is not None
    times, units = table.values[node.name], table.values[unit]
    entries = evaluate(np, node.watch.entry or Constant(0.0), lambda read: table.values[read.name]) + 0 * times
    order = np.lexsort((times, units))
    return bool(
        ((entries[order][1:] < times[order][:-1]) & (np.diff(units[order]) == 0)).any() or table.weights.max() > 1
    )


def _some(names: list[str]) -> str:
    return series(names if len(names) <= MOST_NAMED else [*names[: MOST_NAMED - 1], "the rest"]) if names else ""
