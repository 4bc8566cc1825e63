"""Paillier encryption in bulk, on `phe` keys.

The key holder encrypts with Damgård-Jurik-Nielsen randomisers, from fixed-base tables modulo p²
and q². Anyone else can only combine ciphertexts, and must `rerandomise` what it sends back.
Nothing here runs in constant time.
"""

import secrets
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TypeAlias

import gmpy2
import numpy as np
from numpy.typing import NDArray
from phe import PaillierPrivateKey, PaillierPublicKey

from ppdm.crypto.paillier_sizes import Comb, best_comb, best_window, check_key_bits
from ppdm.errors import ProtocolError

Integer: TypeAlias = gmpy2.mpz

_ONE = gmpy2.mpz(1)
_SIEVE_LIMIT = 1 << 18
_SIEVE_LENGTH = 1 << 12


class PublicKey:
    """A modulus, and what can be done to its ciphertexts without the factors."""

    def __init__(self, n: int) -> None:
        self.n = gmpy2.mpz(n)
        self.square = self.n * self.n
        self.size = (self.n.bit_length() + 7) // 8

    def to_bytes(self) -> bytes:
        return int(self.n).to_bytes(self.size, "big")

    @classmethod
    def from_bytes(cls, data: bytes, bits: int, sender: str) -> "PublicKey":
        n = int.from_bytes(data, "big")
        if n.bit_length() != bits or n % 2 == 0:
            raise _out_of_range(
                f"{sender} sent a Paillier key that is not an odd {bits}-bit number."
            )
        return cls(n)

    def dump(self, ciphertexts: Sequence[Integer]) -> bytes:
        """Write ciphertexts at a fixed width, so that their size says nothing."""
        return b"".join(ciphertext.to_bytes(2 * self.size, "big") for ciphertext in ciphertexts)

    def load(self, data: bytes, sender: str) -> list[Integer]:
        """Read what `dump` wrote, refusing anything but units modulo n²."""
        width = 2 * self.size
        ciphertexts = [
            gmpy2.mpz.from_bytes(data[start : start + width], "big")
            for start in range(0, len(data), width)
        ]
        product = _ONE
        for ciphertext in ciphertexts:
            product = product * ciphertext % self.n
        if max(ciphertexts) >= self.square or gmpy2.gcd(product, self.n) != 1:
            raise _out_of_range(f"{sender} sent a Paillier ciphertext that is out of range.")
        return ciphertexts

    def add(self, first: Integer, second: Integer) -> Integer:
        """Add the plaintexts of two ciphertexts."""
        return first * second % self.square

    def add_plain(self, ciphertext: Integer, plaintext: Integer) -> Integer:
        return ciphertext * (1 + plaintext * self.n) % self.square

    def shift(self, ciphertext: Integer, bits: int) -> Integer:
        """Multiply the plaintext by 2**bits."""
        return _power(ciphertext, _ONE << bits, self.square)

    def weighted_sum(
        self, ciphertexts: Sequence[Integer], weights: NDArray[np.uint64], bits: int
    ) -> Integer:
        """Add the plaintexts, each times its weight of at most `bits` bits (the bucket method)."""
        square = self.square
        window, _ = best_window(len(ciphertexts), bits)
        total = _ONE
        with gmpy2.context(allow_release_gil=True):
            for low in reversed(range(0, bits, window)):
                buckets = [_ONE] * (1 << window)
                digits = (weights >> np.uint64(low)) & np.uint64(len(buckets) - 1)
                for ciphertext, digit in zip(ciphertexts, digits.tolist(), strict=True):
                    if digit:
                        buckets[digit] = buckets[digit] * ciphertext % square
                for _ in range(window):
                    total = total * total % square
                # Bucket d is in d of these running products.
                running = _ONE
                for bucket in buckets[:0:-1]:
                    running = running * bucket % square
                    total = total * running % square
        return total

    def rerandomise(self, ciphertext: Integer) -> Integer:
        """Multiply by r**n for a uniform r, which leaves no trace of how the ciphertext was made.

        The key holder's fixed base would not do: it generates only part of the n-th powers.
        """
        return ciphertext * _power(_random_unit(self.n), self.n, self.square) % self.square


class PrivateKey:
    """A fresh key pair whose primes suit Damgård-Jurik-Nielsen. Threads may share it."""

    def __init__(self, bits: int) -> None:
        check_key_bits(bits)
        p = _random_prime(bits // 2)
        q = _random_prime(bits // 2, coprime_to=(p - 1) // 2)  # gcd(p - 1, q - 1) = 2
        self.public = PublicKey(p * q)
        self.phe = PaillierPrivateKey(PaillierPublicKey(int(p * q)), int(p), int(q))
        self._squares = p * p, q * q
        self._lift = gmpy2.invert(p * p, q * q)
        self._exponent_bits = bits // 2
        base = -(_random_unit(p * q) ** 2)
        self._bases = [_power(base, p * q, square) for square in self._squares]
        self._tables: list[FixedBase] = []
        self._expected = 0
        self._lock = threading.Lock()

    def expect(self, count: int) -> None:
        """Size the tables for `count` more encryptions, rebuilding them only when that pays."""
        with self._lock:
            self._expected += count
            comb = best_comb(self._exponent_bits, self._expected)
            if self._tables:
                saved = self._tables[0].comb.work_each - comb.work_each
                if saved * self._expected <= 2 * comb.entries:
                    return
            self._tables = [
                FixedBase(base, square, comb)
                for base, square in zip(self._bases, self._squares, strict=True)
            ]

    def encrypt(self, plaintexts: Sequence[Integer]) -> list[Integer]:
        """Encrypt integers modulo n, each under a fresh exponent of at least half n's length."""
        if not self._tables:
            self.expect(len(plaintexts))
        modulo_p, modulo_q = self._tables
        p_square, q_square = self._squares
        ciphertexts = []
        for plaintext in plaintexts:
            exponent = modulo_p.random_exponent()
            low, high = modulo_p.power(exponent), modulo_q.power(exponent)
            randomiser = low + (high - low) * self._lift % q_square * p_square
            ciphertexts.append(self.public.add_plain(randomiser, plaintext))
        return ciphertexts

    def decrypt(self, ciphertext: Integer) -> Integer:
        with gmpy2.context(allow_release_gil=True):
            return gmpy2.mpz(self.phe.raw_decrypt(int(ciphertext)))


class FixedBase:
    """Powers of one base by the comb method (Lim and Lee 1994).

    An exponent is written as `steps` rows of `tables` digits. Bit i of the digit in row s and
    table t stands for bit (t * teeth + i) * steps + (steps - 1 - s) of the exponent. Each bit of
    the exponent appears once, so uniform digits are a uniform exponent.
    """

    def __init__(self, base: Integer, modulus: Integer, comb: Comb) -> None:
        self.comb = comb
        self._modulus = modulus
        self._tables = []
        for _ in range(comb.tables):
            table = [_ONE]
            for _ in range(comb.teeth):
                table += [entry * base % modulus for entry in table]
                base = _power(base, _ONE << comb.steps, modulus)
            self._tables.append(table)

    def random_exponent(self) -> list[list[int]]:
        teeth, tables, steps = self.comb
        digits = np.frombuffer(secrets.token_bytes(2 * steps * tables), np.uint16) % (1 << teeth)
        rows: list[list[int]] = digits.reshape(steps, tables).tolist()
        return rows

    def power(self, exponent: list[list[int]]) -> Integer:
        modulus, tables = self._modulus, self._tables
        result = _ONE
        with gmpy2.context(allow_release_gil=True):
            for row in exponent:
                result = result * result % modulus
                for table, digit in zip(tables, row, strict=True):
                    result = result * table[digit] % modulus
        return result


def _power(base: Integer, exponent: Integer, modulus: Integer) -> Integer:
    with gmpy2.context(allow_release_gil=True):
        return gmpy2.powmod(base, exponent, modulus)


def _random_unit(n: Integer) -> Integer:
    while gmpy2.gcd(unit := gmpy2.mpz(secrets.randbelow(int(n))), n) != 1:
        pass
    return unit


def _random_prime(bits: int, coprime_to: Integer = _ONE) -> Integer:
    """A prime p = 3 mod 4 with its top two bits set, and p - 1 coprime to an odd number."""
    return next(
        candidate
        for candidate in _sieved_candidates(bits)
        if gmpy2.gcd(candidate - 1, coprime_to) == 1
        and _power(gmpy2.mpz(2), candidate - 1, candidate) == 1
        and gmpy2.is_prime(candidate, 30)
    )


def _sieved_candidates(bits: int) -> Iterator[Integer]:
    primes = _odd_primes()
    quarters = ((primes + 1) // 2) ** 2 % primes  # 1/4 modulo each prime
    repeating = int(np.searchsorted(primes, _SIEVE_LENGTH))
    while True:
        start = gmpy2.mpz(secrets.randbits(bits) | 3 << (bits - 2) | 3)
        remainders = np.array([int(start % prime) for prime in primes.tolist()])
        first_multiple = -remainders * quarters % primes  # as a step of 4 from the start
        alive = np.ones(_SIEVE_LENGTH, bool)
        alive[first_multiple[first_multiple < _SIEVE_LENGTH]] = False
        for first, prime in zip(first_multiple[:repeating], primes[:repeating], strict=True):
            alive[first::prime] = False
        for step in np.flatnonzero(alive).tolist():
            if (candidate := start + 4 * step).bit_length() == bits:
                yield candidate


@cache
def _odd_primes() -> NDArray[np.int64]:
    prime = np.ones(_SIEVE_LIMIT, bool)
    for factor in range(2, int(_SIEVE_LIMIT**0.5) + 1):
        if prime[factor]:
            prime[factor * factor :: factor] = False
    return np.flatnonzero(prime)[3:].astype(np.int64)


def _out_of_range(message: str) -> ProtocolError:
    return ProtocolError(message, hint="Check that both of you run an unmodified ppdm.")
