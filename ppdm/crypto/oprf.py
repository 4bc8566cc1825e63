"""An oblivious pseudorandom function per slot (Kolesnikov, Kumaresan, Rosulek and Trieu, 2016).

The asker learns the function of each slot at the one key that it put there; the holder can evaluate
every slot's function at any key. Rows come from `iknp` at a width of 512 bits.
"""

import numpy as np

from ppdm.crypto.blake2 import hash_rows
from ppdm.crypto.cuckoo import Indices
from ppdm.crypto.iknp import Rows
from ppdm.crypto.kernels import kernel
from ppdm.crypto.okvs import Planes
from ppdm.crypto.streams import BlockCipher, Blocks, derive

WIDTH = 512
WORDS = WIDTH // 64

_CACHED_KEYS = 1 << 11


class Oprf:
    """The public parts, fixed by a fresh seed: the code and the hash."""

    def __init__(self, seed: bytes) -> None:
        self._seed = seed
        self._code = [BlockCipher(derive(seed, f"code {part}")) for part in range(WORDS // 2)]

    def code_words(self, keys: Blocks) -> Rows:
        words = np.empty((len(keys), len(self._code)), np.complex128)  # Moves whole blocks.
        for part, cipher in enumerate(self._code):
            words[:, part] = cipher(keys).view(np.complex128)[:, 0]
        return words.view(np.uint64)

    def of_own_rows(self, rows: Rows, first_slot: int, words: int) -> Planes:
        """The asker's outputs, for a run of slots."""
        slots = np.arange(first_slot, first_slot + len(rows), dtype=np.uint64)
        return self._hash(np.column_stack([rows, slots]), words)

    def of_keys(
        self, rows: Rows, first_slot: int, secret: Rows, keys: Blocks, slots: Indices, words: int
    ) -> Planes:
        """The holder's outputs for each key in each of its slots, in the order of `slots.flat`."""
        ways = slots.shape[1]
        out = np.empty((words, slots.size), np.uint64)
        for start in range(0, len(keys), _CACHED_KEYS):
            part = slice(start, start + _CACHED_KEYS)
            inputs = _inputs(rows, first_slot, secret, self.code_words(keys[part]), slots[part])
            out[:, ways * start : ways * part.stop] = self._hash(inputs, words)
        return out

    def _hash(self, inputs: Rows, words: int) -> Planes:
        parts = [
            hash_rows(inputs, min(8, words - done), derive(self._seed, f"output {done}"))
            for done in range(0, words, 8)
        ]
        return np.concatenate(parts)


@kernel
def _inputs(rows: Rows, first_slot: int, secret: Rows, code: Rows, slots: Indices) -> Rows:
    count, ways = slots.shape
    out = np.empty((count * ways, WORDS + 1), np.uint64)
    for key in range(count):
        for way in range(ways):
            row, entry = np.uint64(slots[key, way] - first_slot), np.uint64(key * ways + way)
            for word in range(WORDS):
                out[entry, word] = rows[row, word] ^ (code[key, word] & secret[word])
            out[entry, WORDS] = slots[key, way]
    return out
