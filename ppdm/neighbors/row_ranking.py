"""The last step of `nearest`: add the asker's own part to the others', and rank its rows."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from ppdm.neighbors.elimination import Plan
from ppdm.neighbors.joins import Ints, expand
from ppdm.neighbors.points import Points, local_best, spans
from ppdm.neighbors.shape import Shape
from ppdm.neighbors.voting import batches, least_keys
from ppdm.net.jobs import Party
from ppdm.net.session import Session
from ppdm.protocols.group import Group, Ring, ring


@dataclass(frozen=True)
class RowRanking:
    """The targets that are in the join, and the asker's rows that they are compared with."""

    session: Session
    asker: Party
    plan: Plan
    shape: Shape
    k: int
    tuples: Ints
    """Each target's tuple."""
    targets: Ints | None
    """At the asker, each target's row."""

    def privately(
        self, points: Points, parts: Ints, measuring: Collection[Party], tie_bits: int, bits: int
    ) -> list[list[int]]:
        """Open to the asker its k nearest rows to each target, given shares of the others' parts.

        A key's low bits hold its row plus 1, and 0 for the target itself, which so comes first.
        """
        session, k = self.session, self.k
        if session.me != self.asker and session.me not in measuring:
            return []
        group = Group(session, {self.asker, *measuring})
        # Rows of one tuple differ only in the asker's part, so k + 1 of each are enough.
        columns, _ = expand(self.shape.counts[self.asker][self.plan.far[self.asker]])

        def blocks(batch: slice) -> Iterator[Ring]:
            keys = parts[np.ix_(self._near[batch], columns)] << tie_bits
            if self.targets is not None:
                rows, groups = self._rows()
                ties = (rows + 1) * (rows != self.targets[batch, None])
                asked = points[self.targets[batch]]
                keys += local_best(asked, points[rows], ties, tie_bits, groups, k + 1)
            return (ring(keys[:, block]) for block in spans(len(columns), len(keys)))

        best = []
        for batch in batches(len(self.tuples), 1 << tie_bits, k + 1):
            session.progress("Ranking rows", batch.start, len(self.tuples))
            nothing = np.zeros((batch.stop - batch.start, 0), np.uint64)
            best.append(least_keys(group, blocks(batch), k + 1, bits, nothing)[:, 1:])
        found = group.reveal(np.vstack(best), "nearest rows", to=[self.asker], bits=tie_bits)
        return [] if found is None else list((found.astype(np.int64) - 1).tolist())

    def openly(self, points: Points, parts: Ints) -> tuple[list[list[int]], Ints, Ints]:
        """At the asker, from the others' parts in the clear: the nearest rows to each target, its
        squared distance to every row, and the others' part of that. Rows outside the join get -1.
        """
        assert self.targets is not None
        rows, groups = self._rows()
        replies = np.full((len(self.targets), len(points)), -1)
        replies[:, rows] = parts[np.ix_(self._near, groups)]
        distances = np.where(replies < 0, -1, replies + points[self.targets].distances(points))
        found = []
        for target, row in zip(self.targets, distances, strict=True):
            others = rows[rows != target]
            found.append(others[np.argsort(row[others], kind="stable")[: self.k]].tolist())
        return found, distances, replies

    @property
    def _near(self) -> Ints:
        return np.searchsorted(self.plan.near[self.asker], self.tuples)

    def _rows(self) -> tuple[Ints, Ints]:
        """The asker's rows that are in the join, and the place of each among the far tuples."""
        mine, far = self.shape.mine, self.plan.far[self.asker]
        joined = np.isin(mine.groups, far)
        return mine.rows[joined], np.searchsorted(far, mine.groups[joined])
