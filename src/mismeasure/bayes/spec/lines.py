"""The lines of a model: each gives some nodes a law."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from mismeasure.bayes.families.base import Family, Linked
from mismeasure.bayes.families.lognormal import LogNormal
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.formulas import Formula
from mismeasure.errors import InputError
from mismeasure.notation.expressions import quoted

Argument = Expression | Formula
"""A number or a column, or a formula for the argument's log or log odds."""
RATES = ("sensitivity", "specificity")


@dataclass(frozen=True, kw_only=True)
class Law(ABC):
    """The right side of a line. `by` names a column whose levels each have their own sd or error rates."""

    arguments: Mapping[str, Argument] = field(default_factory=dict)
    by: str | None = None

    @property
    @abstractmethod
    def text(self) -> str: ...

    @property
    def logs_left(self) -> bool:
        """Whether its text is a law for the log of the node."""
        return False

    def companions(self) -> list[str]:
        """The columns that record the outcome together with the node's own, such as an event."""
        return []

    def with_predictor(self, factor: Expression) -> Law | None:
        """The nearest law in which the node also depends on the factor, if there is one."""
        return None

    def formulas(self) -> list[Formula]:
        return [argument for argument in self.arguments.values() if isinstance(argument, Formula)]

    def expressions(self) -> Iterator[Expression]:
        for argument in self.arguments.values():
            yield from argument.expressions() if isinstance(argument, Formula) else [argument]
        yield from map(Expression.variable, self.splits())

    def splits(self) -> list[str]:
        """The columns that give rows parameters of their own."""
        return [self.by] if self.by else []

    def _call(self, name: str, first: str, *rest: str, link: str = "loglinear") -> str:
        given = (
            f"{key}={link}({each.text})" if isinstance(each, Formula) else f"{key}={each.text}"
            for key, each in self.arguments.items()
        )
        return f"{name}({', '.join([first, *given, *rest, *([f'by={quoted(self.by)}'] if self.by else [])])})"


@dataclass(frozen=True, slots=True)
class FollowUp:
    """A time is watched from `entry`, and is censored where `event` is false. A simulation censors it at `until`."""

    event: Expression | None = None
    entry: Expression | None = None
    until: Expression | None = None

    @property
    def given(self) -> dict[str, Expression]:
        parts = {"event": self.event, "entry": self.entry, "until": self.until}
        return {key: each for key, each in parts.items() if each}


@dataclass(frozen=True, slots=True)
class Components:
    """A residual comes from one of `count` normals. The latent class `node` says which."""

    node: str
    count: int


@dataclass(frozen=True)
class Regression(Law):
    """With a `crossing`, the family is the positive part of a hurdle."""

    family: Family
    formula: Formula
    crossing: Formula | None = None
    follow_up: FollowUp | None = None
    components: Components | None = None

    @property
    def text(self) -> str:
        if self.components:
            return self._call("mixture", self.formula.text, f"components={self.components.count}")
        if self.family == Normal() and not (self.arguments or self.by):
            return self.formula.text
        rest = [f"link={self.family.link!r}"] if isinstance(self.family, Linked) and self.family.link != "logit" else []
        rest += [f"{key}={each.text}" for key, each in self.follow_up.given.items()] if self.follow_up else []
        call = self._call(self.family.name, self.formula.text, *rest)
        return call if self.crossing is None else f"hurdle({call}, crossing=logistic({self.crossing.text}))"

    @property
    def logs_left(self) -> bool:
        return bool(self.components) and self.family == LogNormal()

    def companions(self) -> list[str]:
        return list(self.follow_up.event.variables) if self.follow_up and self.follow_up.event else []

    def with_predictor(self, factor: Expression) -> Law:
        return replace(self, formula=self.formula.plus((factor,)))

    def formulas(self) -> list[Formula]:
        return [self.formula, *super().formulas(), *filter(None, [self.crossing])]

    def expressions(self) -> Iterator[Expression]:
        yield from self.formula.expressions()
        yield from super().expressions()
        yield from self.crossing.expressions() if self.crossing else ()
        yield from self.follow_up.given.values() if self.follow_up else ()
        yield from [Expression.variable(self.components.node)] if self.components else ()


@dataclass(frozen=True)
class Component(Law):
    """Which normal of a mixture a unit's residual comes from. The mixture's own line holds the parameters."""

    @property
    def text(self) -> str:
        return "categorical(1)"


@dataclass(frozen=True)
class Derived(Law):
    """Arithmetic in other variables."""

    value: Expression

    @property
    def text(self) -> str:
        return self.value.text

    def expressions(self) -> Iterator[Expression]:
        yield self.value


@dataclass(frozen=True)
class Measurement(Law):
    """A reading of the variable in `measured`."""

    measured: Expression

    @property
    def truth(self) -> str:
        return self.measured.variables[0]

    def expressions(self) -> Iterator[Expression]:
        yield self.measured
        yield from super().expressions()


@dataclass(frozen=True)
class Noisy(Measurement):
    """The truth, or its log, plus a normal error. If `logged`, that is the log of the reading."""

    logged: bool = False

    @property
    def logs_left(self) -> bool:
        return self.logged

    @property
    def family(self) -> Family:
        return LogNormal() if self.logged else Normal()

    @property
    def text(self) -> str:
        return self._call("noisy", self.measured.text)

    def as_regression(self) -> Regression:
        return Regression(self.family, Formula(offsets=(self.measured,)), arguments=self.arguments, by=self.by)

    def with_predictor(self, factor: Expression) -> Law:
        return self.as_regression().with_predictor(factor)


@dataclass(frozen=True)
class Misclassified(Measurement):
    """`confusion` is a stated matrix, with a row for each true class."""

    confusion: tuple[tuple[Expression, ...], ...] | None = None

    @property
    def text(self) -> str:
        rows = [f"[{', '.join(cell.text for cell in row)}]" for row in self.confusion or ()]
        return self._call(
            "misclassified", self.measured.text, *[f"confusion=[{', '.join(rows)}]"] * bool(rows), link="logistic"
        )

    @property
    def binary(self) -> bool:
        """Whether the line itself says that there are two classes."""
        return bool(self.arguments)

    def with_predictor(self, factor: Expression) -> Law:
        if factor.categorical and not self.by and not self.formulas():
            kept = {key: each for key, each in self.arguments.items() if key not in RATES}
            return replace(self, arguments=kept, by=factor.name, confusion=None)
        start = Formula().plus(*([(Expression.variable(self.by, categorical=True),)] if self.by else []))
        before = {key: each if isinstance(each := self.arguments.get(key), Formula) else start for key in RATES}
        rates = {key: formula.plus((factor,)) for key, formula in before.items()}
        return replace(self, arguments={**self.arguments, **rates}, by=None, confusion=None)


@dataclass(frozen=True)
class Coarse(Measurement):
    """A reading with no error of its own, which says only between what limits the truth lies."""


@dataclass(frozen=True)
class Censored(Coarse):
    """The truth, held at the arguments `below` and `above`, or at a limit that its cell gives, as in <0.6."""

    @property
    def text(self) -> str:
        return self._call("censored", self.measured.text)


@dataclass(frozen=True)
class Rounded(Coarse):
    """The truth lies within half of the argument `to`."""

    @property
    def text(self) -> str:
        return self._call("rounded", self.measured.text)


@dataclass(frozen=True)
class Interval(Coarse):
    """The truth lies between the node's column and `upper`. A simulation brackets it by `breaks`."""

    upper: str
    breaks: tuple[Expression, ...] = ()

    @property
    def text(self) -> str:
        breaks = [f"breaks=[{', '.join(each.text for each in self.breaks)}]"] * bool(self.breaks)
        return self._call("interval", self.measured.text, f"upper={quoted(self.upper)}", *breaks)

    def companions(self) -> list[str]:
        return [self.upper]

    def expressions(self) -> Iterator[Expression]:
        yield from super().expressions()
        yield Expression.variable(self.upper)


@dataclass(frozen=True)
class ItemResponse(Measurement):
    """`item` is the column of items in long data. A `family` that is not given follows the answers."""

    item: str | None = None
    family: Family | None = None

    @property
    def text(self) -> str:
        options = [f"item={quoted(self.item)}"] if self.item else []
        options += [f"family={self.family.name!r}"] if self.family else []
        return self._call("item_response", self.measured.text, *options)

    def splits(self) -> list[str]:
        return [self.item] if self.item else []


@dataclass(frozen=True, slots=True)
class Line:
    """`names` share the law's parameters, and have one value for each `unit`. `source` is the user's own text."""

    names: tuple[str, ...]
    law: Law
    unit: str | None = None
    implied: bool = False
    source: Expression | None = None

    @property
    def name(self) -> str:
        """The stem of its parameters' names."""
        return self.names[0]

    @property
    def text(self) -> str:
        if self.source:
            return self.source.text
        targets = [quoted(name) + (f"[{quoted(self.unit)}]" if self.unit else "") for name in self.names]
        targets = [f"log({target})" for target in targets] if self.law.logs_left else targets
        left = targets[0] if len(targets) == 1 else "{" + ", ".join(targets) + "}"
        return f"{left} {'=' if isinstance(self.law, Derived) else '~'} {self.law.text}"

    @property
    def truth(self) -> str | None:
        """The variable that a measurement line measures."""
        return self.law.truth if isinstance(self.law, Measurement) else None

    @property
    def follow_up(self) -> FollowUp | None:
        return self.law.follow_up if isinstance(self.law, Regression) else None

    @property
    def counted(self) -> str | None:
        """The variable that is its number of trials."""
        trials = self.law.arguments.get("trials")
        return trials.name if isinstance(trials, Expression) else None

    def inputs(self) -> list[str]:
        """The variables on the right."""
        return list(dict.fromkeys(name for each in self.law.expressions() for name in each.variables))

    def ids(self) -> set[str]:
        """The columns that only say which group, unit or item a row belongs to."""
        groups = (name for formula in self.law.formulas() for group in formula.groups for name in group.columns)
        return {*self.law.splits(), *groups, *filter(None, [self.unit])}

    def factors(self) -> set[str]:
        """The variables inside C()."""
        return {each.label for each in self.law.expressions() if each.categorical}

    def with_law(self, law: Law) -> Line:
        return replace(self, law=law, source=None)

    def error(self, message: str) -> InputError:
        return self.source.error(message) if self.source else InputError(f"model: in {self.text}, {message}")
