"""BLAKE2b (RFC 7693) of many short messages at once; `hashlib` would cost a Python call each."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from ppdm.crypto.kernels import kernel

_Words = NDArray[np.uint64]

_LANES = 64
_IV = np.array(
    [
        *(0x6A09E667F3BCC908, 0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B, 0xA54FF53A5F1D36F1),
        *(0x510E527FADE682D1, 0x9B05688C2B3E6C1F, 0x1F83D9ABFB41BD6B, 0x5BE0CD19137E2179),
    ],
    np.uint64,
)
_SIGMA = np.array(
    [
        [int(digit, 16) for digit in order]
        for order in (
            *("0123456789abcdef", "ea489fd61c02b753", "b8c052fdae367194", "7931dcbe265a40f8"),
            *("905724afe1bc683d", "2c6a0b834d75fe19", "c51fed4a0763928b", "db7ec13950f4862a"),
            *("6fe9b308c2d714a5", "a2847615fb9e3cd0"),
        )
    ]
)


def hash_rows(rows: _Words, words: int, context: bytes) -> _Words:
    """The first `words` (at most 8) words of the digest of each row of at most 16 words.

    The result has one column per row.
    """
    out = np.empty((words, len(rows)), np.uint64)
    _hash_rows(_initial_state(context), rows, out)
    return out


def hash_texts(data: NDArray[np.uint8], offsets: NDArray[np.int64], context: bytes) -> _Words:
    """The first two words of the digest of each `data[offsets[i]:offsets[i + 1]]`, as rows."""
    out = np.empty((len(offsets) - 1, 2), np.uint64)
    _hash_texts(_initial_state(context), data, offsets, out)
    return out


def _initial_state(context: bytes) -> _Words:
    """Unkeyed BLAKE2b-512 whose salt and personalisation are the SHA-256 of the context."""
    parameters = bytes([64, 0, 1, 1]).ljust(32, b"\0") + hashlib.sha256(context).digest()
    return _IV ^ np.frombuffer(parameters, np.uint64)


@kernel
def _hash_rows(initial: _Words, rows: _Words, out: _Words) -> None:
    state, message = np.empty((16, _LANES), np.uint64), np.zeros((16, _LANES), np.uint64)
    begin = np.empty(16, np.uint64)
    for word in range(8):
        begin[word], begin[word + 8] = initial[word], _IV[word]
    begin[12] ^= np.uint64(8 * rows.shape[1])
    begin[14] = ~begin[14]
    for start in range(0, len(rows), _LANES):
        count = min(_LANES, len(rows) - start)
        for word in range(16):
            for lane in range(_LANES):
                state[word, lane] = begin[word]
        for lane in range(count):
            row = rows[start + lane]
            for word in range(row.size):
                message[word, lane] = row[word]
        _rounds(state, message)
        for word in range(len(out)):
            target = out[word, start:]
            for lane in range(count):
                target[lane] = initial[word] ^ state[word, lane] ^ state[word + 8, lane]


@kernel
def _hash_texts(
    initial: _Words, data: NDArray[np.uint8], offsets: NDArray[np.int64], out: _Words
) -> None:
    state, message = np.zeros((16, _LANES), np.uint64), np.empty((16, _LANES), np.uint64)
    chain = np.empty((8, _LANES), np.uint64)
    for start in range(0, len(out), _LANES):
        count = min(_LANES, len(out) - start)
        ends = offsets[start:]
        for word in range(8):
            for lane in range(_LANES):
                chain[word, lane] = initial[word]
        done, unfinished = 0, True
        while unfinished:
            unfinished = False
            for word in range(8):
                for lane in range(_LANES):
                    state[word, lane], state[word + 8, lane] = chain[word, lane], _IV[word]
                    message[word, lane] = message[word + 8, lane] = 0
            for lane in range(count):
                block = data[ends[lane] + done : min(ends[lane] + done + 128, ends[lane + 1])]
                for at in range(block.size):
                    message[at >> 3, lane] |= np.uint64(block[at]) << np.uint64(8 * (at & 7))
                state[12, lane] ^= np.uint64(done + block.size)
                if ends[lane] + done + 128 < ends[lane + 1]:
                    unfinished = True
                else:
                    state[14, lane] = ~state[14, lane]
            _rounds(state, message)
            for word in range(8):
                for lane in range(_LANES):
                    chain[word, lane] ^= state[word, lane] ^ state[word + 8, lane]
            for lane in range(count):
                if done == 0 or ends[lane] + done < ends[lane + 1]:
                    out[start + lane, 0], out[start + lane, 1] = chain[0, lane], chain[1, lane]
            done += 128


@kernel
def _rotate(word: np.uint64, places: int) -> np.uint64:
    return (word >> np.uint64(places)) | (word << np.uint64(64 - places))


@kernel
def _rounds(state: _Words, message: _Words) -> None:
    """The twelve rounds, on every lane side by side so that the compiler can vectorise them."""
    for turn in range(12):
        order = _SIGMA[turn % 10]
        for step in range(8):
            column, slant = step & 3, step >> 2
            aa, bb = state[column], state[4 + ((column + slant) & 3)]
            cc = state[8 + ((column + 2 * slant) & 3)]
            dd = state[12 + ((column + 3 * slant) & 3)]
            xx, yy = message[order[2 * step]], message[order[2 * step + 1]]
            for lane in range(state.shape[1]):
                a = aa[lane] + bb[lane] + xx[lane]
                d = _rotate(dd[lane] ^ a, 32)
                c = cc[lane] + d
                b = _rotate(bb[lane] ^ c, 24)
                a = a + b + yy[lane]
                d = _rotate(d ^ a, 16)
                c = c + d
                aa[lane], bb[lane], cc[lane], dd[lane] = a, _rotate(b ^ c, 63), c, d
