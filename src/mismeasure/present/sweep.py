"""The result of `sweep`, for either engine."""

from dataclasses import dataclass
from typing import Any

from mismeasure.arrays import Interval
from mismeasure.present.document import Block, Grid, Section, number, series, span
from mismeasure.present.parts import Pictures, Provenance
from mismeasure.present.result import Result
from mismeasure.present.swept import Swept


@dataclass(frozen=True, repr=False)
class SweepResult(Swept, Result):
    """`context` describes the model as written."""

    context: list[Section]
    assumed: list[str]
    provenance: Provenance
    fingerprint: str
    methods: list[str]
    worth: dict[str, Interval] | None = None

    @property
    def breakdown(self) -> float | None:
        """The value at which the range comes to the threshold or leaves it, when one constant is varied.

        It is None if the range does neither, or if that is undetermined; `answered` is then false.
        """
        return self.breakdowns[0].range if len(self.names) == 1 else None

    @property
    def answered(self) -> bool:
        return any(point.range for point in self.points) and all(b.undetermined_at is None for b in self.breakdowns)

    def sections(self) -> list[Section]:
        sampled = any(point.interval for point in self.points)
        return [Section("Breakdown", self._breakdown_blocks(sampled)), Section("Sweep", [self._table()]), *self.context]

    def _table(self) -> Grid:
        sampled, fitted = (
            any(getattr(point, key) is not None for point in self.points) for key in ("interval", "estimate")
        )
        rows = [
            [
                *map(number, point.constants.values()),
                point.content["status"],
                *[number(point.estimate)] * fitted,
                *(span(*found) if found else "-" for found in [point.range, point.interval][: 1 + sampled]),
            ]
            for point in self.points
        ]
        header = [*self.names, "status", *["median"] * fitted, self.kind, *["confidence interval"][:sampled]]
        return Grid(header, rows, self.query, labels=len(self.names) + 1)

    def _fingerprint(self) -> str:
        return self.fingerprint

    def _methods(self) -> list[str]:
        return [*self.methods, f"We repeated this at {len(self.points):,} values of {series(self.names)}."]

    def _breakdown_blocks(self, sampled: bool) -> list[Block]:
        name, threshold = self.names[0], number(self.threshold)
        if len(self.names) > 1:
            rows = [
                [
                    *map(number, found.others.values()),
                    number(found.range) if found.undetermined_at is None else "undetermined",
                    *[number(found.interval)][:sampled],
                ]
                for found in self.breakdowns
            ]
            caption = f"The value of {name} at which {self.query} meets {threshold}, for each {series(self.names[1:])}:"
            return [Grid([*self.names[1:], self.kind, *["confidence interval"][:sampled]], rows, caption)]
        found = self.breakdowns[0]
        if found.undetermined_at is not None:
            return [
                f"The breakdown is undetermined: the fit at {name} = {number(found.undetermined_at)} is unreliable, "
                f"and the conclusion has not changed before it. Run `fit` with that value to see why."
            ]
        if not self.answered:
            return [f"{self.query} has no {self.kind} at any point of this sweep, so there is no breakdown."]
        first = self.points[0]
        kinds = [(self.kind, found.range, first.range), ("confidence interval", found.interval, first.interval)]
        return [
            f"By its {kind}, {self.query} {self._change(value, start)}." for kind, value, start in kinds[: 1 + sampled]
        ]

    def _change(self, value: float | None, start: Interval | None) -> str:
        """What happens at `value`, for a sweep whose first range is `start`."""
        threshold, at = number(self.threshold), f"{self.names[0]} = {number(value)}"
        if start and start[0] - 1e-9 <= self.threshold <= start[1] + 1e-9:
            return f"may be {threshold} " + ("throughout this sweep" if value is None else f"until {at}")
        return f"never reaches {threshold} in this sweep" if value is None else f"first reaches {threshold} at {at}"

    def _content(self) -> dict[str, Any]:
        single = len(self.names) == 1
        curve = [
            {"value": point.constants[self.names[0]] if single else point.constants, **point.content}
            for point in self.points
        ]
        content = {
            "vary": self.names,
            "threshold": self.threshold,
            "curve": curve,
            "breakdown": self.breakdown,
            "breakdown_confidence": self.breakdowns[0].interval if single else None,
            "undetermined_at": self.breakdowns[0].undetermined_at if single else None,
            "without": self.worth,
            "assumed": self.assumed,
        }
        frontier = [
            {
                "at": b.others,
                "breakdown": b.range,
                "breakdown_confidence": b.interval,
                "undetermined_at": b.undetermined_at,
            }
            for b in self.breakdowns
        ]
        return content if single else content | {"frontier": frontier}

    def _records(self) -> list[dict[str, Any]]:
        return [
            {
                **point.constants,
                "status": point.content["status"],
                **({} if point.estimate is None else {"median": point.estimate}),
                **dict(zip(("lower", "upper"), point.range or (), strict=False)),
                **dict(zip(("confidence_lower", "confidence_upper"), point.interval or (), strict=False)),
            }
            for point in self.points
        ]

    def _pictures(self) -> Pictures:
        from mismeasure.present.plots.sweep import sweep_picture

        return {"sweep": lambda: sweep_picture(self)}

    def _provenance(self) -> Provenance:
        return self.provenance
