"""Base oblivious transfers on X25519 (Even, Goldreich and Lempel, 1985).

For each transfer the receiver shows a real public key and a decoy, ordered by its choice. The
sender derives a seed from each; the receiver can derive only the real one's.
"""

import hashlib
import secrets
from collections.abc import Iterable

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from ppdm.crypto.blinding import POINT_BYTES, PRIME, multiply, on_curve, split
from ppdm.crypto.streams import SEED_BYTES


class BaseSender:
    def __init__(self) -> None:
        self._key = X25519PrivateKey.generate()
        self.message = self._key.public_key().public_bytes_raw()

    def seeds(self, message: bytes) -> tuple[list[bytes], list[bytes]]:
        """The seeds of choice 0 and of choice 1, for each pair of keys in the message."""
        seeds = [_seed(index, self._key, point) for index, point in enumerate(split(message))]
        return seeds[0::2], seeds[1::2]


class BaseReceiver:
    def __init__(self, choices: Iterable[int]) -> None:
        self._keys: dict[int, X25519PrivateKey] = {}
        throwaway = X25519PrivateKey.generate()
        points: list[bytes] = []
        for choice in choices:
            key = self._keys[len(points) + choice] = X25519PrivateKey.generate()
            real, decoy = key.public_key().public_bytes_raw(), _decoy(throwaway)
            points += [decoy, real] if choice else [real, decoy]
        self.message = b"".join(points)

    def seeds(self, message: bytes) -> list[bytes]:
        return [_seed(index, key, message) for index, key in self._keys.items()]


def _decoy(throwaway: X25519PrivateKey) -> bytes:
    """A point of the prime-order subgroup whose logarithm nobody knows.

    Random bytes would betray the choice: only one in sixteen looks like a public key.
    """
    while not on_curve(u := secrets.randbelow(PRIME)):
        pass
    return multiply(throwaway, u.to_bytes(POINT_BYTES, "little"))


def _seed(index: int, key: X25519PrivateKey, point: bytes) -> bytes:
    secret = multiply(key, point)
    return hashlib.blake2b(index.to_bytes(4, "little") + secret, digest_size=SEED_BYTES).digest()
