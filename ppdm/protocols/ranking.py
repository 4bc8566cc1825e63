"""The smallest of shared keys, along the last axis. No comparison is ever opened.

Inside, an entry is a row: its key first, then whatever is carried along with it.
"""

import math
from collections.abc import Callable

import numpy as np

from ppdm.protocols.arithmetic import select, to_ring
from ppdm.protocols.compare import equal, is_negative
from ppdm.protocols.group import Bits, Group, Ring
from ppdm.protocols.logic import all_, not_

_Order = Callable[[Ring], Bits]
"""From the differences of entries: whether the first of the two comes strictly earlier."""

_FREE_COMPARISONS = 1 << 14
"""Divided by the cube of the number of owners: this many cost about as much as waiting a round."""


def minimum(group: Group, keys: Ring, bits: int, carry: Ring | None = None) -> tuple[Ring, Ring]:
    """The smallest key, the earliest if several tie, and what it carries.

    Differences of keys must fit `bits` bits with their sign; results count modulo 2**bits.
    """
    best = _tournament(group, _entries(keys, carry), _by_key(group, bits), bits)
    return best[..., 0], best[..., 1:]


def argmin(
    group: Group, keys: Ring, bits: int, then: Ring | None = None, then_bits: int = 0
) -> Ring:
    """The position of the smallest key; ties go to the smallest `then`, then to the earliest."""
    positions = np.broadcast_to(group.constant(np.arange(keys.shape[-1])), keys.shape)

    def by_both(gaps: Ring) -> Bits:
        tie_break = to_ring(group, is_negative(group, gaps[..., 1], then_bits), bits)
        return is_negative(group, gaps[..., 0] - tie_break, bits)

    if then is None:
        entries, order = np.stack([keys, positions], axis=-1), _by_key(group, bits)
    else:
        entries, order = np.stack([keys, then, positions], axis=-1), by_both
    return _tournament(group, entries, order, 64)[..., -1]


def smallest(
    group: Group, keys: Ring, k: int, bits: int, carry: Ring | None = None
) -> tuple[Ring, Ring]:
    """The k smallest keys in ascending order, and what they carry. Ties come in any order.

    Costs: About 1.3 comparisons per key for thousands of keys, and more for few.
    """
    best = _smallest(group, _entries(keys, carry), min(k, keys.shape[-1]), bits, bits)
    return best[..., 0], best[..., 1:]


def _entries(keys: Ring, carry: Ring | None) -> Ring:
    return keys[..., None] if carry is None else np.concatenate([keys[..., None], carry], axis=-1)


def _by_key(group: Group, bits: int) -> _Order:
    return lambda gaps: is_negative(group, gaps[..., 0], bits)


def _beaten_by(group: Group, entries: Ring, order: _Order) -> Bits:
    """For each entry and each of the others: whether the other comes first."""
    count = entries.shape[-2]
    earlier, later = np.triu_indices(count, 1)
    overtakes = order(entries[..., later, :] - entries[..., earlier, :])
    beaten = np.empty((*entries.shape[:-1], count - 1), np.bool_)
    beaten[..., earlier, later - 1] = overtakes
    beaten[..., later, earlier] = not_(group, overtakes)
    return beaten


def _tournament(group: Group, entries: Ring, order: _Order, ring_bits: int) -> Ring:
    """Heats of two while there are many entries; larger heats, which save rounds, once few."""
    *outer, count, width = entries.shape
    while count > 1:
        spare = _FREE_COMPARISONS // len(group.members) ** 3 // max(1, math.prod(outer) * count)
        largest = max(2, 2 * spare + 1)
        levels = next(levels for levels in range(1, 64) if largest**levels >= count)
        size = next(size for size in range(2, largest + 1) if size**levels >= count)
        # Copies of the last entry fill the last heat; a copy never beats its original.
        seats = np.minimum(np.arange(-(-count // size) * size), count - 1)
        heats = entries.take(seats, axis=-2).reshape(*outer, len(seats) // size, size, width)
        wins = all_(group, not_(group, _beaten_by(group, heats, order))[..., 1:, :])
        gains = select(group, wins, heats[..., 1:, :] - heats[..., :1, :], ring_bits)
        entries = heats[..., 0, :] + gains.sum(axis=-2)
        count = entries.shape[-2]
    return entries[..., 0, :]


def _smallest(group: Group, entries: Ring, k: int, bits: int, ring_bits: int) -> Ring:
    """The k smallest lie in the k blocks whose own minima are smallest, so only those compete."""
    *outer, count, width = entries.shape
    if count <= 1 or not k:
        return entries[..., :k, :]
    if k == 1:
        return _tournament(group, entries, _by_key(group, bits), ring_bits)[..., None, :]
    if count <= 5 * k:
        beaten = _beaten_by(group, entries, _by_key(group, bits))
        ranks = to_ring(group, beaten, count.bit_length()).sum(axis=-1, dtype=np.uint64)
        places = group.constant(np.arange(k))[:, None]
        return _pick(
            group, equal(group, ranks[..., None, :], places, count.bit_length()), entries, ring_bits
        )

    size = math.isqrt(count // k)
    blocks = count // size
    whole = entries[..., : blocks * size, :].reshape(*outer, blocks, size, width)
    minima = _tournament(group, whole[..., :1], _by_key(group, bits), bits)
    numbers = group.constant(np.arange(blocks))
    numbered = _entries(minima[..., 0], np.broadcast_to(numbers[:, None], minima.shape))
    best = _smallest(group, numbered, k, bits, max(bits, blocks.bit_length()))[..., 1:]
    wanted = equal(group, best, numbers, blocks.bit_length())
    gathered = _pick(group, wanted, whole.reshape(*outer, blocks, size * width), ring_bits)
    finalists = [gathered.reshape(*outer, k * size, width), entries[..., blocks * size :, :]]
    return _smallest(group, np.concatenate(finalists, axis=-2), k, bits, ring_bits)


def _pick(group: Group, wanted: Bits, entries: Ring, ring_bits: int) -> Ring:
    """For each row of `wanted`, which has one bit set, the entry at that position."""
    options = np.broadcast_to(entries[..., None, :, :], (*wanted.shape, entries.shape[-1]))
    return np.asarray(select(group, wanted, options, ring_bits).sum(axis=-2))
