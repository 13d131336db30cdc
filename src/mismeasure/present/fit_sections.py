"""What a fit's result says of its model and its data."""

from typing import TYPE_CHECKING

import numpy as np

from mismeasure.bayes.design.design import Design
from mismeasure.bayes.fitting import Fit
from mismeasure.bayes.tuning import scaled_truths
from mismeasure.present.document import Block, Code, Grid, Section
from mismeasure.present.posterior_tables import capped

if TYPE_CHECKING:
    pass


def stand_in_words(naive: Fit) -> list[str]:
    taken = "; ".join(f"{name} is {words}" for name, words in naive.model.stand_ins.items())
    return [f"In the naive fit, {taken}."]


def model_sections(design: Design) -> list[Section]:
    lines = [line.text + ("   # implied" if line.implied else "") for line in design.spec.lines]
    signs = [
        f"The sign of {name} is set by keeping {coefficient} positive." for name, coefficient in design.anchors.items()
    ]
    signs += [
        f"{each.label} takes the true values' mean and sd, estimated as {design.spec.tuned[each.label][0]:.4g} and "
        f"{design.spec.tuned[each.label][1]:.4g}."
        for each in scaled_truths(design)
        if each.label in design.spec.tuned
    ]
    signs += [
        f"The smoothness of {stem} was estimated. Its shape is in the plot `curve`, and in queries."
        for stem in design.smooths
    ]
    priors: dict[tuple[str, str, str], list[str]] = {}
    for parameter in (parameter for parameter in design.parameters if parameter.is_reported):
        source = (
            ("default, at the predictors' means" if parameter.centred else "default")
            if parameter.source == "default"
            else "stated, and kept"
            if parameter.held
            else "stated"
        )
        priors.setdefault((parameter.key.stem, str(parameter.prior), source), []).append(parameter.name)
    rows = [
        [names[0] if len(names) == 1 else f"{stem}[...]", prior, source]
        for (stem, prior, source), names in priors.items()
    ]
    return [
        Section("Model", [Code("\n".join([*lines, *(link.text for link in design.spec.links)])), *signs]),
        Section("Priors", capped(Grid(["parameter", "prior", ""], rows, labels=3))),
    ]


def data_words(fit: Fit) -> list[Block]:
    table, dropped = fit.model.table, fit.model.dropped
    counted = f", standing for {table.weights.sum():,.0f} units" if (table.weights != 1).any() else ""
    words: list[Block] = [
        f"{len(table):,} rows were used{counted}."
        + (f" {dropped:,} with an empty cell were left out." if dropped else "")
    ]
    for node in (node for node in fit.model.design.nodes.values() if node.watch):
        assert node.watch is not None
        words.append(
            f"{table.values[node.watch.event] @ table.weights:,.0f} of the times in {node.name} end in the event."
        )
    if table.survey and table.survey.clusters is not None:
        strata = f", from {len(table.survey.sizes):,} strata" * (len(table.survey.sizes) > 1)
        words.append(f"The rows lie in {len(np.unique(table.survey.clusters)):,} clusters{strata}.")
    if other := fit.model.validation_table:
        words.append(f"The validation study has {other.weights.sum():,.0f} more, from {other.origin}.")
    if gaps := [
        f"{name} ({count:,.0f})" for name, values in table.values.items() if (count := np.isnan(values) @ table.weights)
    ]:
        words.append(f"Empty cells are taken as missing at random, and integrated out: {', '.join(gaps)}.")
    return words
