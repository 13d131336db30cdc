"""Formulas for bounds, in the notation and in LaTeX."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations

import numpy as np

from mismeasure.bounding.formulas.derivation import Formulas
from mismeasure.bounding.formulas.terms import Exact, Formula
from mismeasure.bounding.posing.problem import Problem
from mismeasure.notation.expressions import quoted
from mismeasure.present.document import Block, Code, Section, number, series
from mismeasure.present.tables import latex_text

MOST_SHOWN = 60
MOST_IN_ARRAY = 30
"""An array cannot break across pages, so a long list of terms is given as several inequalities."""
BREAK = " \\\\\n"


@dataclass(frozen=True, slots=True)
class FormulaWriter:
    problem: Problem
    formulas: Formulas
    in_latex: bool = False
    _arm_terms: dict[tuple[int, Formula], list[tuple[Exact, str]]] = field(default_factory=dict)

    def content(self, query: int) -> dict[str, list[str]]:
        lower, upper = self.formulas.bounds[query]
        return {"lower": list(map(self.written, lower)), "upper": list(map(self.written, upper))}

    def implies(self) -> list[str]:
        return [self.relation(*each) for each in self._conditions()]

    def most_broken(self) -> tuple[str, float] | None:
        """The condition that the data miss by most, and by how much."""
        point, conditions = self.formulas.system.point(self.problem), self._conditions()
        vectors = ((np.array(formula, float), equal) for formula, equal in conditions)
        values = ((float(each[each != 0] @ point[each != 0]), equal) for each, equal in vectors)
        misses = np.nan_to_num([abs(value) if equal else -value for value, equal in values])
        if not len(misses) or misses.max() <= 1e-9:
            return None
        return self.relation(*conditions[int(misses.argmax())]), float(misses.max())

    def section(self) -> Section:
        blocks: list[Block] = []
        for i, query in enumerate(self.problem.queries):
            for terms, words in zip(
                self.content(i).values(), ("at least the largest", "at most the least"), strict=True
            ):
                blocks += [f"{query.text} is {words} of:", *_listed(terms)]
        implied = self.implies()
        blocks += ["The model requires of the data that:", *_listed(implied)] if implied else ["No data can refute it."]
        constants, named = self.problem.keys.constants, self.formulas.system.constants
        if fixed := [f"{name} = {number(value)}" for name, value in constants.items() if name not in named]:
            blocks.append(f"These hold for {series(fixed)}. A formula names only the constants that it is linear in.")
        return Section("Formulas", blocks)

    def latex(self) -> str:
        """It needs the package amsmath."""
        writer, parts = FormulaWriter(self.problem, self.formulas, in_latex=True), []
        for i, query in enumerate(self.problem.queries):
            for terms, sign in zip(writer.content(i).values(), (r"\ge \max", r"\le \min"), strict=True):
                for first in range(0, len(terms), MOST_IN_ARRAY):
                    start = rf"\[ \text{{{latex_text(query.text)}}} {sign} \left\{{ \begin{{array}}{{l}}"
                    parts += [start, BREAK.join(terms[first : first + MOST_IN_ARRAY]), r"\end{array} \right\} \]"]
        if implied := writer.implies():
            parts += [r"{\allowdisplaybreaks \begin{gather*}", BREAK.join(implied), r"\end{gather*}}"]
        return "\n".join(parts) + "\n"

    def written(self, formula: Formula) -> str:
        terms = sorted(self._terms(formula), key=lambda term: term[0] < 0)
        text = "".join(
            f" {'-' if weight < 0 else '+'} {self._product(max(weight, -weight), name)}" for weight, name in terms
        )
        return (f"-{text[3:]}" if text.startswith(" -") else text[3:]) or "0"

    def relation(self, formula: Formula, equal: bool) -> str:
        """That the formula is at least zero, or equal to it, with each term on the side where it is added."""
        at_most, at_least = ("=", "=") if equal else (r"\le", r"\ge") if self.in_latex else ("<=", ">=")
        left, right = (tuple(max(sign * entry, 0) for entry in formula) for sign in (-1, 1))
        if not any(left[: self.formulas.system.size]):
            return f"{self.written(right)} {at_least} {self.written(left)}"
        return f"{self.written(left)} {at_most} {self.written(right)}"

    def _conditions(self) -> list[tuple[Formula, bool]]:
        found = self.formulas
        return [(each, True) for each in found.equalities] + [(each, False) for each in found.inequalities]

    def _terms(self, formula: Formula) -> Iterator[tuple[Exact, str]]:
        system, bar = self.formulas.system, r" \mid " if self.in_latex else " | "
        size = len(system.outcomes)
        for i, arm in enumerate(system.arms):
            if (key := (i, formula[i * size : (i + 1) * size])) not in self._arm_terms:
                given = self._event(dict(zip(system.arm_names, arm, strict=True)))
                self._arm_terms[key] = [
                    (weight, f"P({self._event(setting)}{bar * bool(given)}{given})")
                    for weight in dict.fromkeys(filter(None, key[1]))
                    for setting in self._margins(
                        {c for c, w in zip(system.outcomes, key[1], strict=True) if w == weight}
                    )
                ]
            yield from self._arm_terms[key]
        names = [*map(self._name, system.constants), ""]
        yield from ((weight, name) for weight, name in zip(formula[system.size :], names, strict=True) if weight)

    def _margins(self, cells: set[tuple[int, ...]]) -> Iterator[dict[str, int]]:
        """The cells as events that each name as few variables as they can."""
        system = self.formulas.system
        for count in range(1, len(system.names) + 1):
            for axes in combinations(range(len(system.names)), count):
                for levels in sorted({tuple(cell[i] for i in axes) for cell in cells}):
                    whole = {cell for cell in system.outcomes if tuple(cell[i] for i in axes) == levels}
                    if whole <= cells:
                        cells = cells - whole
                        yield {system.names[i]: level for i, level in zip(axes, levels, strict=True)}

    def _event(self, setting: dict[str, int]) -> str:
        scales = self.problem.scales
        if not self.in_latex:
            return " and ".join(f"{quoted(name)} = {scales[name].written(i)}" for name, i in setting.items())
        return ", ".join(rf"{self._name(n)} = \text{{{latex_text(scales[n].names[i])}}}" for n, i in setting.items())

    def _name(self, name: str) -> str:
        return rf"\textit{{{latex_text(name)}}}" if self.in_latex else quoted(name)

    def _product(self, weight: Exact, name: str) -> str:
        text, times = f"{float(weight):.12g}", r" \, " if self.in_latex else " * "
        if (weight.denominator > 1 and Fraction(text) != weight) or "e" in text:
            text = (r"\tfrac{{{}}}{{{}}}" if self.in_latex else "{} / {}").format(weight.numerator, weight.denominator)
        return text if not name else name if weight == 1 else f"{text}{times}{name}"


def _listed(lines: Sequence[str]) -> list[Block]:
    more = [f"There are {len(lines):,} in all, and the JSON has every one."] * (len(lines) > MOST_SHOWN)
    return [Code("\n".join(lines[:MOST_SHOWN])), *more]
