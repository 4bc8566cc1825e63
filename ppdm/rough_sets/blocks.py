"""One owner's rows, as the search for a reduct sees them: blocks with keys and counts.

A block is the rows that agree on a subset of the attributes. Its key is the sum of one salted
digest per attribute, so it is the same at every owner, and changing the subset by one attribute is
one addition or subtraction.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdm.crypto.digests import Keys, digest
from ppdm.protocols.group import Ring
from ppdm.rough_sets.attributes import Attribute
from ppdm.tables.table import Table

Subset = frozenset[int]
"""Positions among the conditions."""

Counted = tuple[Keys, Ring]
"""Distinct keys, and a row of counts for each."""


class Blocks:
    """The only holder of rows during a search. Equal rows are kept once, with their number."""

    def __init__(
        self, table: Table, conditions: Sequence[Attribute], decision: Attribute, salt: bytes
    ) -> None:
        attributes = [*conditions, decision]
        self._digests = [
            digest(attribute.levels, salt + position.to_bytes(4))
            for position, attribute in enumerate(attributes)
        ]
        codes = [attribute.codes(table) for attribute in attributes]
        keys = np.zeros((table.rows, 2), np.uint64)
        for digests, column in zip(self._digests, codes, strict=True):
            keys += digests.take(column, axis=0)
        order, starts = _runs(keys)
        self._counts = np.diff(starts, append=table.rows).astype(np.uint64)
        self._codes = [column[order[starts]] for column in codes]
        self._present, self._classes = np.unique(self._codes[-1], return_inverse=True)
        self._subset: Subset = frozenset()
        self._keys = np.zeros((len(starts), 2), np.uint64)

    def classes(self, width: int) -> Counted:
        """The key of each class, with a 1 in the column that `by_class` counts it in."""
        return self._digests[-1][self._present], np.eye(len(self._present), width, dtype=np.uint64)

    def by_class(self, subset: Subset, width: int) -> Counted:
        """The blocks of a subset, each with a count per class."""
        counts = np.zeros((len(self._counts), width), np.uint64)
        counts[np.arange(len(counts)), self._classes] = self._counts
        return _totals(self._keys_of(subset), counts)

    def sizes(self, subset: Subset, *, with_decision: bool = False) -> Counted:
        """The blocks of a subset, each with its number of rows."""
        keys = self._keys_of(subset)
        return _totals(keys + self._column(-1) if with_decision else keys, self._counts[:, None])

    def _keys_of(self, subset: Subset) -> Keys:
        """Move from the previous subset, which in a search differs by an attribute or two."""
        for position in subset - self._subset:
            self._keys += self._column(position)
        for position in self._subset - subset:
            self._keys -= self._column(position)
        self._subset = subset
        return self._keys

    def _column(self, position: int) -> Keys:
        return self._digests[position].take(self._codes[position], axis=0)


def _totals(keys: Keys, counts: Ring) -> Counted:
    order, starts = _runs(keys)
    return keys.take(order[starts], axis=0), np.add.reduceat(counts.take(order, axis=0), starts)


def _runs(keys: Keys) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """An order that brings equal keys together, and where in it each run of them starts."""
    order = np.argsort(keys[:, 0])
    changes = np.diff(keys.take(order, axis=0), axis=0) != 0
    if (changes[:, 1] & ~changes[:, 0]).any():  # Two keys share a first word, and may interleave.
        order = np.lexsort(keys.T)
        changes = np.diff(keys.take(order, axis=0), axis=0) != 0
    return order, np.flatnonzero(np.append(True, changes[:, 0] | changes[:, 1]))
