"""The keys of a `bounds` model."""

from typing import Annotated, Literal

import msgspec

from mismeasure.keys import ModelKeys


class BoundsKeys(ModelKeys, frozen=True, kw_only=True):
    graph: str
    latent: dict[str, list[float | str]] = {}
    confounders: str | list[str] = []
    assume: str | list[str] = []
    probability: str | None = None
    weight: str | None = None
    cluster: str | None = None
    adjust: str | list[str] = []
    confidence: Annotated[float, msgspec.Meta(ge=0.5, le=0.999999)] | bool = 0.95
    interval: Literal["auto", "finite"] = "auto"
    method: Literal["sharp", "relaxed"] = "sharp"
    time_limit: Annotated[float, msgspec.Meta(gt=0, le=1e9)] = 60.0

    @property
    def level(self) -> float | None:
        """The confidence level, or None where no interval is wanted or there is no sampling error."""
        if self.confidence is False or self.probability is not None:
            return None
        return 0.95 if self.confidence is True else self.confidence
