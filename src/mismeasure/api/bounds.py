"""`bounds`."""

from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from mismeasure.api.request import function_of, keys_of
from mismeasure.bounding.keys import BoundsKeys
from mismeasure.errors import InputError, option
from mismeasure.keys import Doc, Reading

if TYPE_CHECKING:
    from mismeasure.bounding.posing.problem import Problem
    from mismeasure.present.bounds import BoundsResult
    from mismeasure.present.formulas import FormulaWriter

FEW_CELLS = 24
"""The inequalities of a graph with so few observed cells are quick to find."""
Runner = Annotated[Executor | None, Doc("Runs independent solves, such as strata.")]


class BoundsRequest(BoundsKeys, frozen=True):
    """What the data and the stated assumptions imply, at most.

    It gives the least and the greatest value of a query among all distributions that fit them. The method is that of
    Finkelstein, Adams, Saria and Shpitser, "Partial identifiability in discrete data with measurement error",
    extended to non-linear models.

    Examples
    --------
    >>> result = bounds(
    ...     {"Y": [0, 1], "n": [700, 300]},
    ...     graph="X -> Y; X <-> Y",
    ...     latent={"X": [0, 1]},
    ...     assume="P(Y != X) <= 0.1",
    ...     query="P(X = 1)",
    ...     count="n",
    ... )
    >>> round(result.lower, 6), round(result.upper, 6)
    (0.2, 0.4)
    """

    KEYS: ClassVar[type[Reading]] = BoundsKeys
    data: Annotated[Any, Doc("A data file, - for standard input, or in Python a table. Formulas need none.")] = None
    symbolic: Annotated[
        bool, Doc("Also give the bounds as formulas, and the inequalities that the data must keep.")
    ] = False
    worth: Annotated[bool, Doc("Also find the bounds with each assumption left out.")] = False
    executor: Runner = None

    def run(self) -> BoundsResult:
        from mismeasure.bounding.posing.problem import read_problem
        from mismeasure.bounding.routes import answer_for
        from mismeasure.bounding.studies import add_leave_one_out
        from mismeasure.parallel import Workers
        from mismeasure.present.bounds import BoundsResult, FormulasResult
        from mismeasure.present.progress import progress_bar

        if self.data is None and not self.symbolic:
            raise InputError(f"The data are missing. Give them, or pass {option('symbolic', True)} for formulas alone.")
        problem = read_problem(self.data, keys_of(self), seen=self.data is not None)
        formulas = _formulas(problem) if self.symbolic else None
        if formulas and self.data is None:
            return FormulasResult(formulas)  # type: ignore[return-value]
        with progress_bar() as progress:
            workers = Workers(self.executor, progress)
            answer = answer_for(problem, workers)
            answer = add_leave_one_out(problem, answer, workers) if self.worth and not answer.interrupted else answer
        tested = formulas
        if not tested and answer.conflict == [] and problem.sample.masses.size <= FEW_CELLS:
            with suppress(InputError):
                tested = _formulas(replace(problem.assuming([]), queries=()))
        broken = tested.most_broken() if tested and answer.status != "compatible" else None
        return BoundsResult(problem, answer, formulas, broken)


def _formulas(problem: Problem) -> FormulaWriter:
    from mismeasure.bounding.formulas.derivation import formulas_of
    from mismeasure.present.formulas import FormulaWriter

    return FormulaWriter(problem, formulas_of(problem))


bounds = function_of(BoundsRequest, "bounds")
