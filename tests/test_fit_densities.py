"""Every example and benchmark model keeps the log likelihood that version 0.2.0 gave at a fixed point."""

import json
from pathlib import Path

import numpy as np
import pytest
from recorded_models import NAMES, data_and_keys
from stages import likelihood_of, model_of

from mismeasure.bayes.maths.backend import NUMPY

RECORDED = json.loads(Path(__file__).with_name("log_likelihoods.json").read_text("utf-8"))


@pytest.mark.parametrize("name", NAMES)
def test_the_log_likelihood_is_as_recorded(name):
    data, keys = data_and_keys(name)
    likelihood, recorded = likelihood_of(model_of(data, **keys)), RECORDED[name]
    design = likelihood.design
    values = design.transform.forward(NUMPY, np.zeros(likelihood.density.size))[0].copy()
    assert {parameter.name for parameter in design.parameters} == recorded["parameters"].keys()
    for parameter in design.parameters:
        values[parameter.slot] = recorded["parameters"][parameter.name]
    values = design.transform.complete(values)
    effects = list(design.effects.values())
    # The recorded effects are as reported, which is linear in those that the density takes.
    reporting = design.reported(
        np.where(np.isin(np.arange(len(values)), effects), np.eye(len(values))[effects], values)
    )
    values[effects] = np.linalg.solve(reporting[:, effects].T, recorded["effects"]) if effects else []
    total = likelihood.pointwise(values[None])[0] @ likelihood.unit_weights
    assert total == pytest.approx(recorded["log_likelihood"], abs=3e-5)
