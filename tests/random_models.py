"""Random structural models on random graphs, solved by enumeration. It shares no code with the product."""

from dataclasses import dataclass
from itertools import combinations, pairwise, product

import numpy as np

NAMES = "ABCDFG"
MOST_CONFOUNDERS = 6


@dataclass
class Shape:
    """A graph. `sizes` is in causal order, and each of `shared` is the set of nodes that one confounder touches."""

    sizes: dict
    arrows: list
    shared: list
    latent: list

    def parents(self, node):
        return [a for a, b in self.arrows if b == node]

    def ancestors(self, node):
        return sorted({above for parent in self.parents(node) for above in (parent, *self.ancestors(parent))})

    @property
    def observed(self):
        return [node for node in self.sizes if node not in self.latent]

    @property
    def free(self):
        """The observed nodes without a parent or confounder, which may depend on each other."""
        return [n for n in self.observed if not self.parents(n) and not any(n in nodes for nodes in self.shared)]


def pick(rng, items):
    return items[rng.integers(len(items))]


def some(rng, items, count):
    return [items[i] for i in rng.permutation(len(items))[:count]]


def random_shape(rng):
    nodes = list(NAMES[: pick(rng, [3, 3, 4, 4, 4, 5, 5, 6])])
    pairs, density = list(combinations(nodes, 2)), rng.uniform(0.8, 2.2) / len(nodes)
    arrows = [(a, b) for a, b in pairs if rng.random() < density + 0.2 * (nodes.index(b) == nodes.index(a) + 1)]
    arrows = [arrow for node in nodes for arrow in some(rng, [a for a in arrows if a[1] == node], pick(rng, [2, 2, 3]))]
    shared = some(rng, pairs, rng.integers(len(nodes) + 1))
    if rng.random() < 0.3:
        shared = list(pairwise(nodes if rng.random() < 0.5 else some(rng, nodes, 4)))[: rng.integers(2, 5)]
    if rng.random() < 0.25:
        shared = [tuple(some(rng, nodes, rng.integers(3, 5))), *shared[:2]]
    if rng.random() < 0.3:
        # Confounded instruments, beside another district: where the rewrites meet.
        cut = rng.integers(3, 5)
        shared = [*pairwise([nodes[0], *some(rng, nodes[1:cut], 3)]), *pairwise(nodes[cut:])]
    sizes = {node: 3 if rng.random() < 0.3 / len(nodes) else 2 for node in nodes}
    return Shape(sizes, arrows, shared[:MOST_CONFOUNDERS], some(rng, nodes, pick(rng, [0, 0, 1, 1, 2])))


class Model:
    """Every unit of a population, `counts` times over. Calling it gives each unit's potential outcome.

    The higher `rare` is, the more nodes have noise that strikes one unit in hundreds or thousands.
    """

    def __init__(self, shape, rng, rare=0):
        self.shape, self._rare = shape, rare
        sources = [*shape.shared, *([shape.free] if rng.random() < 0.3 else [])]
        weights = [pick(rng, [[1, 1], [1, 1], [2, 1], [1, 3], [2, 1, 1]]) for _ in sources]
        weights += [self._noise(node, sources, rng) for node in shape.sizes]
        grid = np.indices(list(map(len, weights))).reshape(len(weights), -1)
        self.counts = np.prod([np.array(weight, float)[row] for weight, row in zip(weights, grid, strict=True)], axis=0)
        self._causes, self._tables = {}, {}
        for own, (node, size) in enumerate(shape.sizes.items(), len(sources)):
            mine = [*(i for i, nodes in enumerate(sources) if node in nodes), own]
            self._causes[node] = grid[mine]
            inputs = [*(shape.sizes[parent] for parent in shape.parents(node)), *(len(weights[i]) for i in mine)]
            self._tables[node] = self._mechanism(size, np.indices(inputs), rng)

    def _noise(self, node, sources, rng):
        if not self.shape.parents(node) and not any(node in nodes for nodes in sources):
            return rng.integers(1, 4, self.shape.sizes[node]).tolist()
        return pick(rng, [[9, 1], [9, 1], [4, 1], [4, 1], [6, 1, 1], [1], *[[self._rarity(rng), 1]] * self._rare])

    @staticmethod
    def _rarity(rng):
        return int(10 ** rng.uniform(2, 4.5))

    @staticmethod
    def _mechanism(size, inputs, rng):
        """A sum modulo the size, a rising step, or any table; and then noise."""
        *causes, noise = inputs
        total, kind = sum(causes, 0 * noise), rng.random()
        if kind < 0.5:
            return (total + noise) % size
        if kind < 0.7:
            return np.clip(total - rng.integers(max(total.max(), 1)) + np.array([0, 1, -1])[noise], 0, size - 1)
        return (rng.integers(size, size=(*noise.shape[:-1], 1)) + noise) % size

    def __call__(self, node, world=()):
        world = dict(world)
        if node in world:
            return np.full(len(self.counts), world[node])
        return self._tables[node][(*(self(parent, world) for parent in self.shape.parents(node)), *self._causes[node])]


@dataclass
class Question:
    """A model's keys and data, with `{A}` for each name, and the query's true value."""

    shape: Shape
    rows: list
    query: str
    truth: float
    assume: list
    keys: dict
    selected: str | None = None

    def posed(self, rng=None):
        """The data and the keys. With `rng`, the nodes get other names and everything comes in another order."""
        shape = self.shape
        shuffled = (lambda items: some(rng, list(items), len(items))) if rng else list
        names = dict(zip(NAMES, shuffled(NAMES), strict=True))
        hidden = {f"U{i}": nodes for i, nodes in enumerate(shape.shared) if len(nodes) > 2}
        edges = [names[node] for node in shape.sizes] + [f"{names[a]} -> {names[b]}" for a, b in shape.arrows]
        edges += [" <-> ".join(names[n] for n in shuffled(nodes)) for nodes in shape.shared if len(nodes) == 2]
        edges += [f"{name} -> {names[node]}" for name, nodes in hidden.items() for node in nodes]
        columns = ["S", *(names[node] for node in shape.observed), "n"]
        return dict(zip(columns, map(list, zip(*self.rows, strict=True)), strict=True)), self.keys | {
            "graph": "; ".join(shuffled(edges)),
            "confounders": list(hidden),
            "latent": {names[node]: list(range(shape.sizes[node])) for node in shape.latent},
            "levels": {names[node]: list(range(shape.sizes[node])) for node in shape.observed},
            "assume": [text.format(**names) for text in shuffled(self.assume)],
            "query": self.query.format(**names),
            "selected": names.get(self.selected),
        }


def random_question(rng):
    shape = random_shape(rng)
    rare = pick(rng, [0, 3])
    strata = [Model(shape, rng, rare) for _ in range(2 if rng.random() < 0.15 else 1)]
    query, truth = _query(strata, rng)
    assume = [text for _ in range(pick(rng, [0, 0, 1, 1, 2, 3])) if (text := _assumption(strata, rng))]
    rows, keys = _rows(strata, rng), {"adjust": "S"} if len(strata) > 1 else {}
    if rng.random() < 0.1 and not rare:
        return Question(shape, rows, query, truth, assume, keys | {"count": "n"})
    total = sum(row[-1] for row in rows)
    rows = [(*row[:-1], row[-1] / total) for row in rows]
    return Question(shape, rows, query, truth, assume, keys | {"probability": "n"})


def wider_question(rng):
    """One with a selected sample, nested outcomes, ordered means, or an assumption about all strata together."""
    shape = random_shape(rng)
    shape.sizes = dict(list(shape.sizes.items())[:4])
    shape.arrows, shape.shared = (
        [each for each in edges if {*each} <= {*shape.sizes}] for edges in (shape.arrows, shape.shared)
    )
    last, selected = list(shape.sizes)[-1], rng.random() < 0.5
    shape.sizes[last] = 2
    shape.latent = [node for node in shape.latent[:1] if node in shape.sizes and node != last] + [last] * selected
    strata = [Model(shape, rng) for _ in range(2 if rng.random() < 0.3 else 1)]
    query, truth = _nested(strata, rng) or _query(strata, rng)
    assume = [
        text for make in (_assumption, _ordered_means, _overall) if rng.random() < 0.5 and (text := make(strata, rng))
    ]
    kept = [model.counts * (model(last) if selected else 1) for model in strata]
    if not all(counts.any() for counts in kept):
        return wider_question(rng)
    rows = _rows(strata, rng, kept)
    rows = [(*row[:-1], row[-1] / sum(map(np.sum, kept))) for row in rows]
    keys = {"probability": "n"} | ({"adjust": "S"} if len(strata) > 1 else {})
    return Question(shape, rows, query, truth, assume, keys, last if selected else None)


def _nested(strata, rng):
    shape = strata[0].shape
    chains = [(a, m, y) for m, y in shape.arrows for a in shape.parents(m)]
    if not chains or rng.random() < 0.5:
        return None
    a, m, y = pick(rng, chains)
    total = 0.0
    for model in strata:
        outcomes = np.array([model(y, ((a, 1), (m, level))) for level in range(shape.sizes[m])])
        total += model.counts @ (np.choose(model(m, ((a, 0),)), outcomes) == 1)
    return f"P({{{y}}}({{{a}}}=1, {{{m}}}={{{m}}}({{{a}}}=0)) = 1)", total / sum(model.counts.sum() for model in strata)


def _ordered_means(strata, rng):
    shape = strata[0].shape
    for (cause, effect), by, sign in product(shape.arrows, some(rng, list(shape.sizes), 4), (1, -1)):
        steps = [
            np.diff(
                [
                    np.average(outcome, weights=w)
                    for v in range(shape.sizes[by])
                    if (w := model.counts * (model(by) == v)).any()
                ]
            )
            for model in strata
            for outcome in (model(effect, ((cause, level),)) for level in range(shape.sizes[cause]))
        ]
        if by != effect and (sign * np.concatenate(steps) >= -1e-15).all():
            name = "monotone_selection(" if by == cause else f"monotone_instrument({{{by}}}, "
            return f"{name}{{{cause}}}, {{{effect}}}, direction={'up' if sign > 0 else 'down'!r})"
    return None


def _overall(strata, rng):
    text, chance = _chance(strata[0].shape, rng, plain=0.8)
    return f"{text} = {chance(strata)!r} overall" if np.isfinite(chance(strata)) else None


def _rows(strata, rng, kept=None):
    """The exact table. Now and then one column is empty for some units, and not at random."""
    observed, rows = strata[0].shape.observed, []
    gappy = rng.integers(len(observed)) if rng.random() < 0.1 else None
    for stratum, model in enumerate(strata):
        cells, cell = np.unique([model(node) for node in observed], axis=1, return_inverse=True)
        counts = np.bincount(cell.ravel(), kept[stratum] if kept else model.counts)
        for values, count in zip(cells.T.tolist(), counts.tolist(), strict=True):
            lost = count // 4 if gappy is not None and rng.random() < 0.3 else 0
            rows.append((stratum, *values, count - lost))
            if lost:
                rows.append((stratum, *(None if i == gappy else value for i, value in enumerate(values)), lost))
    return rows


def _world(shape, node, rng):
    """Settings of up to two nodes, mostly ones that matter."""
    causes = shape.ancestors(node) if rng.random() < 0.85 else list(shape.sizes)
    return tuple((cause, rng.integers(shape.sizes[cause])) for cause in some(rng, causes, pick(rng, [1, 1, 1, 2])))


def _read(shape, rng, *, plain):
    nodes = list(shape.sizes)
    if rng.random() < plain:
        return pick(rng, nodes + 2 * shape.latent), ()
    node = pick(rng, [node for node in nodes if shape.parents(node)] or nodes)
    return node, _world(shape, node, rng)


def _written(node, world=()):
    settings = ", ".join(f"{{{cause}}}={value}" for cause, value in world)
    return f"{{{node}}}({settings})" if world else f"{{{node}}}"


def _event(shape, rng, *, plain):
    """An event's text, and a function from a model and a further intervention to who shows it."""
    first, second, kind = _read(shape, rng, plain=plain), _read(shape, rng, plain=plain), rng.random()
    if kind > 0.85 and first[1]:
        second = first[0], tuple((cause, (value + 1) % shape.sizes[cause]) for cause, value in first[1])
    a, b = rng.integers(2, size=2)
    text, test = "{} = " + str(a), lambda x, y: x == a
    if kind > 0.7:
        text, test = pick(rng, [("{} != {}", np.not_equal), ("{} > {}", np.greater)])
    elif kind > 0.55:
        text, test = f"({{}} = {a} and {{}} = {b})", lambda x, y: (x == a) & (y == b)
    return text.format(_written(*first), _written(*second)), lambda model, world=(): test(
        *(model(node, (*world, *own)) for node, own in (first, second))
    )


def _chance(shape, rng, *, plain):
    """A probability's text, and a function from some strata and an intervention to its value, or to NaN."""
    text, event = _event(shape, rng, plain=plain)
    condition, given = _event(shape, rng, plain=0.8) if rng.random() < 0.3 else ("", lambda *_: True)

    def value(strata, world=()):
        below = sum((model.counts * given(model, world)).sum() for model in strata)
        above = sum(model.counts @ (event(model, world) & given(model, world)) for model in strata)
        return float(above / below) if below else np.nan

    return f"P({text} | {condition})" if condition else f"P({text})", value


def _query(strata, rng):
    while True:
        (text, first), (other, second) = (_chance(strata[0].shape, rng, plain=0.15) for _ in range(2))
        truth, kind = first(strata), rng.random()
        if kind < 0.2:
            text, truth = f"{text} - {other}", truth - second(strata)
        elif kind < 0.27:
            text, truth = f"{text} / {other}", truth / (second(strata) or np.nan)
        if np.isfinite(truth):
            return text, truth


def _assumption(strata, rng):
    """One that every stratum keeps, often with nothing to spare; or None."""
    shape, kind, spare = strata[0].shape, rng.random(), pick(rng, [0, 0, 5e-6, 0.02])
    nodes, worlds, suffix = list(shape.sizes), [()], ""
    if rng.random() < 0.25:
        cause = pick(rng, nodes)
        worlds, suffix = [((cause, value),) for value in range(shape.sizes[cause])], f" under each {{{cause}}}"
    places = list(product(strata, worlds))
    if kind < 0.35:
        return (text := _monotone(shape, places, spare, rng)) and text + suffix
    if kind < 0.5:
        text, event = _event(shape, rng, plain=0.6)
        share = max(_share(model, event(model, world)) for model, world in places)
        return (f"P({text}) <= {share + spare!r}" if share else f"not {text}") + suffix
    if kind < 0.6:
        truth, report = some(rng, nodes, 2)
        gap = max(_asymmetry(model, model(truth, world), model(report, world)) for model, world in places)
        return f"symmetric({{{truth}}}, {{{report}}}, slack={min(gap + spare, 1)!r}){suffix}"
    text, chance = _chance(shape, rng, plain=0.6)
    values = [value for model, world in places if np.isfinite(value := chance([model], world))] or [0.5]
    return f"{min(values) - spare!r} <= {text} <= {max(values) + spare!r}{suffix}"


def _share(model, event):
    return float(model.counts @ event / model.counts.sum())


def _asymmetry(model, truth, report):
    """With at most three levels, only the middle one has two equally far from it."""
    return abs(_share(model, (truth == 1) & (report == 0)) - _share(model, (truth == 1) & (report == 2)))


def _monotone(shape, places, spare, rng):
    pairs = [(cause, effect) for effect in shape.sizes for cause in shape.ancestors(effect)]
    if not pairs:
        return None
    (cause, effect), (sign, direction) = pick(rng, pairs), pick(rng, [(1, "up"), (1, "up"), (-1, "down")])
    slack = 0.0
    for model, world in places:
        outcomes = [model(effect, (*world, (cause, value))) for value in range(shape.sizes[cause])]
        slack = max(slack, _share(model, (sign * np.diff(outcomes, axis=0) < 0).any(axis=0)))
    return f"monotone({{{cause}}}, {{{effect}}}, slack={min(slack + spare, 1)!r}, direction={direction!r})"
