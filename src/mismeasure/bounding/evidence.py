"""What backs each end, in the user's terms: the witness's tables, and what the duals say of each assumption."""

from collections.abc import Sequence

from mismeasure.bounding.answer import Table
from mismeasure.bounding.compiling.witness import WitnessReader
from mismeasure.bounding.posing.problem import Problem
from mismeasure.bounding.posing.queries import Query
from mismeasure.bounding.programs.circuit import Tabulated
from mismeasure.bounding.programs.program import Program
from mismeasure.bounding.programs.quantities import LogTransform
from mismeasure.bounding.solving.search import End
from mismeasure.notation.terms import Read, reads

LARGEST_TABLE = 12_000


def witnesses(problem: Problem, viewer: WitnessReader, query: Query, ends: Sequence[End]) -> list[tuple[Table, ...]]:
    """For each end: each truth against each of its reports, then the query's two terms if it has two."""
    graph, latent = problem.graph, problem.keys.latent
    observed = problem.sample.names
    pairs = [
        [Read(truth), Read(report)]
        for truth in latent
        for report in [n for n in observed if truth in graph.parents[n]]
        or [n for n in observed if graph.confounded(truth, n)]
    ]
    asked = sorted(reads(query.quantity.inner), key=lambda read: (read.name not in latent, read.world))
    if len(asked) == 2 and asked not in pairs:
        pairs.append(asked)
    solved = [i for i, end in enumerate(ends) if end.solution]
    tables: list[list[Table]] = [[] for _ in ends]
    for pair in pairs:
        scales = [problem.scales[read.name] for read in pair]
        rows, columns = (scale.names for scale in scales)
        if len(rows) * len(columns) * len(problem.sample.masses) > LARGEST_TABLE:
            continue
        shown = [Tabulated("band", (r,), (problem.views[r.name],)) if r.name in problem.views else r for r in pair]
        found = viewer.tables(shown, [scale.values for scale in scales], [end.solution for end in ends if end.solution])
        for i, shares in zip(solved, found or [], strict=False):
            tables[i].append(
                Table(_written(problem, pair[0]), _written(problem, pair[1]), rows, columns, shares.clip(0))
            )
    return [tuple(found) for found in tables]


def prices(problem: Problem, program: Program, end: End, transform: LogTransform) -> dict[str, float] | None:
    """The rate at which the end moves outward as an assumption's rows are all loosened."""
    if end.multipliers is None:
        return None
    slope = abs(transform.scale) / max(end.bound, 1e-300) if transform.logged else 1.0
    found: dict[str, float] = {}
    for row, multiplier in zip(program.rows, end.multipliers.tolist(), strict=False):
        if row.source >= 0:
            text = problem.assumptions[row.source].text
            found[text] = found.get(text, 0.0) + slope * abs(multiplier)
    return found


def _written(problem: Problem, read: Read) -> str:
    settings = []
    for name, value in read.world:
        scale = problem.scales[name]
        level = scale.names[scale.values.index(value)]
        settings.append(f"{name}={level!r}" if scale.labelled else f"{name}={level}")
    return f"{read.name}({', '.join(settings)})" if settings else read.name
