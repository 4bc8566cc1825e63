"""AES as a source of pseudorandom arrays and as a permutation of 128-bit blocks."""

import hashlib
import math
import secrets
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import DTypeLike, NDArray

SEED_BYTES = 16

Blocks = NDArray[np.uint64]
"""128-bit blocks: the last axis holds their two words."""

_ZEROS = memoryview(bytes(1 << 18))


def fresh_seed() -> bytes:
    return secrets.token_bytes(SEED_BYTES)


def derive(seed: bytes, purpose: str) -> bytes:
    """An independent seed for each purpose."""
    return hashlib.blake2b(purpose.encode(), key=seed, digest_size=SEED_BYTES).digest()


class Stream:
    """AES in counter mode. It never rewinds; two streams with one seed give the same draws."""

    def __init__(self, seed: bytes | None = None) -> None:
        key = algorithms.AES(fresh_seed() if seed is None else seed)
        self._encrypt = Cipher(key, modes.CTR(bytes(16))).encryptor().update_into

    def fill(self, out: memoryview) -> None:
        for start in range(0, len(out), len(_ZEROS)):
            self._encrypt(_ZEROS[: len(out) - start], out[start:])

    def array(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint64) -> NDArray[Any]:
        out = np.empty(shape, dtype)
        self.fill(out.reshape(-1).view(np.uint8).data)
        return out

    def bits(self, shape: int | tuple[int, ...]) -> NDArray[np.bool_]:
        count = shape if isinstance(shape, int) else math.prod(shape)
        packed = self.array(-(-count // 8), np.uint8)
        return np.unpackbits(packed, count=count).view(np.bool_).reshape(shape)

    def permutation(self, n: int) -> NDArray[np.int64]:
        return np.argsort(self.array(n))


class BlockCipher:
    """AES applied to each block on its own."""

    def __init__(self, key: bytes) -> None:
        self._encrypt = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update_into

    def __call__(self, blocks: Blocks) -> Blocks:
        out = np.empty(blocks.size + 2, np.uint64)  # The library asks for a spare block.
        source = np.ascontiguousarray(blocks).reshape(-1)
        self._encrypt(source.view(np.uint8).data, out.view(np.uint8).data)
        return out[:-2].reshape(blocks.shape)
