"""What a fitted model assumes, in words."""

from collections.abc import Iterator

import numpy as np

from mismeasure.bayes.design.design import Design
from mismeasure.bayes.design.nodes import Node
from mismeasure.bayes.families.base import Classes
from mismeasure.bayes.spec.lines import Censored, ItemResponse, Misclassified, Noisy, Regression
from mismeasure.data.columns import Table
from mismeasure.present.document import series

MOST_NAMED = 8


def assumed(design: Design, table: Table, dropped: int = 0) -> list[str]:
    """`dropped` rows were left out for an empty cell."""
    firsts = [design.nodes[line.name] for line in design.spec.lines]
    words = [_line_words(design, node) for node in firsts]
    words += [f"The residuals of {series(list(link.names))} may correlate." for link in design.spec.links]
    return [*words, *_study_words(design, table, dropped)]


def _line_words(design: Design, node: Node) -> str:
    law, names = node.line.law, _some(list(node.line.names))
    apart = _unrelated(design, node)
    others = (
        " and of ".join(filter(None, [_some(apart), "each other" * (len(node.line.names) > 1)])) or "everything else"
    )
    given = _some(sorted(node.predictors | set(filter(None, [law.by]))))
    match law:
        case Censored():
            return f"{names} is exact within its limits, and the limits say nothing about {law.truth}."
        case Noisy():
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
    how = f" given {given}, in the form that its {'implied ' * node.line.implied}line gives" if given else ""
    shape = "" if isinstance(node.family, Classes) and not given else f"{names} is {family}{how}."
    rest = f"{'Beyond that it' if shape else names} is independent of {_some(apart)}." if apart else ""
    return f"{shape} {rest}".strip() or f"{names} may have any distribution over its classes."


def _unrelated(design: Design, node: Node) -> list[str]:
    """The variables that are neither in its line, nor downstream of it, nor linked to it."""
    spec = design.spec
    linked = {name for link in spec.links if node.name in link.names for name in link.names}
    related = node.parents | linked | {each for name in node.line.names for each in spec.descendants(name)}
    ids = {name for line in spec.lines for name in line.ids()} | {mean.name for mean in spec.unit_means}
    variables = [*design.nodes, *sorted({name for other in design.nodes.values() for name in other.predictors})]
    return [name for name in dict.fromkeys(variables) if name not in related | ids]


def _study_words(design: Design, table: Table, dropped: int) -> Iterator[str]:
    unit = design.main_unit
    within = ", given the group effects, which are normal" if design.effects else ""
    yield f"{f'The units of {unit}' if unit else 'The rows'} are independent{within}."
    if gaps := [name for name, values in table.values.items() if np.isnan(values).any()]:
        yield f"Whether a cell of {_some(gaps)} is empty may depend on what was observed, but not on the unseen value."
    if dropped:
        yield "The rows that were left out for an empty cell are like the others."
    for name in design.labelled_by_readings:
        yield f"The readings of {name} are better than chance as a whole, which says which class is which."
    if held := [parameter.name for parameter in design.parameters if parameter.held]:
        yield f"The priors of {_some(held)} are kept, whatever the data say."


def _some(names: list[str]) -> str:
    return series(names if len(names) <= MOST_NAMED else [*names[: MOST_NAMED - 1], "the rest"]) if names else ""
