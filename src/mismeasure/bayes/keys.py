"""The keys of a `fit` or `simulate` model."""

from typing import Annotated, Any, Literal

import msgspec

from mismeasure.keys import CONFIDENCE, Confidence, Doc, ModelKeys


class FitKeys(ModelKeys, frozen=True, kw_only=True):
    model: Annotated[str, Doc("One line for each node, such as y ~ x and w ~ noisy(x, sd=0.5).")]
    latent: Annotated[str | list[str], Doc("The variables that have no column.")] = []
    priors: Annotated[
        dict[str, float | str], Doc("A prior or a fixed value, by a parameter's name or for intercepts, slopes or sds.")
    ] = {}
    bias: Annotated[str | list[str], Doc("The parameters that keep their priors, whatever the data say.")] = []
    validation: Annotated[
        Any, Doc("The data of a separate study, which shares only the measurement lines.", typed_as=str | None)
    ] = None
    measurements: Annotated[
        str | list[str], Doc("The nodes whose ordinary lines, such as ffq ~ x, are measurement lines too.")
    ] = []
    groups: Annotated[
        dict[str, Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]],
        Doc("To simulate, the number of groups in each column of groups."),
    ] = {}
    sampler: Annotated[
        Literal["auto", "nuts", "plain"],
        Doc("The fastest estimator that applies; NUTS; or NUTS with every continuous latent sampled."),
    ] = "auto"
    confidence: Annotated[Confidence, Doc(CONFIDENCE, typed_as=float | None)] = 0.95
    ess: Annotated[int, msgspec.Meta(ge=100, le=20_000), Doc("The effective sample size to reach.")] = 1_000
