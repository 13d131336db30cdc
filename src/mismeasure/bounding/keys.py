"""The keys of a `bounds` model."""

from typing import Annotated, Literal

import msgspec

from mismeasure.keys import Doc, ModelKeys


class BoundsKeys(ModelKeys, frozen=True, kw_only=True):
    graph: Annotated[str, Doc("The causal graph, such as Z -> X; X -> Y; X <-> Y.")]
    latent: Annotated[dict[str, list[float | str]], Doc("Each variable that has no column, with its levels.")] = {}
    confounders: Annotated[str | list[str], Doc("The nodes of the graph that are unmeasured common causes.")] = []
    assume: Annotated[str | list[str], Doc("The assumptions, such as P(Y != X) <= 0.1.")] = []
    probability: Annotated[str | None, Doc("A column of exact probabilities, which have no sampling error.")] = None
    adjust: Annotated[str | list[str], Doc("Covariates within whose strata the model holds.")] = []
    confidence: Annotated[
        Annotated[float, msgspec.Meta(ge=0.5, le=0.999999)] | bool,
        Doc("The level of the confidence interval, or False for none."),
    ] = 0.95
    interval: Annotated[Literal["auto", "finite"], Doc("With finite, the interval holds at any sample size.")] = "auto"
    method: Annotated[Literal["sharp", "relaxed"], Doc("With relaxed, a non-linear model gets quick outer bounds.")] = (
        "sharp"
    )
    time_limit: Annotated[float, msgspec.Meta(gt=0, le=1e9), Doc("The seconds that the search may take.")] = 60.0

    @property
    def level(self) -> float | None:
        """The confidence level, or None where no interval is wanted or there is no sampling error."""
        if self.confidence is False or self.probability is not None:
            return None
        return 0.95 if self.confidence is True else self.confidence
