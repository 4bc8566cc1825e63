"""Extension of base transfers (Ishai, Kilian, Nissim and Petrank, 2003), at any width.

The receiver holds both seeds of each base transfer; the sender holds one, chosen by a bit of its
secret. For each code word c of the receiver, the sender ends with a row q and the receiver with
q ^ (c & secret). Words of all zeros or all ones give correlated transfers; pseudorandom words of
512 bits give an oblivious pseudorandom function.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdm.crypto.kernels import kernel
from ppdm.crypto.streams import Stream

Rows = NDArray[np.uint64]

_TILE = 32


class _Columns:
    """A bit matrix with one pseudorandom column per seed, read a run of rows at a time."""

    def __init__(self, seeds: Sequence[bytes]) -> None:
        self._streams = [Stream(seed) for seed in seeds]

    def next(self, count: int) -> Rows:
        size = 8 * _TILE * -(-count // (64 * _TILE))
        columns = np.empty((len(self._streams), size // 8), np.uint64)
        buffer = columns.reshape(-1).view(np.uint8).data
        for index, stream in enumerate(self._streams):
            stream.fill(buffer[index * size : (index + 1) * size])
        rows = np.empty((8 * size, len(self._streams) // 64), np.uint64)
        _transpose(columns, rows)
        return rows[:count]


class ExtensionReceiver:
    def __init__(self, zeros: Sequence[bytes], ones: Sequence[bytes]) -> None:
        self._zeros, self._ones = _Columns(zeros), _Columns(ones)

    def extend(self, words: Rows) -> tuple[Rows, Rows]:
        """The receiver's rows for these code words, and the message for the sender."""
        rows, message = self._zeros.next(len(words)), self._ones.next(len(words))
        message ^= rows
        message ^= words
        return rows, message


class ExtensionSender:
    def __init__(self, choices: NDArray[np.bool_], seeds: Sequence[bytes]) -> None:
        self.secret: Rows = np.packbits(choices, bitorder="little").view(np.uint64)
        self._chosen = _Columns(seeds)

    def extend(self, message: Rows) -> Rows:
        rows = self._chosen.next(len(message))
        _correct(rows, message, self.secret)
        return rows


@kernel
def _correct(rows: Rows, message: Rows, secret: Rows) -> None:
    for row in range(rows.shape[0]):
        for word in range(rows.shape[1]):
            rows[row, word] ^= message[row, word] & secret[word]


@kernel
def _transpose(columns: Rows, rows: Rows) -> None:
    """Transpose a bit matrix, _TILE squares of 64 by 64 bits at a time."""
    tile = np.empty((64, _TILE), np.uint64)
    for start in range(0, columns.shape[1], _TILE):
        for group in range(rows.shape[1]):
            for line in range(64):
                source = columns[64 * group + line, start:]
                for lane in range(_TILE):
                    tile[line, lane] = source[lane]
            mask, half = np.uint64(0xFFFFFFFF), 32
            while half:
                shift = np.uint64(half)
                for line in range(64):
                    if not line & half:
                        low, high = tile[line], tile[line + half]
                        for lane in range(_TILE):
                            swap = ((low[lane] >> shift) ^ high[lane]) & mask
                            low[lane] ^= swap << shift
                            high[lane] ^= swap
                half //= 2
                mask ^= mask << np.uint64(half)
            for lane in range(_TILE):
                target = rows[64 * (start + lane) :]
                for line in range(64):
                    target[line, group] = tile[line, lane]
