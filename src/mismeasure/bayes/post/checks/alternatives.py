"""The terms that a model leaves out, each with its score and the line that would put it in."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mismeasure.arrays import Floats
from mismeasure.bayes.design.correlation import can_correlate
from mismeasure.bayes.design.nodes import Node, names_in
from mismeasure.bayes.design.parameters import Role
from mismeasure.bayes.design.units import constant_within
from mismeasure.bayes.families.base import Continuous, Count, Predictors, Support
from mismeasure.bayes.families.cox import Cox
from mismeasure.bayes.families.negative_binomial import NegativeBinomial
from mismeasure.bayes.families.normal import Normal
from mismeasure.bayes.families.poisson import Poisson
from mismeasure.bayes.families.student import Student
from mismeasure.bayes.families.weibull import Weibull
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.post.checks.completed import Completed, Residual
from mismeasure.bayes.post.checks.features import MOST_LEVELS, Feature, Features, in_class, one, residual_of, unit_mean
from mismeasure.bayes.post.checks.verdicts import FIT, INDEPENDENCE
from mismeasure.bayes.spec.expressions import Expression
from mismeasure.bayes.spec.formulas import Formula
from mismeasure.bayes.spec.lines import RATES, Component, Components, Law, Misclassified, Noisy, Regression
from mismeasure.notation.expressions import quoted
from mismeasure.notation.terms import Read, reads

MOST_PAIRED = 40


@dataclass(frozen=True, slots=True)
class Alternative:
    """Its score is a residual of `node` times a feature, or with no feature the product of two rows' residuals."""

    check: str
    node: str
    residual: Residual
    level: int
    feature: Feature | None
    finding: str
    fix: str

    def score(self, data: Completed) -> Floats:
        if self.feature is None:
            return data.pair_score(self.node, self.residual)
        return data.score(self.node, self.residual, self.level, self.feature(data))


def _write(node: Node, law: Law | None, otherwise: str = "") -> str:
    return otherwise if law is None else f"Try: {node.line.with_law(law).text}"


class Alternatives:
    """The lines of the nodes in `untested` are passed over."""

    def __init__(self, likelihood: Likelihood, data: Completed, untested: Collection[str]) -> None:
        self._likelihood, self._design = likelihood, likelihood.design
        self._live = {node.name: node for node in likelihood.evidence.live}
        classes = {name for name, node in self._live.items() if isinstance(node.line.law, Component)}
        self._tested = [node for name, node in self._live.items() if name not in (*untested, *classes)]
        self._features = Features(self._design, data)
        self._downstream: dict[str, set[str]] = {}
        for name in reversed(self._live):
            children = [other for other, node in self._live.items() if name in names_in(node.fitted)]
            self._downstream[name] = {name}.union(*(self._downstream[child] for child in children))
        ids = {name for line in self._design.spec.lines for name in line.ids()} - {
            line.law.by for line in self._design.spec.lines
        }
        means = {mean.name for mean in self._design.spec.unit_means}
        causes = {name for node in self._live.values() for name in node.predictors}
        causes |= self._design.spec.conditions(likelihood.table.values)
        derived = self._design.definitions
        causes |= {read.name for name in causes & derived.keys() for read in reads(derived[name])}
        self._causes = sorted(causes - ids - means - classes - derived.keys())

    def __iter__(self) -> Iterator[Alternative]:
        leaves = [node for node in self._tested if len(self._downstream[node.name]) == 1][:MOST_PAIRED]
        for node in self._tested:
            yield from self._arrows(node)
            yield from self._stated(node)
            yield from self._curves(node)
            yield from self._crossing(node)
            yield from self._hazards(node) if node.watch else (*self._spreads(node), *self._shapes(node))
            yield from self._within_unit(node)
        for i, first in enumerate(leaves):
            for second in leaves[i + 1 :]:
                yield from self._links(*((second, first) if second.line.truth else (first, second)))

    def _arrows(self, node: Node) -> Iterator[Alternative]:
        """Another predictor: a covariate, a cross-loading, or the outcome in a measurement's line."""
        absent = set(self._causes) - names_in({key: each for key, each in node.fitted.items() if key != "crossing"})
        usable = self._usable(node, absent)
        for name in usable:
            fix = self._without_a_model(node) + _with_predictor(node, self._features.factor(name))
            for feature in self._features.of(Read(name), False):
                yield from self._locations(INDEPENDENCE, node, feature, f"{node.name} depends on {name}", fix)
        for name in sorted(absent.difference(usable, self._design.nodes)) if node.unit else ():
            words = (
                f"Add the mean of {name} in each {node.unit} as a column, and to its line; or leave its line to be "
                "implied."
            )
            for feature in self._features.of(Read(name), False):
                mean, finding = (
                    partial(unit_mean, feature, str(node.unit)),
                    f"{node.name} depends on the mean of {name}",
                )
                yield from self._locations(INDEPENDENCE, node, mean, finding, words)

    def _without_a_model(self, node: Node) -> str:
        """The other way out of differential error, where some rows have the truth."""
        validated = np.isfinite(self._likelihood.table.values.get(node.line.truth or "", np.nan)).any()
        return "Some rows have the truth, so `debias` would need no model of the error. " * bool(validated)

    def _stated(self, node: Node) -> Iterator[Alternative]:
        """Error rates and coefficients that are given, not estimated."""
        law, roles = node.line.law, (Role.RATE, Role.INTERCEPT, Role.SLOPE)
        fixed = any(p.is_fixed and p.role in roles and p.key.node == node.line.name for p in self._design.parameters)
        features: list[Feature] = [one]
        if isinstance(law, Misclassified) and (fixed or law.confusion or not law.arguments.keys().isdisjoint(RATES)):
            features += self._features.of(Read(law.by), False) if law.by else []
            words = "Check them, or leave them out to have them estimated."
            finding = f"the stated error rates of {node.name} are wrong"
        elif isinstance(law, Regression) and fixed:
            features += [
                each
                for name in sorted(node.predictors & set(self._causes))
                for each in self._features.of(Read(name), False)
            ]
            finding, words = f"a fixed coefficient of {node.name} is wrong", "Check it, or give it a prior."
        elif isinstance(law, Noisy):
            features += self._features.of(law.measured.term(self._design.scope), False)
            calibrated = replace(law.as_regression(), formula=Formula().plus((law.measured,)))
            finding, words = f"{node.name} is a biased reading of {law.truth}", _write(node, calibrated)
            if len(node.line.names) > 1:
                finding = f"{', '.join(node.line.names)} are not all unbiased readings of {law.truth}"
                words = (
                    "Keep noisy() for those that you trust, and give each other one a line such as "
                    f"{quoted(node.name)} ~ {calibrated.text}"
                )
        else:
            return
        for feature in features:
            yield from self._locations(FIT, node, feature, finding, words)

    def _links(self, node: Node, other: Node) -> Iterator[Alternative]:
        """Two nodes on which nothing depends, such as two readings, or a reading and the outcome."""
        if node.unit == other.unit or node.unit is None:
            features: list[Feature] = [
                partial(residual_of, name=other.name, kind=kind, level=level) for kind, level in _location_kinds(other)
            ]
            if (
                isinstance(node.line.law, Noisy)
                and other.family.predictors is Predictors.SINGLE
                and other.family.support is Support.CLASSES
            ):
                # A reading has no intercept, so one class alone may misreport, as the ill do in recall bias.
                features += [
                    partial(in_class, one, other.name, value) for value in self._design.scales[other.name].values
                ]
            fix = (self._without_a_model(node) or self._without_a_model(other)) + _link_fix(node, other)
            for feature in features:
                yield from self._locations(
                    INDEPENDENCE, node, feature, f"{node.name} and {other.name} are related", fix
                )
        elif other.unit is None:
            yield from self._links(other, node)

    def _within_unit(self, node: Node) -> Iterator[Alternative]:
        unit = self._likelihood.unit
        if unit and not node.unit and unit not in node.parents:
            fix = (
                f"If it is one reading copied down the rows, write {quoted(node.name)}[{quoted(unit)}] on the left. "
                f"Otherwise give its line an effect for each {unit}, as in (1 | {quoted(unit)}), inside logistic() "
                "for an error rate."
            )
            finding = f"the values of {node.name} within one {unit} are related, beyond what its line says"
            yield Alternative(INDEPENDENCE, node.name, _location_kinds(node)[0][0], 0, None, finding, fix)

    def _curves(self, node: Node) -> Iterator[Alternative]:
        law = node.line.law
        regression = law.as_regression() if isinstance(law, Noisy) else law
        if isinstance(regression, Regression):
            factors = [law.measured] if isinstance(law, Noisy) else list(regression.formula.factors())
            for term, feature, words in self._features.products(factors):
                fix = _write(node, replace(regression, formula=regression.formula.plus(term)))
                yield from self._locations(FIT, node, feature, f"{node.name} {words}", fix)

    def _crossing(self, node: Node) -> Iterator[Alternative]:
        """A hurdle's own formula."""
        law, what = node.line.law, f"whether {node.name} is zero"
        if not isinstance(law, Regression) or law.crossing is None:
            return
        added = [(FIT, *each) for each in self._features.products(list(law.crossing.factors()))]
        for name in self._usable(node, set(self._causes) - node.arguments["crossing"].names):
            term = (self._features.factor(name),)
            added += [(INDEPENDENCE, term, each, f"depends on {name}") for each in self._features.of(Read(name), False)]
        for check, factors, feature, words in added:
            fix = _write(node, replace(law, crossing=law.crossing.plus(factors)))
            yield Alternative(check, node.name, Residual.ZEROS, 0, feature, f"{what} {words}", fix)

    def _hazards(self, node: Node) -> Iterator[Alternative]:
        """Whether each effect stays as it is over time, and whether a family's hazard has the right shape."""
        law = node.line.law
        assert isinstance(law, Regression)
        kind = "the hazards are not proportional: " * isinstance(node.family, Cox | Weibull)
        for name in sorted(names_in({"eta": node.fitted["eta"]}).intersection(self._causes)):
            fix = f"Split the rows at some time, with entry=, and give {name} an effect in each period."
            if name not in self._live and not law.by and self._is_two_or_labelled(name):
                rest = replace(law.formula, terms=tuple(t for t in law.formula.terms if [f.label for f in t] != [name]))
                fix = f"{_write(node, Regression(Cox(), rest, follow_up=law.follow_up, by=name))} Or: {fix}"
            for feature in self._features.of(Read(name), False):
                finding = f"{kind}the effect of {name} on {node.name} changes with time"
                yield Alternative(FIT, node.name, Residual.EARLY, -1, feature, finding, fix)
        fix = _write(node, replace(law, family=Cox(), arguments={}))
        for quartile in () if isinstance(node.family, Cox) else range(3):
            finding = f"the hazard of {node.name} has another shape than its family's"
            yield Alternative(FIT, node.name, Residual.EARLY, quartile, one, finding, fix)

    def _spreads(self, node: Node) -> Iterator[Alternative]:
        law = node.line.law
        if not isinstance(node.family, Continuous) or not isinstance(law, Regression | Noisy):
            return
        if isinstance(law, Regression) and law.components:
            return
        key = next(iter(node.family.parameters))
        stated, others = law.arguments.get(key), {k: v for k, v in law.arguments.items() if k != key}
        if isinstance(stated, Expression):
            fix = _write(node, replace(law, arguments=others))
            yield Alternative(FIT, node.name, Residual.SPREAD, 0, one, f"the stated {key} of {node.name} is wrong", fix)
        formula = stated if isinstance(stated, Formula) else Formula()
        formula = formula.plus((Expression.variable(law.by, categorical=True),)) if law.by else formula
        columns = set(self._causes) - self._live.keys()
        for name in self._usable(node, (node.predictors | columns) & set(self._causes) - node.fitted[key].names):
            factor = self._features.factor(name)
            changed = replace(law, arguments={**others, key: formula.plus((factor,))}, by=None)
            if name in columns and self._is_two_or_labelled(name) and formula == Formula():
                changed = replace(
                    law, by=name, arguments=others if stated and not _is_number(stated) else law.arguments
                )
            for feature in self._features.of(Read(name), False):
                finding = f"the {key} of {node.name} varies with {name}"
                yield Alternative(FIT, node.name, Residual.SPREAD, 0, feature, finding, _write(node, changed))

    def _shapes(self, node: Node) -> Iterator[Alternative]:
        family, law, name = node.family, node.line.law, node.name
        regression = law.as_regression() if isinstance(law, Noisy) else law if isinstance(law, Regression) else None
        if isinstance(family, Continuous):
            skewed = (
                f"Transform {name}, or give it another family. For positive values those are lognormal, gamma and "
                "weibull."
            )
            mixed = _mixture(node)
            plain = regression and family == Normal() and not regression.components
            heavy = regression and plain and node.line.with_law(replace(regression, family=Student())).text
            humps = f"For two humps, try: {mixed}" if mixed else "For two humps, add a latent class to its line."
            tails = f"For heavy tails, try: {heavy}. " * bool(heavy) + humps
            skewed += f" For any shape, try: {mixed}" * bool(mixed)
            yield Alternative(
                FIT, name, Residual.SKEWNESS, 0, one, f"the skewness of {name} is not what its line says", skewed
            )
            finding = f"{name} has other tails than its line says, or two humps"
            yield Alternative(FIT, name, Residual.KURTOSIS, 0, one, finding, tails)
        if isinstance(family, Count):
            wider = replace(regression, family=NegativeBinomial()) if regression and family == Poisson() else None
            fix = _write(node, wider, "Give its line an effect for each row or group, as in (1 | g).")
            yield Alternative(
                FIT, name, Residual.DISPERSION, 0, one, f"the variance of {name} is not what its line says", fix
            )
            hurdle = (
                replace(regression, crossing=regression.formula)
                if regression and "trials" not in law.arguments
                else None
            )
            fix = _write(node, hurdle, "Add a latent class to its line.")
            yield Alternative(FIT, name, Residual.ZEROS, 0, one, f"{name} has too many or too few zeros", fix)

    def _locations(self, check: str, node: Node, feature: Feature, finding: str, fix: str) -> Iterator[Alternative]:
        """A test's sensitivity and its specificity are each tested."""
        truth = str(node.line.truth)
        binary = isinstance(node.line.law, Misclassified) and "eta" in node.arguments
        features = (
            [partial(in_class, feature, truth, value) for value in self._design.scales[truth].values]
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

    def _is_two_or_labelled(self, name: str) -> bool:
        return name in self._design.scales or len(np.unique(self._likelihood.table.values[name])) == 2


def _with_predictor(node: Node, factor: Expression) -> str:
    otherwise = f"Give {node.name} a line of its own, with {factor.text} as a predictor."
    return _write(node, node.line.law.with_predictor(factor), otherwise)


def _mixture(node: Node) -> str:
    """The node's line with one more component, if it can have them."""
    law = node.line.law
    if not isinstance(law, Regression) or not node.family.as_gaussian() or law.arguments or law.by or node.noise:
        return ""
    components = Components("", law.components.count + 1 if law.components else 2)
    return node.line.with_law(replace(law, components=components)).text * (len(node.line.names) == 1)


def _link_fix(node: Node, other: Node) -> str:
    if can_correlate(node) and can_correlate(other):
        return f"Try adding: {quoted(other.name)} <-> {quoted(node.name)}"
    if node.line is other.line:
        return f"Give {node.name} a line of its own, with {other.name} as a predictor."
    if node.watch or other.watch:
        timed, reading = (node, other) if node.watch else (other, node)
        return _with_predictor(timed, Expression.variable(reading.name))
    return _with_predictor(node, Expression.variable(other.name))


def _location_kinds(node: Node) -> list[tuple[Residual, int]]:
    if node.family.predictors is not Predictors.BY_CLASS:
        return [(Residual.LOCATION, 0)]
    if node.line.truth:
        return [(Residual.AGREEMENT, 0)]
    return [(Residual.LOCATION, level) for level in range(min(len(node.arguments), MOST_LEVELS))]


def _is_number(argument: Expression | Formula) -> bool:
    return isinstance(argument, Expression) and not argument.variables
