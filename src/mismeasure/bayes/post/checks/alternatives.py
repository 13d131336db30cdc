"""The terms that a model leaves out, each with its score and the line that would put it in."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from mismeasure.arrays import Array, Floats
from mismeasure.bayes.design.correlation import can_correlate
from mismeasure.bayes.design.nodes import Node, names_in
from mismeasure.bayes.design.units import constant_within
from mismeasure.bayes.families.base import Continuous, Count, Predictors
from mismeasure.bayes.families.negative_binomial import NegativeBinomial
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.families.poisson import Poisson
from mismeasure.bayes.families.student import Student
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.post.checks.completed import Completed, Residual
from mismeasure.bayes.post.checks.verdicts import FIT, INDEPENDENCE
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.formulas import Formula
from mismeasure.bayes.spec.lines import Law, Misclassified, Noisy, Regression
from mismeasure.notation.expressions import quoted
from mismeasure.notation.terms import Constant, Read, Term, apply
from mismeasure.operators import evaluate

MOST_LEVELS, MOST_PAIRED = 8, 40
Feature = Callable[[Completed], Array]


@dataclass(frozen=True, slots=True)
class Alternative:
    """Its score is a residual of `node` times a feature, or with no feature the product of two rows' residuals."""

    check: str
    node: str
    residual: Residual
    level: int
    feature: Feature | None
    finding: str
    fix: Callable[[], str]

    def score(self, data: Completed) -> Floats:
        if self.feature is None:
            return data.pair_score(self.node, self.residual)
        return data.score(self.node, self.residual, self.level, self.feature(data))


def _one(_: Completed) -> Array:
    return 1.0


def _write(node: Node, law: Law | None, otherwise: str = "") -> str:
    return otherwise if law is None else f"Try: {node.line.with_law(law).text}"


class Alternatives:
    """`data` gives the features their centres and scales. The lines of the nodes in `untested` are passed over."""

    def __init__(self, likelihood: Likelihood, data: Completed, untested: Collection[str]) -> None:
        self._likelihood, self._data, self._design = likelihood, data, likelihood.design
        self._live = {node.name: node for node in likelihood.evidence.live}
        self._tested = [node for name, node in self._live.items() if name not in untested]
        self._features = cache(self._find_features)
        self._downstream: dict[str, set[str]] = {}
        for name in reversed(self._live):
            children = [other for other, node in self._live.items() if name in names_in(node.fitted)]
            self._downstream[name] = {name}.union(*(self._downstream[child] for child in children))
        ids = {name for line in self._design.spec.lines for name in line.ids()} - {
            line.law.by for line in self._design.spec.lines
        }
        means = {mean.name for mean in self._design.spec.unit_means}
        self._causes = sorted({name for node in self._live.values() for name in node.predictors} - ids - means)

    def __iter__(self) -> Iterator[Alternative]:
        leaves = [node for node in self._tested if len(self._downstream[node.name]) == 1][:MOST_PAIRED]
        for node in self._tested:
            yield from self._arrows(node)
            yield from self._curves(node)
            yield from self._spreads(node)
            yield from self._shapes(node)
            yield from self._within_unit(node)
        for i, first in enumerate(leaves):
            for second in leaves[i + 1 :]:
                yield from self._links(*((second, first) if second.line.truth else (first, second)))

    def _arrows(self, node: Node) -> Iterator[Alternative]:
        """Another predictor: a covariate, a cross-loading, or the outcome in a measurement's line."""
        for name in self._usable(node, set(self._causes) - names_in(node.fitted)):
            factor = Expression.variable(name, categorical=self._is_numbered(name))
            fix = partial(self._with_predictor, node, factor)
            for feature in self._features(Read(name), False):
                yield from self._locations(INDEPENDENCE, node, feature, f"{node.name} depends on {name}", fix)

    def _links(self, node: Node, other: Node) -> Iterator[Alternative]:
        """Two nodes on which nothing depends, such as two readings, or a reading and the outcome."""

        def fix() -> str:
            if can_correlate(node) and can_correlate(other):
                return f"Try adding: {quoted(other.name)} <-> {quoted(node.name)}"
            if node.line is other.line:
                return f"Give {node.name} a line of its own, with {other.name} as a predictor."
            return self._with_predictor(node, Expression.variable(other.name))

        if node.unit == other.unit or node.unit is None:
            for kind, level in _location_kinds(other):
                feature = partial(_residual, name=other.name, kind=kind, level=level)
                yield from self._locations(
                    INDEPENDENCE, node, feature, f"{node.name} and {other.name} are related", fix
                )
        elif other.unit is None:
            yield from self._links(other, node)

    def _within_unit(self, node: Node) -> Iterator[Alternative]:
        unit = self._likelihood.unit
        if unit and not node.unit and unit not in node.parents:
            fix = (
                f"Give its line an effect for each {unit}, as in (1 | {quoted(unit)}), inside logistic() for an error "
                "rate."
            )
            finding = f"the values of {node.name} within one {unit} are related, beyond what its line says"
            yield Alternative(INDEPENDENCE, node.name, _location_kinds(node)[0][0], 0, None, finding, lambda: fix)

    def _curves(self, node: Node) -> Iterator[Alternative]:
        law = node.line.law
        if isinstance(law, Noisy):
            regression, finding = law.as_regression(), f"{node.name} is a biased reading of {law.truth}"
            calibrated = partial(_write, node, replace(regression, formula=Formula().plus((law.measured,))))
            for feature in (_one, *self._features(Read(law.truth), False)):
                yield from self._locations(FIT, node, feature, finding, calibrated)
        factors = (
            [law.measured]
            if isinstance(law, Noisy)
            else list(law.formula.factors())
            if isinstance(law, Regression)
            else []
        )
        for factor in dict.fromkeys(factors):
            if factor.variables and self._design.scales.keys().isdisjoint(factor.variables):
                fix = partial(self._with_predictor, node, factor.squared())
                for feature in self._features(factor.term(self._design.scope), True):
                    yield from self._locations(FIT, node, feature, f"{node.name} is curved in {factor.label}", fix)

    def _spreads(self, node: Node) -> Iterator[Alternative]:
        law = node.line.law
        if not isinstance(node.family, Continuous) or not isinstance(law, Regression | Noisy):
            return
        key = next(iter(node.family.parameters))
        stated, others = law.arguments.get(key), {k: v for k, v in law.arguments.items() if k != key}
        if isinstance(stated, Expression):
            fix = partial(_write, node, replace(law, arguments=others))
            yield Alternative(
                FIT, node.name, Residual.SPREAD, 0, _one, f"the stated {key} of {node.name} is wrong", fix
            )
        columns = set(self._causes) - self._live.keys()
        for name in self._usable(node, (node.predictors | columns) & set(self._causes) - node.fitted[key].names):
            changed = replace(law, arguments={**others, key: Formula().plus((Expression.variable(name),))}, by=None)
            if name in columns and self._is_two_or_labelled(name) and not law.formulas()[1:]:
                changed = replace(
                    law, by=name, arguments=others if stated and not _is_number(stated) else law.arguments
                )
            for feature in self._features(Read(name), False):
                finding = f"the {key} of {node.name} varies with {name}"
                yield Alternative(FIT, node.name, Residual.SPREAD, 0, feature, finding, partial(_write, node, changed))

    def _shapes(self, node: Node) -> Iterator[Alternative]:
        family, law, name, evidence = node.family, node.line.law, node.name, self._likelihood.evidence
        regression = law.as_regression() if isinstance(law, Noisy) else law if isinstance(law, Regression) else None
        if isinstance(family, Continuous) and (name not in evidence.censoring or evidence.is_hidden(name)):
            skewed = f"Transform {name}, or give it another family, such as lognormal or gamma."
            heavy = regression and family == Normal() and node.line.with_law(replace(regression, family=Student())).text
            tails = f"For heavy tails, try: {heavy}. " * bool(heavy) + "For two humps, add a latent class to its line."
            yield Alternative(
                FIT, name, Residual.SKEWNESS, 0, _one, f"{name} is more skewed than its line says", lambda: skewed
            )
            finding = f"{name} has other tails than its line says, or two humps"
            yield Alternative(FIT, name, Residual.KURTOSIS, 0, _one, finding, lambda: tails)
        if isinstance(family, Count):
            wider = replace(regression, family=NegativeBinomial()) if regression and family == Poisson() else None
            fix = partial(_write, node, wider, "Give its line an effect for each row or group, as in (1 | g).")
            yield Alternative(
                FIT, name, Residual.DISPERSION, 0, _one, f"the variance of {name} is not what its line says", fix
            )
            hurdle = (
                replace(regression, crossing=regression.formula)
                if regression and "trials" not in law.arguments
                else None
            )
            fix = partial(_write, node, hurdle, "Add a latent class to its line.")
            yield Alternative(FIT, name, Residual.ZEROS, 0, _one, f"{name} has too many or too few zeros", fix)

    def _locations(
        self, check: str, node: Node, feature: Feature, finding: str, fix: Callable[[], str]
    ) -> Iterator[Alternative]:
        """A test's sensitivity and its specificity are each tested."""
        truth = str(node.line.truth)
        binary = isinstance(node.line.law, Misclassified) and "eta" in node.arguments
        features = (
            [partial(_in_class, feature, truth, value) for value in self._design.scales[truth].values]
            if binary
            else [feature]
        )
        for kind, level in _location_kinds(node):
            yield from (Alternative(check, node.name, kind, level, each, finding, fix) for each in features)

    def _usable(self, node: Node, names: Collection[str]) -> list[str]:
        """Those that are not downstream of the node, and that have one value for each of its units."""
        table, nodes = self._likelihood.table, self._design.nodes
        return [
            name
            for name in sorted(names)
            if name not in self._downstream[node.name]
            and (
                not node.unit
                or (nodes[name].unit == node.unit if name in nodes else constant_within(table, name, node.unit))
            )
        ]

    def _find_features(self, term: Term, squared: bool) -> list[Feature]:
        """The term or its square, centred and scaled; for classes, an indicator of each."""
        scale = self._design.scales.get(term.name) if isinstance(term, Read) else None
        if scale and len(scale) > 2 and isinstance(term, Read) and (scale.labelled or self._is_numbered(term.name)):
            levels = scale.values if len(scale) <= MOST_LEVELS else ()
            return [each for value in levels for each in self._features(apply("=", term, Constant(value)), False)]
        values = _evaluate(self._data, term)
        centre = self._data.mean(values) / max(self._data.mean(np.isfinite(values)), 1e-300)
        sd = self._data.mean((values - centre) ** 2) ** 0.5

        @cache
        def feature(data: Completed) -> Array:
            scores = (_evaluate(data, term) - centre) / sd
            scores = scores**2 - 1 if squared else scores
            return scores if np.isfinite(np.sum(scores)) else np.nan_to_num(scores, posinf=0.0, neginf=0.0)

        return [feature] if sd > 1e-12 * abs(centre) else []

    def _is_numbered(self, name: str) -> bool:
        """Whether a column of numbers stands for classes."""
        lines = self._design.spec.lines
        scale = self._design.scales.get(name)
        return (
            scale is not None and not scale.labelled and any(name in (*line.factors(), line.law.by) for line in lines)
        )

    def _is_two_or_labelled(self, name: str) -> bool:
        return name in self._design.scales or len(np.unique(self._likelihood.table.values[name])) == 2

    def _with_predictor(self, node: Node, factor: Expression) -> str:
        return _write(
            node,
            node.line.law.with_predictor(factor),
            f"Give {node.name} a line of its own, with {factor.text} as a predictor.",
        )


def _location_kinds(node: Node) -> list[tuple[Residual, int]]:
    if node.family.predictors is not Predictors.BY_CLASS:
        return [(Residual.LOCATION, 0)]
    if node.line.truth:
        return [(Residual.AGREEMENT, 0)]
    return [(Residual.LOCATION, level) for level in range(min(len(node.arguments), MOST_LEVELS))]


def _is_number(argument: Expression | Formula) -> bool:
    return isinstance(argument, Expression) and not argument.variables


def _evaluate(data: Completed, term: Term) -> Array:
    return 1.0 * evaluate(np, term, lambda read: data.value(read.name))


def _residual(data: Completed, name: str, kind: Residual, level: int) -> Array:
    return data.residual(name, kind, level)


def _in_class(feature: Feature, truth: str, value: float, data: Completed) -> Array:
    return feature(data) * (data.value(truth) == value)
