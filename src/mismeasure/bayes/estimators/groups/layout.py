"""Which group effects each independent part of the likelihood reads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from mismeasure.arrays import Bools, Floats, Ints
from mismeasure.bayes.likelihood.joint import Factor, JointDensity, Stage, spaced
from mismeasure.bayes.likelihood.likelihood import Likelihood
from mismeasure.bayes.likelihood.posterior import CHUNK_WORK, in_chunks
from mismeasure.bayes.maths.backend import NUMPY, Backend

BATCH_WORK = 2e6


@dataclass(frozen=True, slots=True)
class Block:
    """The effects of one group term, such as (1 + x | g), with their `slots` as [term, group].

    `owners` gives the group that each part reads, or the number of groups if it reads none.
    """

    terms: tuple[str, ...]
    slots: Ints
    sds: Ints
    factor: Ints | None
    units: Floats
    owners: Ints

    @property
    def groups(self) -> int:
        return len(self.slots.T)

    def root(self, params: Floats) -> Floats:
        """What turns standard scores into effects, as [batch, term, term]."""
        sds = params[:, self.sds, None]
        return sds if self.factor is None else sds * params[:, self.factor]

    @property
    def is_read(self) -> Bools:
        """For each part, whether it reads a group."""
        return np.asarray(self.owners < self.groups)

    def by_group(self, parts: Floats) -> Floats:
        return np.asarray(NUMPY.add_by(parts, self.owners, self.groups + 1)[..., :-1])


@dataclass(frozen=True, slots=True)
class Tie:
    """Two blocks share a term, so that raising it in one and lowering it in the other changes no prediction.

    Where one block's groups nest in the other's, that holds within each outer group. Each side has the block, the
    term, and the cluster of each group.
    """

    sides: tuple[tuple[int, int, Ints], ...]
    clusters: int


@dataclass(frozen=True, slots=True)
class Nest:
    """Blocks of one and the same term, from the innermost out. The likelihood reads only the sum of their effects.

    `homes` gives the group in the next block that each group lies in, and `sizes` the groups of that block.
    A block that nests with none is alone in its own.
    """

    blocks: tuple[int, ...]
    homes: tuple[Ints, ...] = ()
    sizes: tuple[int, ...] = ()

    def total(self, effects: Sequence[Floats]) -> Floats:
        """For each of the innermost groups."""
        total = effects[self.blocks[-1]]
        for b, home in zip(self.blocks[-2::-1], self.homes[::-1], strict=True):
            total = effects[b] + total[..., home]
        return total


@dataclass(frozen=True, slots=True)
class GroupLayout:
    """A likelihood in which no part reads two groups of one block, so that all of a block's groups move at once."""

    likelihood: Likelihood
    blocks: tuple[Block, ...]
    ties: tuple[Tie, ...]
    nests: tuple[Nest, ...]
    weights: Floats
    backend: Backend = NUMPY

    @property
    def shared(self) -> int:
        return self.likelihood.density.transform.shared

    @property
    def coefficients(self) -> Ints:
        """The places of the structural values other than the groups' sds, correlations and confusion matrices."""
        transform = self.likelihood.density.transform
        sds = {int(place) for effects in transform.effects for place in transform.scalars.order[effects.sds]}
        return np.array([place for place in range(len(transform.scalars.origin)) if place not in sds], int)

    def structure(self, shared: Floats) -> tuple[Floats, Floats]:
        """The parameters with every effect at zero, and the log prior of the structural values."""
        transform = self.likelihood.density.transform
        params, prior, other = transform.forward(NUMPY, np.hstack([shared, np.zeros((len(shared), transform.local))]))
        with np.errstate(all="ignore"):
            return params, prior + other + self.likelihood.density.external(NUMPY, params)

    def roots(self, params: Floats) -> list[Floats]:
        return [block.root(params) for block in self.blocks]

    def in_batches(self, function: Callable[[Floats], Floats], points: Floats) -> Floats:
        """So that the parts of many points are never all held at once."""
        size = max(int(BATCH_WORK / self.likelihood.work), 2)
        return np.concatenate([function(chunk) for chunk in np.split(points, range(size, len(points), size))])

    def parts(self, params: Floats) -> Floats:
        """The log likelihoods, as [batch, part]."""

        def evaluated(chunk: Floats) -> Floats:
            with np.errstate(all="ignore"):
                return np.asarray(
                    np.hstack(self.likelihood.density.terms(self.backend, spaced(chunk), {})) * self.weights
                )

        return in_chunks(evaluated, params, max(int(CHUNK_WORK / self.likelihood.work), 1))


def lay_out_groups(likelihood: Likelihood) -> GroupLayout | None:
    """None if some part reads two groups of a block, as a site seen by several observers does.

    Also if latents are sampled.
    """
    density = likelihood.density
    if density.sampled:
        return None
    transform, weights = density.transform, np.concatenate(density.weights)
    slot_of, blocks = np.argsort(transform.order), []
    parts, read = map(np.concatenate, zip((np.empty(0, int),) * 2, *_reads(density), strict=True))
    for effects in transform.effects:
        first = len(slot_of) - transform.local + effects.first
        terms, count = effects.centring.shape
        slots = slot_of[first : first + terms * count].reshape(terms, count)
        group_of, owners = np.full(len(slot_of), -1), np.full(len(weights), count)
        group_of[slots] = np.arange(count)
        readers, groups = parts[group_of[read] >= 0], group_of[read][group_of[read] >= 0]
        owners[readers] = groups
        if (owners[readers] != groups).any():
            return None
        factor = None if effects.factor is None else slot_of[effects.factor]
        blocks.append(Block(effects.terms, slots, slot_of[effects.sds], factor, effects.units, owners))
    # A block with an sd that is fixed at zero cannot follow a tie.
    start = transform.forward(NUMPY, np.zeros((1, density.size)))[0][0]
    ties = [tie for tie in _ties(blocks) if all(start[blocks[b].sds].all() for b, _, _ in tie.sides)]
    movable = [bool(start[block.sds].all()) for block in blocks]
    return GroupLayout(likelihood, tuple(blocks), tuple(ties), tuple(_nests(blocks, movable)), weights)


def _reads(density: JointDensity) -> Iterator[tuple[Ints, Ints]]:
    """Parts, numbered as `JointDensity.terms` lays them out, each beside a slot that it reads."""
    starts = iter(np.cumsum([0, *map(len, density.weights)]))
    for factor, weights in zip(density.direct, density.weights, strict=False):
        yield from _factor_reads(factor, next(starts) + np.arange(len(weights)))
    rows, units, into_units = density.rows, density.units, density.into_units
    if rows and not into_units:
        yield from _stage_reads(rows, next(starts) + np.arange(len(density.weights[len(density.direct)])))
    if units:
        parts = next(starts) + np.arange(len(density.weights[-1]))
        yield from _stage_reads(units, parts)
        if rows and into_units:
            yield from _stage_reads(rows, parts[into_units.owners])


def _stage_reads(stage: Stage, parts: Ints) -> Iterator[tuple[Ints, Ints]]:
    for factor in (*stage.linear, *stage.others):
        yield from _factor_reads(factor, parts)


def _factor_reads(factor: Factor, parts: Ints) -> Iterator[tuple[Ints, Ints]]:
    """`parts` is the part of each of the factor's owners."""
    places, owners = factor.pool.links(len(parts))
    for argument in factor.arguments.values():
        columns = [piece.slots for piece in argument.pieces if piece.slots is not None]
        for slots in [*columns, *([] if argument.slots is None else argument.slots[:, None])]:
            yield parts[owners], slots[places % len(slots)]


def _ties(blocks: list[Block]) -> Iterator[Tie]:
    for (a, one), (b, other) in combinations(enumerate(blocks), 2):
        crossed = [np.zeros(block.groups, int) for block in (one, other)]
        clusters = _nesting(one, other) or _nesting(other, one)[::-1] or crossed
        for (i, term), (j, same) in product(enumerate(one.terms), enumerate(other.terms)):
            if term == same:
                yield Tie(((a, i, clusters[0]), (b, j, clusters[1])), int(max(map(np.max, clusters))) + 1)


def _nests(blocks: list[Block], movable: list[bool]) -> list[Nest]:
    nests: list[Nest] = []
    for b in sorted(range(len(blocks)), key=lambda b: -blocks[b].groups):
        for i, nest in enumerate(nests if len(blocks[b].terms) == 1 and movable[b] else ()):
            inner = blocks[nest.blocks[-1]]
            alike = inner.terms == blocks[b].terms and np.array_equal(inner.is_read, blocks[b].is_read)
            if alike and movable[nest.blocks[-1]] and (nesting := _nesting(blocks[b], inner)):
                nests[i] = Nest((*nest.blocks, b), (*nest.homes, nesting[1]), (*nest.sizes, blocks[b].groups))
                break
        else:
            nests.append(Nest((b,)))
    return nests


def _nesting(outer: Block, inner: Block) -> list[Ints]:
    """The outer group of each block's groups, if the inner ones nest."""
    both = outer.is_read & inner.is_read
    home = np.zeros(inner.groups, int)
    home[inner.owners[both]] = outer.owners[both]
    return [np.arange(outer.groups), home] if (home[inner.owners[both]] == outer.owners[both]).all() else []
