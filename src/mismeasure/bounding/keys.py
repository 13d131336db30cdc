"""The keys of a `bounds` model."""

import math
from typing import Annotated, Literal

import msgspec

from mismeasure.arrays import Interval
from mismeasure.keys import Doc, ModelKeys
from mismeasure.notation.scales import LARGEST, Scale


class Range(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The least and the greatest value of a continuous variable. Either may be infinite."""

    range: tuple[float, float]

    def __post_init__(self) -> None:
        if not self.range[0] < self.range[1]:
            raise ValueError(f"a range runs from a lower number to a higher one, unlike {list(self.range)}")
        if any(LARGEST < abs(end) < math.inf for end in self.range):
            raise ValueError(f"an end beyond {LARGEST:g} is too large to compute with. For no end, write inf")


Scales = dict[str, list[float | str] | Range]


class BoundsKeys(ModelKeys, frozen=True, kw_only=True):
    graph: Annotated[str, Doc("The causal graph, such as Z -> X; X -> Y; X <-> Y.")]
    latent: Annotated[Scales, Doc("Each variable that has no column, with its levels or its range.")] = {}
    levels: Annotated[Scales, Doc("A column's whole scale in order, or its range.")] = {}  # type: ignore[assignment]
    confounders: Annotated[str | list[str], Doc("The nodes of the graph that are unmeasured common causes.")] = []
    assume: Annotated[str | list[str], Doc("The assumptions, such as P(Y != X) <= 0.1.")] = []
    probability: Annotated[str | None, Doc("A column of exact probabilities, which have no sampling error.")] = None
    adjust: Annotated[str | list[str], Doc("Covariates within whose strata the model holds.")] = []
    covariates: Annotated[str | list[str], Doc("Like adjust, for columns that are too fine for strata.")] = []
    propensity: Annotated[str | None, Doc("With covariates, each row's known chance of the arm that it got.")] = None
    selected: Annotated[str | None, Doc("A binary node with no column. The data hold only units where it is 1.")] = None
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
    def ranges(self) -> dict[str, Interval]:
        """The continuous variables."""
        return {name: each.range for name, each in (self.latent | self.levels).items() if isinstance(each, Range)}

    def scales(self) -> dict[str, Scale]:
        return declared_scales(self.levels, "levels")

    @property
    def level(self) -> float | None:
        """The confidence level, or None where no interval is wanted or there is no sampling error."""
        if self.confidence is False or self.probability is not None:
            return None
        return 0.95 if self.confidence is True else self.confidence


def declared_scales(scales: Scales, key: str) -> dict[str, Scale]:
    """Those of the discrete variables."""
    return {name: Scale.declared(each, f"{key}.{name}") for name, each in scales.items() if isinstance(each, list)}
