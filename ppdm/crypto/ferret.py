"""Silent extension of correlated transfers: Ferret (Yang, Weng, Lan, Zhang and Wang, 2020).

A correlated transfer is a block q at the sender and q ^ choice * delta at the receiver. The lowest
bit of delta is 1 and of q is 0, so the receiver's lowest bit is its choice.

Sparse noise comes from half-trees (Guo et al., 2023), one noisy leaf in each; a public random code
with ten entries per row then adds earlier transfers to it (learning parity with noise).
"""

import numpy as np
from numpy.typing import NDArray

from ppdm.crypto.kernels import kernel
from ppdm.crypto.streams import BlockCipher, Blocks, Stream, derive

# The set that emp-ot publishes as ferret_b9; it puts the best known attack at 144 bits.
TREES = 2400
DEPTH = 9
_DIMENSION = 2**16
_WEIGHT = 10

BASE = _DIMENSION + TREES * DEPTH
"""One expansion turns this many transfers into TREES * 2**DEPTH."""

_EVEN = np.uint64(2**64 - 2)
_Places = NDArray[np.int64]


class Expansion:
    """One party's side of one expansion, computed a few trees at a time."""

    def __init__(self, base: Blocks, public_seed: bytes) -> None:
        self._secret = base[:_DIMENSION]
        self._levels = base[_DIMENSION:].reshape(TREES, DEPTH, 2)
        self._code = Stream(derive(public_seed, "code"))
        self._cipher = BlockCipher(derive(public_seed, "trees"))

    @property
    def trees_left(self) -> int:
        return len(self._levels)

    def send(self, trees: int, delta: Blocks) -> tuple[Blocks, Blocks]:
        """The sender's next transfers, and the message for the receiver."""
        message = self._take(trees)
        nodes = np.empty((1 << DEPTH, trees, 2), np.uint64)
        nodes[0] = Stream().array((trees, 2))
        nodes[1] = nodes[0] ^ delta
        message[0] ^= nodes[0]
        for level in range(1, DEPTH):
            message[level] ^= self._grow(nodes, level)
        return self._encode(nodes), message

    def receive(self, message: Blocks) -> Blocks:
        """The receiver's next transfers: its trees differ by delta at one leaf each."""
        trees = message.shape[1]
        levels = self._take(trees)
        goes_right = 1 - (levels[..., 0] & 1).astype(np.int64)
        levels ^= message
        nodes = np.empty((1 << DEPTH, trees, 2), np.uint64)
        nodes[:2] = levels[0]
        noisy = goes_right[0].copy()
        for level in range(1, DEPTH):
            _repair(nodes, levels[level] ^ self._grow(nodes, level), noisy, goes_right, level)
        transfers = self._encode(nodes)
        transfers[noisy * trees + np.arange(trees), 0] ^= np.uint64(1)
        return transfers

    def _take(self, trees: int) -> Blocks:
        taken, self._levels = self._levels[:trees], self._levels[trees:]
        return taken.transpose(1, 0, 2).copy()

    def _grow(self, nodes: Blocks, level: int) -> Blocks:
        """Give each node s the children H(s) and s ^ H(s); return each tree's sum of left ones."""
        flat = nodes.reshape(len(nodes), -1)
        mixed = np.empty((1 << level, flat.shape[1]), np.uint64)
        _mix(flat.reshape(-1), mixed.reshape(-1))
        sums = np.zeros(flat.shape[1], np.uint64)
        _split(flat, mixed, self._cipher(mixed), sums)
        return sums.reshape(-1, 2)

    def _encode(self, nodes: Blocks) -> Blocks:
        leaves = nodes.reshape(-1, 2)
        for start in range(0, len(leaves), 8192):
            part = leaves[start : start + 8192]
            picks = self._code.array(len(part) * _WEIGHT, np.uint16)  # Exactly _DIMENSION values.
            _add_code(part.reshape(-1), self._secret.reshape(-1), picks)
        return leaves


@kernel
def _mix(nodes: Blocks, out: Blocks) -> None:
    """The linear map that makes AES(x) ^ x circular correlation robust (Guo, Katz, Wang, Yu)."""
    for block in range(out.size // 2):
        out[2 * block] = nodes[2 * block] ^ nodes[2 * block + 1]
        out[2 * block + 1] = nodes[2 * block]


@kernel
def _split(nodes: Blocks, mixed: Blocks, encrypted: Blocks, sums: Blocks) -> None:
    count, width = mixed.shape
    left, right = nodes[:count].reshape(-1), nodes[count:].reshape(-1)
    plain, cipher = mixed.reshape(-1), encrypted.reshape(-1)
    for word in range(plain.size):
        hashed = plain[word] ^ cipher[word]
        right[word] = left[word] ^ hashed
        left[word] = hashed
        plain[word] = hashed
    while count > 1:  # Fold in halves, which keeps the loops long.
        count //= 2
        upper = plain[count * width :]
        for word in range(count * width):
            plain[word] ^= upper[word]
    for word in range(width):
        sums[word] = plain[word]


@kernel
def _repair(nodes: Blocks, errors: Blocks, noisy: _Places, goes_right: _Places, level: int) -> None:
    """Mend the two children of each tree's noisy node. One of them becomes the next."""
    for tree in range(len(noisy)):
        for child in (noisy[tree], noisy[tree] + (1 << level)):
            nodes[child, tree, 0] ^= errors[tree, 0]
            nodes[child, tree, 1] ^= errors[tree, 1]
        noisy[tree] += goes_right[level, tree] << level


@kernel
def _add_code(leaves: Blocks, secret: Blocks, picks: NDArray[np.uint16]) -> None:
    for leaf in range(leaves.size // 2):
        low, high = leaves[2 * leaf] & _EVEN, leaves[2 * leaf + 1]
        for entry in range(_WEIGHT):
            at = np.uint64(picks[_WEIGHT * leaf + entry]) << np.uint64(1)
            low ^= secret[at]
            high ^= secret[at + np.uint64(1)]
        leaves[2 * leaf], leaves[2 * leaf + 1] = low, high
