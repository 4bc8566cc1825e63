"""Rows as points, and the search that a site runs on its own rows in the clear.

A key is a squared distance shifted left, with a tie-break in the low bits, so that ordering keys
applies the tie rule and the winners still say what they are.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ppdm.errors import ProtocolError
from ppdm.neighbors.joins import Ints, expand, starts

CELLS = 1 << 20
"""About how many pairs of a query and a row are in memory at once."""


@dataclass(frozen=True)
class Points:
    """A row per point: its numbers in whole units, and a salted digest of each category."""

    numbers: Ints
    tags: NDArray[np.uint64]
    mismatch: int
    """What one unequal category adds to a squared distance."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | Ints) -> "Points":
        return Points(self.numbers[rows], self.tags[rows], self.mismatch)

    def as_matrix(self) -> Ints:
        return np.hstack([self.numbers, self.tags.view(np.int64)])

    def like(self, matrix: Ints) -> "Points":
        """The points of another owner's `as_matrix`, in the same features as these."""
        numbers, tags = np.hsplit(matrix, [self.numbers.shape[1]])
        if tags.shape[1] != self.tags.shape[1] or numbers.shape[1] != self.numbers.shape[1]:
            raise ProtocolError("The queries do not have the agreed columns.")
        return Points(numbers, tags.astype(np.uint64), self.mismatch)

    @property
    def norms(self) -> Ints:
        return np.asarray(np.einsum("ij,ij->i", self.numbers, self.numbers))

    def distances(self, rows: "Points") -> Ints:
        """Squared distances, from each of these points to each of `rows`."""
        total = self.norms[:, None] + rows.norms - 2 * (self.numbers @ rows.numbers.T)
        for mine, theirs in zip(self.tags.T, rows.tags.T, strict=True):
            total += self.mismatch * (mine[:, None] != theirs)
        return np.asarray(total)


def spans(count: int, width: int, cells: int = CELLS) -> Iterator[slice]:
    """Cut `count` items of `width` cells each into runs of about `cells` cells."""
    size = max(1, cells // max(1, width))
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def rounded_down(distances: Ints, step: int) -> Ints:
    return distances if step == 1 else distances // step * step


def leading(sizes: Ints, k: int) -> Ints:
    """The places of the first k of each group, when groups of these sizes lie end to end."""
    group, rank = expand(np.minimum(sizes, k))
    return np.asarray(starts(sizes)[group] + rank)


def local_best(
    queries: Points, rows: Points, ties: Ints, tie_bits: int, groups: Ints, k: int, step: int = 1
) -> Ints:
    """Per query, the k least keys of each group of rows: group after group, each ascending.

    `ties` has an entry per row. Groups are numbered from 0.
    """
    sizes = np.bincount(groups)
    wanted = leading(sizes, k)
    order = np.argsort(groups, kind="stable")
    rows, ties = rows[order], ties[order]
    best = np.empty((len(queries), len(wanted)), np.int64)
    for some in spans(len(queries), len(rows)):
        keys = rounded_down(queries[some].distances(rows), step) << tie_bits | ties
        if len(sizes) == 1:
            keys = np.sort(np.partition(keys, wanted[-1])[:, : len(wanted)])
        elif len(sizes) < len(rows):
            ranking = np.lexsort((keys, np.broadcast_to(groups[order], keys.shape)))
            keys = np.take_along_axis(keys, ranking, axis=1)
        best[some] = keys[:, wanted]
    return best
