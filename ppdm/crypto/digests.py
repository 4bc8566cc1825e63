"""Keys: the 128-bit salted digests by which owners match values without showing them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ppdm.crypto.blake2 import hash_texts
from ppdm.crypto.kernels import kernel

Keys = NDArray[np.uint64]
"""One row of two words per key. Digests under different salts may be added to combine columns."""


def digest(texts: "pa.Array | Sequence[str]", salt: bytes) -> Keys:
    """The key of each text. An Arrow array must hold no nulls."""
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        array = texts.cast(pa.large_string())
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        _, ends, data = array.buffers()
        offsets = np.frombuffer(ends or bytes(8), np.int64)[array.offset :][: len(array) + 1].copy()
    else:
        encoded = [text.encode() for text in texts]
        data, offsets = b"".join(encoded), np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    content = np.frombuffer(data or b"", np.uint8)
    content.flags.writeable = False  # One array type, so that the kernel is compiled once.
    return hash_texts(content, offsets, salt)


class KeyIndex:
    """A hash table of distinct keys whose first words are uniformly random."""

    def __init__(self, keys: Keys) -> None:
        self._keys = np.ascontiguousarray(keys)
        self._cells = np.zeros(4 << len(keys).bit_length(), np.uint32)
        _insert(self._keys, self._cells)

    def find(self, wanted: Keys) -> NDArray[np.int64]:
        """The position of each wanted key, or -1."""
        positions = np.empty(len(wanted), np.int64)
        _find(self._keys, self._cells, np.ascontiguousarray(wanted), positions)
        return positions


@kernel
def _insert(keys: Keys, cells: NDArray[np.uint32]) -> None:
    mask = np.uint64(cells.size - 1)
    for position in range(len(keys)):
        at = keys[position, 0] & mask
        while cells[at]:
            at = (at + np.uint64(1)) & mask
        cells[at] = position + 1


@kernel
def _find(keys: Keys, cells: NDArray[np.uint32], wanted: Keys, out: NDArray[np.int64]) -> None:
    mask = np.uint64(cells.size - 1)
    for index in range(len(wanted)):  # No branch here, so that the cache misses overlap.
        out[index] = np.int64(cells[wanted[index, 0] & mask]) - 1
    for index in range(len(wanted)):
        low, high = wanted[index, 0], wanted[index, 1]
        at, position = low & mask, out[index]
        while position >= 0 and (keys[position, 0] != low or keys[position, 1] != high):
            at = (at + np.uint64(1)) & mask
            position = np.int64(cells[at]) - 1
        out[index] = position
