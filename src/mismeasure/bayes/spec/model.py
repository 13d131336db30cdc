"""A whole model, apart from its data and its estimator."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from mismeasure.bayes.maths.priors import Prior
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.lines import Derived, Line, Measurement, Regression
from mismeasure.errors import InputError
from mismeasure.notation.scales import Scale


@dataclass(frozen=True, slots=True)
class Link:
    """`a <-> b`: two normal nodes whose residuals correlate, by `known` if the line is `corr(a, b) = known`."""

    first: Expression
    second: Expression
    known: Expression | None = None

    @property
    def names(self) -> tuple[str, str]:
        return self.first.variables[0], self.second.variables[0]

    @property
    def text(self) -> str:
        if self.known:
            return f"corr({self.first.text}, {self.second.text}) = {self.known.text}"
        return f"{self.first.text} <-> {self.second.text}"


@dataclass(frozen=True, slots=True)
class UnitMean:
    """A derived covariate: the mean over each unit's rows of a factor, or of its being at one `level`.

    `fill` stands in where all of a unit's cells are empty. With `least`, it is the lowest value and not the mean.
    """

    name: str
    factor: Expression
    level: float | None
    unit: str
    fill: float
    least: bool = False


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """`priors` and `bias` go by the names that the user wrote.

    The lines of the nodes in `measurements` count as measurement lines. `tuned` holds what a pilot fit found for some
    terms: the mean and sd behind a latent's scale(), and the penalty of an s().
    """

    lines: tuple[Line, ...]
    links: tuple[Link, ...] = ()
    latent: tuple[str, ...] = ()
    priors: Mapping[str, Prior] = field(default_factory=dict)
    levels: Mapping[str, Scale] = field(default_factory=dict)
    queries: tuple[Expression, ...] = ()
    constants: Mapping[str, float] = field(default_factory=dict)
    bias: tuple[str, ...] = ()
    unit_means: tuple[UnitMean, ...] = ()
    measurements: tuple[str, ...] = ()
    tuned: Mapping[str, tuple[float, ...]] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return "\n".join([*(line.text for line in self.lines if not line.implied), *(link.text for link in self.links)])

    @property
    def nodes(self) -> dict[str, Line]:
        return {name: line for line in self.lines for name in line.names}

    def mentions(self) -> dict[str, Line | Expression]:
        """Each variable, and the first place in the text that can carry an error about it."""
        places: dict[str, Line | Expression] = {}
        for line in self.lines:
            for name in (*line.names, *filter(None, [line.unit])):
                places.setdefault(name, line)
            for expression in line.law.expressions():
                for name in expression.variables:
                    places.setdefault(name, line if name in line.ids() else expression)
        for known in filter(None, (link.known for link in self.links)):
            places = dict.fromkeys(known.variables, known) | places
        return places

    def is_measurement(self, line: Line) -> bool:
        return isinstance(line.law, Measurement) or any(name in self.measurements for name in line.names)

    def readings(self, name: str) -> list[Line]:
        """The lines that measure a variable: by a measurement law, or else as the offset of a continuous one.

        Failing those, they are the counts of which a latent is the trials, or the lines under `measurements`.
        """
        laws = [(line, line.law) for line in self.lines if isinstance(line.law, Regression)]
        offsets = [
            line
            for line, law in laws
            if not (law.family.discrete or law.crossing or law.follow_up)
            and any(name in offset.variables for offset in law.formula.offsets)
        ]
        counts = [line for line, _ in laws if line.counted == name and name in self.latent]
        return [line for line in self.lines if line.truth == name] or offsets or counts or self.calibrated(name)

    def calibrated(self, name: str) -> list[Line]:
        """The lines under `measurements` that read a variable: the first latent of their formula, or else its first."""
        lines = []
        for line in self.lines:
            if isinstance(line.law, Regression) and self.is_measurement(line):
                names = [name for factor in line.law.formula.factors() for name in factor.variables]
                lines += [line] * (name == min(names, key=lambda each: each not in self.latent, default=None))
        return lines

    def descendants(self, name: str, *, derived: bool = False) -> set[str]:
        """The variable itself, and all that the lines put downstream of it; or only what is `derived` from it."""
        lines = (line for line in self.lines if not derived or isinstance(line.law, Derived))
        reached, inputs = {name}, [((*line.names, *line.law.companions()), set(line.inputs())) for line in lines]
        while more := {child for names, parents in inputs if parents & reached for child in names} - reached:
            reached |= more
        return reached

    def causal_order(self) -> list[str]:
        nodes = self.nodes
        try:
            order = TopologicalSorter({name: line.inputs() for name, line in nodes.items()}).static_order()
            return [name for name in order if name in nodes]
        except CycleError as error:
            raise InputError(
                f"model: the lines form a cycle, {' -> '.join(error.args[1])}. Remove one of these dependencies."
            ) from None

    def conditions(self, columns: Collection[str]) -> set[str]:
        """The columns that only the queries read."""
        return {name for query in self.queries for name in query.variables if name in columns} - self.mentions().keys()

    def asked_times(self, name: str) -> list[float]:
        """Those by which the queries ask for the risk of a survival time."""
        return [
            each.value(self.constants) for query in self.queries for each in query.compared_with(name, self.constants)
        ]

    def fixed_value(self, parameter: str) -> float | None:
        """The number at which `priors` holds a parameter."""
        prior = self.priors.get(parameter)
        return prior.arguments[0] if prior and prior.law == "fixed" else None
