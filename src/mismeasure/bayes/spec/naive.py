"""The model that ignores error: each latent is replaced by its measurement."""

from collections.abc import Collection
from dataclasses import replace

from mismeasure.bayes.spec.lines import Coarse, Derived, ItemResponse, Misclassified, Noisy
from mismeasure.bayes.spec.model import ModelSpec


def measured_nodes(spec: ModelSpec, incomplete: Collection[str]) -> dict[str, list[str]]:
    """Each node that a measurement could stand in for, and the nodes whose lines would then go.

    `incomplete` are those with no column, or with empty cells. An offset of any other is a predictor.
    """
    measured = {}
    for name, line in spec.nodes.items():
        readings = [each for each in (*spec.readings(name), *spec.calibrated(name)) if each.truth or name in incomplete]
        if isinstance(line.law, Noisy) and name in spec.latent:
            measured[name] = [name]
        elif readings:
            measured[name] = [column for reading in readings for column in reading.names]
            measured[name] += [name] * isinstance(line.law, Derived)
    return measured


def naive_spec(spec: ModelSpec, replaced: Collection[str], dropped: Collection[str]) -> ModelSpec:
    """The spec in which `replaced` have columns, and `dropped` no lines. Its queries are still to be chosen."""
    lines = tuple(line for line in spec.lines if line.name not in dropped)
    used = replace(spec, lines=lines).mentions()
    return replace(
        spec,
        lines=lines,
        links=tuple(link for link in spec.links if set(link.names).isdisjoint(dropped)),
        latent=tuple(name for name in spec.latent if name not in replaced and name in used),
        measurements=(),
    )


def stand_ins(spec: ModelSpec, replaced: Collection[str]) -> dict[str, str]:
    """In words, what took the place of each."""
    words = {}
    for name in replaced:
        line, readings = spec.nodes[name], spec.calibrated(name) or spec.readings(name)
        if isinstance(line.law, Noisy) and name in spec.latent and not readings:
            words[name] = line.law.truth
            continue
        columns, law = [column for each in readings for column in each.names], readings[0].law
        text = ", ".join(columns) + (f" in each {line.unit}" if line.unit and not readings[0].unit else "")
        if isinstance(law, ItemResponse):
            words[name] = f"the standardised mean of {text}"
        elif isinstance(law, Coarse):
            words[name] = f"{text}, with a limit or a bracket's midpoint taken as the value"
        elif text == columns[0]:
            words[name] = text
        elif isinstance(law, Misclassified):
            words[name] = f"the verdict of {text}: the commonest class, unless a rate of 1 makes one result decisive"
        else:
            kind = "largest" if readings[0].counted == name else "geometric mean" if law.logs_left else "mean"
            words[name] = f"the {kind} of {text}"
    return words
