"""The results of `plan`: from a pilot file, and from a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mismeasure.bayes.planning import Trial
from mismeasure.data.table import fingerprint
from mismeasure.debiasing.planning import Narrowing
from mismeasure.present.document import Bullets, Grid, Section, number, percent
from mismeasure.present.parts import Pictures, Provenance
from mismeasure.present.result import Result
from mismeasure.present.validated import Sampled

CURVE_POINTS, TABLE_POINTS = 60, 6
MEASURES = ("width", "bias", "power", "coverage")


@dataclass(frozen=True, repr=False)
class PilotPlan(Result):
    """`labels` are needed for the width, and `labels_alone` with no judge. Both include the pilot's own."""

    quantity: str
    labels: int | None
    labels_alone: int | None
    curves: tuple[Narrowing, Narrowing]
    drawn: list[str]
    sampled: Sampled
    options: dict[str, Any]

    def _widths(self, count: int) -> list[dict[str, Any]]:
        sizes = np.unique(np.geomspace(self.sampled.labels, self.sampled.rows, count).round()).tolist()
        return [
            {"labels": int(n), "width": self.curves[0].width(n), "width_alone": self.curves[1].width(n)} for n in sizes
        ]

    def sections(self) -> list[Section]:
        need = []
        if self.labels is not None:
            more = max(self.labels - self.sampled.labels, 0)
            need.append(
                f"For an interval of {self.quantity} that is {self.options['width']:g} wide, {self.labels:,} of the "
                f"{self.sampled.rows:,.0f} rows need a label, which is {f'{more:,.0f}' if more else 'no'} more than "
                f"now. With no judge it would be {self.labels_alone:,}."
            )
        rows = [
            [f"{n:,}", number(own, 3), number(alone, 3)]
            for n, own, alone in map(dict.values, self._widths(TABLE_POINTS))
        ]
        caption = f"The whole width of the {percent(self.options['confidence'])} interval of {self.quantity}:"
        return [
            Section("Plan", [*need, Grid(["labels", "width", "with no judge"], rows, caption, 0)]),
            Section("Next", self.drawn),
            Section("Assumed", [Bullets(self._assumed())]),
        ]

    def _assumed(self) -> list[str]:
        drawn = "whole clusters" if self.options.get("cluster") else "rows"
        return [
            *self.sampled.assumed,
            f"The widths are for {drawn} drawn at random from this file, and count the sampling error of all its rows.",
            f"They rest on the pilot's {self.sampled.labels:,.0f} labels, so plan again as more come in.",
        ]

    def _content(self) -> dict[str, Any]:
        return {
            "status": "ok",
            "quantity": self.quantity,
            "labels": self.labels,
            "labels_alone": self.labels_alone,
            "widths": self._widths(TABLE_POINTS),
            **self.sampled.content(),
            "notes": self.drawn,
            "assumed": self._assumed(),
        }

    def _records(self) -> list[dict[str, Any]]:
        return self._widths(CURVE_POINTS)

    def _fingerprint(self) -> str:
        return self.sampled.fingerprint

    def _pictures(self) -> Pictures:
        from mismeasure.present.plots.plans import curves_picture

        sizes, own, alone = zip(*map(dict.values, self._widths(CURVE_POINTS)), strict=True)
        panels = {"width": {"with the judge": (sizes, own), "labels alone": (sizes, alone)}}
        goals = {"width": self.options["width"]} if "width" in self.options else {}
        return {"width": lambda: curves_picture(f"The interval of {self.quantity}.", "labels", panels, goals)}

    def _provenance(self) -> Provenance:
        return Provenance("plan", self.sampled.origin, self.options, "")


@dataclass(frozen=True, repr=False)
class ModelPlan(Result):
    """For each of `settings`, its simulated studies. A text says why one gave no answer."""

    query: str
    settings: list[dict[str, float]]
    trials: list[list[Trial | str]]
    level: float
    provenance: Provenance

    @property
    def points(self) -> list[dict[str, Any]]:
        """Each setting's mean `width` and `bias`, its `power` and `coverage`, and how many studies `failed`."""
        points, threshold = [], self.provenance.options["threshold"]
        for setting, trials in zip(self.settings, self.trials, strict=True):
            answered = [each for each in trials if isinstance(each, Trial)]
            values = [(t.upper - t.lower, t.median - t.truth, t.lower <= t.truth <= t.upper) for t in answered]
            width, bias, coverage = np.mean(values, axis=0).tolist() if values else [np.nan] * 3
            power = sum(not t.lower <= threshold <= t.upper for t in answered) / len(trials)
            found = dict(zip(MEASURES, (width, bias, power, coverage), strict=True))
            points.append({"setting": setting, **found, "failed": len(trials) - len(answered)})
        return points

    def sections(self) -> list[Section]:
        rows = [
            [*map(number, each["setting"].values()), *(number(each[key], 3) for key in MEASURES), str(each["failed"])]
            for each in self.points
        ]
        grid = Grid([*self.settings[0], *MEASURES, "failed"], rows, f"For {self.query}:", 0)
        return [Section("Plan", [grid, *self._notes()]), Section("Assumed", [Bullets(self._assumed())])]

    def _notes(self) -> list[str]:
        reasons = (each for trials in self.trials for each in trials if isinstance(each, str))
        return [f"A study that failed counts against the power. The first did so thus: {each}" for each in reasons][:1]

    def _assumed(self) -> list[str]:
        count = len(self.trials[0])
        return [
            "The model is right, and its parameters have the values under `priors`. The fits do not know the numbers.",
            f"Width is that of the {percent(self.level)} interval, and bias that of the median. Power is the share of "
            f"intervals that leave out {self.provenance.options['threshold']:g}.",
            f"Each row is from {count:,} simulated studies, so a share has a standard error of up to "
            f"{0.5 / count**0.5:.2f}.",
        ]

    def _content(self) -> dict[str, Any]:
        return {
            "status": "ok",
            "query": self.query,
            "points": self.points,
            "notes": self._notes(),
            "assumed": self._assumed(),
        }

    def _records(self) -> list[dict[str, Any]]:
        return [each.pop("setting") | each for each in self.points]

    def _fingerprint(self) -> str:
        return fingerprint([self.provenance.model])

    def _pictures(self) -> Pictures:
        from mismeasure.present.plots.plans import curves_picture

        along, *others = self.settings[0]
        lines: dict[str, list[dict[str, Any]]] = {}
        for each in self.points:
            lines.setdefault(", ".join(f"{name} = {each['setting'][name]:g}" for name in others), []).append(each)
        panels = {
            key: {name: ([p["setting"][along] for p in own], [p[key] for p in own]) for name, own in lines.items()}
            for key in MEASURES[:3]
        }
        return {"width": lambda: curves_picture(f"{self.query} as {along} varies.", along, panels, {"bias": 0.0})}

    def _provenance(self) -> Provenance:
        return self.provenance
