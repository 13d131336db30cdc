"""The keys of a `fit` or `simulate` model."""

from typing import Annotated, Literal

import msgspec

from mismeasure.keys import ModelKeys


class FitKeys(ModelKeys, frozen=True, kw_only=True):
    model: str
    latent: str | list[str] = []
    priors: dict[str, float | str] = {}
    groups: dict[str, Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]] = {}
    sampler: Literal["auto", "nuts", "plain"] = "auto"
    ess: Annotated[int, msgspec.Meta(ge=100, le=20_000)] = 1_000
