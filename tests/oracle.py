"""The paper's program, with one column for each complete response function. It shares no code with the product."""

from itertools import product

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


class Population:
    """Every kind of unit. `sizes` is in causal order, and roots come from a given joint table."""

    def __init__(self, sizes, parents, roots, root_table):
        self.sizes, self.parents, self.roots, self.root_table = sizes, parents, roots, root_table
        self.inputs = {n: int(np.prod([sizes[p] for p in parents.get(n, ())])) for n in sizes if n not in roots}
        digits = [sizes[node] for node, count in self.inputs.items() for _ in range(count)]
        grid = np.indices(digits, dtype=np.int8).reshape(len(digits), -1)
        self.count = grid.shape[1]
        blocks = np.split(grid, np.cumsum(list(self.inputs.values()))[:-1])
        self.functions = dict(zip(self.inputs, blocks, strict=True))

    def value(self, context, node, **world):
        if node in world or node in self.roots:
            return np.full(self.count, world.get(node, context.get(node)))
        index = np.zeros(self.count, int)
        for parent in self.parents.get(node, ()):
            index = index * self.sizes[parent] + self.value(context, parent, **world)
        return self.functions[node][index, np.arange(self.count)].astype(int)

    def contexts(self):
        for levels in product(*(range(self.sizes[root]) for root in self.roots)):
            yield dict(zip(self.roots, levels, strict=True)), self.root_table[levels]

    def mean(self, term, **world):
        """Each kind of unit's mean of term(v), where v(node, **settings) is a potential outcome."""
        return sum(
            weight * term(lambda node, context=context, **own: self.value(context, node, **{**world, **own}))
            for context, weight in self.contexts()
        )

    def data_rows(self, observed):
        """The observed cells, and a matrix with the share that each kind of unit gives each."""
        cells = list(product(*(range(self.sizes[node]) for node in observed)))
        matrix = sparse.csr_array((len(cells), self.count))
        for context, weight in self.contexts():
            row = np.ravel_multi_index([self.value(context, n) for n in observed], [self.sizes[n] for n in observed])
            matrix += sparse.csr_array((np.full(self.count, weight), (row, np.arange(self.count))), matrix.shape)
        return cells, matrix


def reaches(parents, cause, effect):
    """Whether arrows lead from the cause to the effect."""
    return any(parent == cause or reaches(parents, cause, parent) for parent in parents.get(effect, ()))


def full_program(matrix, data, limits, numerator, denominator=None):
    """Bounds on a ratio of linear forms, where each (row, limit) has row . x <= limit (Charnes-Cooper).

    None if the program is infeasible.
    """
    count = matrix.shape[1]
    below = np.ones(count) if denominator is None else denominator
    equal = sparse.vstack([sparse.hstack([matrix, -data[:, None]]), sparse.csr_array(np.append(below, 0)[None])])
    rows = sparse.vstack([sparse.csr_array(np.append(row, -limit)[None]) for row, limit in limits]) if limits else None
    ends = []
    for sign in (1, -1):
        found = linprog(
            sign * np.append(numerator, 0),
            rows,
            np.zeros(len(limits)) if limits else None,
            equal,
            np.append(0 * data, 1),
        )
        if found.status == 2:
            return None
        ends.append(-sign * np.inf if found.status == 3 else sign * found.fun)
    return tuple(ends)


def as_table(observed, cells, masses, column="p"):
    return {name: [cell[i] for cell in cells] for i, name in enumerate(observed)} | {column: masses}
