"""An oblivious key-value store by random bands (Bienstock, Patel, Seo and Yeo, 2023).

An entry's value is the XOR of the cells that its band of 128 bits picks, from its start onwards.
Free cells are random, so a store of random values says nothing of its keys or their number.
"""

from collections.abc import Sequence

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ppdm.crypto.cuckoo import WAYS, Indices, draws
from ppdm.crypto.kernels import kernel
from ppdm.crypto.streams import BlockCipher, Blocks, Stream, derive
from ppdm.errors import PpdmError

_BAND = 128

Planes = NDArray[np.uint64]
"""One row per word of the values, one column per entry or cell."""


def cell_offsets(sizes: Sequence[int]) -> Indices:
    """Where each table's cells start: five for every four entries, and room for the last band."""
    return np.cumsum([0, *((WAYS + 1) * (size + 1) + _BAND for size in sizes)], dtype=np.int64)


def equations(
    keys: Blocks, starts: Indices, offsets: Indices, seed: bytes
) -> tuple[Indices, Blocks]:
    """The first cell and the band of every entry, numbered 4 * key + way."""
    lows = np.repeat(offsets[:-1], WAYS).reshape(-1, WAYS)
    firsts = draws(keys, derive(seed, "starts"), starts, lows, np.diff(offsets) - _BAND)
    bands = np.empty((len(keys), WAYS), np.complex128)  # Any 16-byte type moves whole blocks.
    for way in range(WAYS):
        bands[:, way] = BlockCipher(derive(seed, f"band {way}"))(keys).view(np.complex128)[:, 0]
    return firsts.reshape(-1), bands.view(np.uint64).reshape(-1, 2)


def encode(firsts: Indices, bands: Blocks, values: Planes, count: int) -> Planes:
    """`count` cells that decode to the given values."""
    cells = Stream().array((len(values), count + _BAND))  # A late pivot's window overhangs.
    pivots = np.zeros((count, 2), np.uint64)
    if not _eliminate(firsts, bands, values, pivots, cells):
        raise PpdmError("The keys did not fit their store.", hint="Run the job again.")
    _substitute(pivots, cells)
    return cells[:, :count]


def decode(firsts: Indices, bands: Blocks, cells: Planes) -> Planes:
    values = np.empty((len(cells), len(firsts)), np.uint64)
    _decode(firsts, bands, cells, values)
    return values


@kernel
def _eliminate(
    firsts: Indices, bands: Blocks, values: Planes, pivots: Blocks, cells: Planes
) -> bool:
    """Bring the equations to echelon form; a pivot's cell holds its right-hand side for now."""
    one, top = np.uint64(1), np.uint64(63)
    value = np.empty(len(values), np.uint64)
    for entry in range(len(firsts)):
        at, low, high = np.uint64(firsts[entry]), bands[entry, 0] | one, bands[entry, 1]
        for word in range(len(value)):
            value[word] = values[word, entry]
        while pivots[at, 0]:
            low ^= pivots[at, 0]
            high ^= pivots[at, 1]
            for word in range(len(value)):
                value[word] ^= cells[word, at]
            if not low | high:
                return False
            if not low:
                at, low, high = at + np.uint64(64), high, low
            skip = np.uint64(trailing_zeros(low))
            at, low, high = at + skip, (low >> skip) | (high << one << (top - skip)), high >> skip
        pivots[at, 0], pivots[at, 1] = low, high
        for word in range(len(value)):
            cells[word, at] = value[word]
    return True


@kernel
def _picked(cells: Planes, first: int, low: np.uint64, high: np.uint64) -> np.uint64:
    """The XOR of the cells that a band picks, without a branch so that it vectorises."""
    total, one, zero = np.uint64(0), np.uint64(1), np.uint64(0)
    at = np.uint64(first)
    for step in range(64):
        bit = np.uint64(step)
        near, far = cells[at + bit], cells[at + bit + np.uint64(64)]
        total ^= (near if low & (one << bit) else zero) ^ (far if high & (one << bit) else zero)
    return total


@kernel
def _substitute(pivots: Blocks, cells: Planes) -> None:
    for word in range(len(cells)):
        plane = cells[word]
        for at in range(len(pivots) - 1, -1, -1):
            if pivots[at, 0]:
                plane[at] = _picked(plane, at, pivots[at, 0], pivots[at, 1])


@kernel
def _decode(firsts: Indices, bands: Blocks, cells: Planes, out: Planes) -> None:
    for word in range(len(cells)):
        plane = cells[word]
        for entry in range(len(firsts)):
            low = bands[entry, 0] | np.uint64(1)
            out[word, entry] = _picked(plane, firsts[entry], low, bands[entry, 1])
