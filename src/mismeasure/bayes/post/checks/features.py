"""The functions of a model's variables that a residual is tested against."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import combinations, product

import numpy as np

from mismeasure.arrays import Array
from mismeasure.bayes.design.design import Design
from mismeasure.bayes.post.checks.completed import Completed, Residual
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.formulas import Product
from mismeasure.notation.terms import Constant, Read, Term, apply
from mismeasure.operators import evaluate

MOST_LEVELS, MOST_INTERACTING = 8, 6
Feature = Callable[[Completed], Array]


class Features:
    """`data` gives them their centres and scales, which then hold for simulated data too."""

    def __init__(self, design: Design, data: Completed) -> None:
        self._design, self._data, self.of = design, data, cache(self._find_features)

    def products(self, factors: Sequence[Expression]) -> Iterator[tuple[Product, Feature, str]]:
        """The square of each continuous factor, and if they are few, each pair's interaction."""
        factors = [factor.curve.inner.as_term() if factor.curve else factor for factor in factors]
        terms = {
            each: Read(each.name) if each.name else each.term(self._design.scope) for each in factors if each.variables
        }
        for factor, term in terms.items():
            for feature in self.of(term, True) if self._design.scales.keys().isdisjoint(factor.variables) else ():
                yield (factor.squared(),), feature, f"is curved in {factor.label}"
        for first, second in combinations(terms, 2) if len(terms) <= MOST_INTERACTING else ():
            for pair in product(self.of(terms[first], False), self.of(terms[second], False)):
                if set(first.variables).isdisjoint(second.variables):
                    yield (
                        (first, second),
                        partial(_product, *pair),
                        f"has an interaction of {first.label} and {second.label}",
                    )

    def _find_features(self, term: Term, squared: bool) -> list[Feature]:
        """The term or its square, centred and scaled; for classes, an indicator of each."""
        scale = self._design.scales.get(term.name) if isinstance(term, Read) else None
        if scale and len(scale) > 2 and isinstance(term, Read) and (scale.labelled or self._is_numbered(term.name)):
            levels = scale.values if len(scale) <= MOST_LEVELS else ()
            return [each for value in levels for each in self.of(apply("=", term, Constant(value)), False)]
        values = _evaluate(self._data, term)
        centre = self._data.mean(values) / max(self._data.mean(np.isfinite(values)), 1e-300)
        sd = self._data.mean((values - centre) ** 2) ** 0.5

        @cache
        def feature(data: Completed) -> Array:
            scores = (_evaluate(data, term) - centre) / sd
            scores = scores**2 - 1 if squared else scores
            return scores if np.isfinite(np.sum(scores)) else np.nan_to_num(scores, posinf=0.0, neginf=0.0)

        return [feature] if sd > 1e-12 * abs(centre) else []

    def factor(self, name: str) -> Expression:
        """The variable as a formula would hold it."""
        return Expression.variable(name, categorical=self._is_numbered(name))

    def _is_numbered(self, name: str) -> bool:
        """Whether a column of numbers stands for classes."""
        lines = self._design.spec.lines
        scale = self._design.scales.get(name)
        return (
            scale is not None and not scale.labelled and any(name in (*line.factors(), line.law.by) for line in lines)
        )


def one(_: Completed) -> Array:
    return 1.0


def _evaluate(data: Completed, term: Term) -> Array:
    return 1.0 * evaluate(np, term, lambda read: data.value(read.name))


def residual_of(data: Completed, name: str, kind: Residual, level: int) -> Array:
    return data.residual(name, kind, level)


def in_class(feature: Feature, truth: str, value: float, data: Completed) -> Array:
    return feature(data) * (data.value(truth) == value)


def _product(first: Feature, second: Feature, data: Completed) -> Array:
    return first(data) * second(data)


def unit_mean(feature: Feature, unit: str, data: Completed) -> Array:
    return data.unit_mean(feature(data), unit)
