"""The model that ignores error: each latent is replaced by its measurement."""

import msgspec
import numpy as np

from mismeasure.bayes.modelling.evidence import evidence
from mismeasure.bayes.modelling.implied import measurements
from mismeasure.bayes.modelling.model import Model, built
from mismeasure.bayes.modelling.pilots import measured_value
from mismeasure.errors import InputError
from mismeasure.keys import as_list
from mismeasure.notation.expressions import parse
from mismeasure.notation.terms import reads


def naive_model(model: Model) -> Model:
    table, lines, dropped = model.table, model.lines, list[str]()
    replaced = {}
    for line in lines:
        for name in line.names:
            readings = measurements(name, lines)
            # An offset of a fully observed node is a predictor, not a measurement.
            readings = [
                r for r in readings if r.truth or name not in table.values or np.isnan(table.values[name]).any()
            ]
            berkson = line.kind == "noisy" and name not in table.values
            if (berkson or readings) and (values := measured_value(line, lines, table, name)) is not None:
                replaced[name] = values
                dropped += [name] if berkson else [column for reading in readings for column in reading.names]
    if not replaced:
        raise InputError(
            "--naive: no latent has a measurement to stand in for it, so there is no naive fit. Leave the option out."
        )
    kept = [line for line in lines if line.names[0] not in dropped]
    used = {part.word for line in kept for part in line.node.walk()}
    present = used | (table.values.keys() - set(dropped)) | model.keys.constants.keys()
    queries = [
        text
        for text in as_list(model.keys.query)
        if all(read.name in present for read in reads(model.scope.query(parse(text, "query"))))
    ]
    keys = msgspec.structs.replace(
        model.keys,
        query=queries,
        latent=[name for name in as_list(model.keys.latent) if name not in replaced and name in used],
        levels={name: list(scale.levels) for name, scale in table.scales.items() if name in used and scale.ordered},
    )
    links = [link for link in model.links if not {side.word for side in link.args} & set(dropped)]
    naive = built(table.with_values(replaced), keys, kept, links, strict=False)
    evidence(naive.nodes, naive.table)
    return naive
