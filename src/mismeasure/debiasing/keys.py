"""The keys of a `debias` model."""

from typing import Annotated

from mismeasure.keys import CONFIDENCE, Confidence, Doc, ModelKeys

SAMPLED_WITH = "The column with each row's known chance of being validated."


class DebiasKeys(ModelKeys, frozen=True, kw_only=True):
    model: Annotated[str, Doc("The regression that you would run if every row had the truth.")]
    proxies: Annotated[
        dict[str, str | list[str]], Doc("For each column with empty cells, full columns that stand in for it.")
    ]
    sampled_by: Annotated[str | list[str], Doc("The columns within whose levels rows were validated at random.")] = []
    sampled_with: Annotated[str | None, Doc(SAMPLED_WITH)] = None
    confidence: Annotated[Confidence, Doc(CONFIDENCE, typed_as=float | None)] = 0.95
