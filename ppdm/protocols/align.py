"""The job `align`: the identifiers that all owners hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.crypto.cuckoo import Indices
from ppdm.crypto.digests import digest
from ppdm.defaults import MAX_IDS
from ppdm.errors import GuardError, InputError
from ppdm.net.jobs import MIN_COUNT, Job, Opening, Party, Products, implements
from ppdm.net.receipts import Receipt
from ppdm.net.session import Session
from ppdm.protocols.intersection_shards import Listed, Shards
from ppdm.protocols.keyed_shards import runs
from ppdm.tables import arrays
from ppdm.tables.arrays import Mask
from ppdm.tables.partitions import Partitioned, changed, read_partitioned
from ppdm.tables.pieces import Pieces, by_bucket, pieces_for
from ppdm.tables.reading import TableLike
from ppdm.tables.sorting import sorted_rows
from ppdm.tables.table import Table
from ppdm.tables.values import name_list

_COMMON, _COUNT = "common identifiers", "overlap"

ALIGN_OPENINGS = (
    Opening(
        _COMMON,
        to="all owners",
        what="the identifiers that all owners hold, or only that they are fewer than min_count",
    ),
)

ALIGN = Job(
    name="align",
    summary="Find the identifiers that all owners hold.",
    opens=(
        *ALIGN_OPENINGS,
        Opening(
            _COUNT,
            to="all owners",
            what="how many identifiers all owners hold, or only that they are fewer than min_count",
            when="count",
        ),
    ),
    hidden="identifiers that some owner lacks, which owner lacks them, and all other columns",
    gives_away="An owner who lists guessed identifiers learns which of them all the others hold. "
    "Row counts are public, and `max_ids` caps them.",
    cost=lambda rows, columns, owners: rows * (130 if owners == 2 else 220 * owners),
    many_transfers=True,
)


@dataclass(frozen=True)
class Identifiers:
    """One owner's identifier columns, and the keys of the rows that have no blank in them."""

    table: Partitioned
    keys: Pieces[Listed]


@dataclass(frozen=True)
class AlignResult:
    count: int
    """How many identifiers all owners hold."""
    table: Table | Partitioned | None
    """My rows for them, in the order common to all owners. None if only the count was opened.

    They stay in partitions if the input was: iterate over `table.parts`."""
    id: tuple[str, ...]
    receipt: Receipt

    @property
    def ids(self) -> list[str] | list[tuple[str, ...]] | None:
        """The common identifiers in that order; tuples, for a key of several columns."""
        if self.table is None:
            return None
        tables = list(read_partitioned(self.table).select(self.id).parts)
        columns: list[list[str]] = [
            [text for table in tables for text in table.identifiers(name).to_pylist()]
            for name in self.id
        ]
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


@implements(ALIGN)
def align(
    session: Session,
    table: TableLike,
    *,
    id: str | Sequence[str],
    count: bool = False,
    min_count: int = MIN_COUNT,
    max_ids: int = MAX_IDS,
    ignore: Sequence[str] = (),
    products: Products = "auto",
) -> AlignResult:
    """Find the identifiers that all owners hold, or with `count` only how many they are.

    Learns:  Every owner learns them, if there are at least `min_count`, and each owner's row count.
    Assumes: Owners follow the protocol, though any of them may pool what they saw.
    Costs:   About 130 bytes per identifier for two owners, in some twenty rounds.
    """
    if min_count < 1:
        raise InputError("min_count must be at least 1.", hint=f"The default is {MIN_COUNT}.")
    whole = read_partitioned(table)
    mine = whole.drop(session.ignoring(whole, ignore))
    names = _names(mine, id)
    identifiers = read_identifiers(mine, names)
    settings = {
        "id_columns": len(names),
        "count": count,
        "min_count": min_count,
        "max_ids": max_ids,
        "products": products,
    }

    with session.job(ALIGN, settings=settings, table=mine.select(names)) as run:
        for owner, rows in run.rows.items():
            if rows > max_ids:
                raise GuardError(
                    f"{owner} brings {rows:,} identifiers, and the limit is {max_ids:,}.",
                    hint="So many could be guesses. If not, all state a higher --max-ids.",
                )
        common: Table | Partitioned | None = None
        if count:
            size = Shards.deal(session, identifiers.keys, run.rows).overlap(_COUNT, min_count)
            if size is None:
                raise _too_few(min_count)
        elif mine.whole:
            common = mine.header.take(common_rows(session, identifiers, run.rows, min_count))
            size = common.rows
        else:
            chosen, checksum = _match(session, identifiers, run.rows, min_count)
            common = sorted_rows(mine, chosen, partial(_texts, names=names))
            size = common.rows
            if sum(common.select(names).parts.map(_keyed, 0).map(_checksum)) % 2**64 != checksum:
                raise changed()
    return AlignResult(size, common, names, run.receipt)


def read_identifiers(table: Table | Partitioned, id: str | Sequence[str]) -> Identifiers:
    """Read a key of one or more columns. A row with a blank in it matches nothing."""
    table = read_partitioned(table)
    table = table.select(_names(table, id))
    keys = table.parts.zip(_keyed, table.starts[:-1])
    if len(keys) > 1:
        keys = keys.regroup(pieces_for(table.rows), _by_key, Listed.merge)
    keys = keys.keep()
    if repeats := [found for found in keys.map(_repeats) if found]:
        again, first, _ = min(repeats)
        raise InputError(
            f"{sum(count for *_, count in repeats):,} row(s) repeat an identifier: "
            f"{table.place(again)} repeats {table.place(first)}.",
            hint="Keep one row per identifier (see `ppdm clean`), or add a column to the key.",
        )
    return Identifiers(table, keys)


def common_rows(
    session: Session, identifiers: Identifiers, sizes: Mapping[Party, int], min_count: int
) -> Indices:
    """The rows of my whole table whose identifiers all owners hold, sorted by identifier.

    All owners get the same error if there are fewer than `min_count`.
    """
    rows = np.flatnonzero(_match(session, identifiers, sizes, min_count)[0])
    [table] = identifiers.table.parts
    order = pc.sort_indices(arrays.take(_texts(table, table.names), rows))
    return rows.take(arrays.to_numpy(order).astype(np.int64))


def _match(
    session: Session, identifiers: Identifiers, sizes: Mapping[Party, int], min_count: int
) -> tuple[Mask, int]:
    """Which of my rows are common, and a checksum of their keys."""
    chosen, checksums = np.zeros(identifiers.table.rows, bool), []

    def mark(found: Listed) -> None:
        chosen[found.rows] = True
        checksums.append(_checksum(found))

    if not Shards.deal(session, identifiers.keys, sizes).intersect(
        *ALIGN_OPENINGS, min_count, mark
    ):
        raise _too_few(min_count)
    return chosen, sum(checksums) % 2**64


def _texts(table: Table, names: Sequence[str]) -> pa.Array:
    parts = [table.identifiers(name) for name in names]
    if len(parts) == 1:
        return parts[0]
    # Lengths keep ("ab", "c") apart from ("a", "bc").
    pieces = [p.cast(pa.string()) for part in parts for p in (pc.binary_length(part), part)]
    return pc.binary_join_element_wise(*pieces, arrays.scalar(":"))


def _keyed(table: Table, first_row: int) -> Listed:
    texts = _texts(table, table.names)
    rows = np.flatnonzero(arrays.to_numpy(texts.is_valid())) + first_row
    return Listed(digest(texts.drop_null(), b"identifier"), rows)


def _by_key(listed: Listed, count: int) -> list[Listed]:
    return list(map(listed.take, by_bucket(listed.keys[:, 1], count)))


def _repeats(listed: Listed) -> tuple[int, int, int] | None:
    """The first row that repeats a key, the row that it repeats, and how many rows do so."""
    if np.diff(np.sort(listed.keys[:, 0])).all():
        return None
    order, starts = runs(listed.keys)
    rows = listed.rows[order]
    firsts = np.minimum.reduceat(rows, starts).repeat(np.diff(starts, append=len(rows)))
    if not (again := rows != firsts).any():
        return None
    earliest = rows[again].argmin()
    return int(rows[again][earliest]), int(firsts[again][earliest]), int(again.sum())


def _checksum(listed: Listed) -> int:
    return int(listed.keys[:, 0].sum())


def _names(table: Partitioned, id: str | Sequence[str]) -> tuple[str, ...]:
    names = name_list(id)
    if not names:
        raise InputError("No identifier column was named.", hint="Name one with --id.")
    return tuple(dict.fromkeys(map(table.find, names)))


def _too_few(min_count: int) -> GuardError:
    return GuardError(
        f"The owners have fewer than {min_count} identifier(s) in common, so none is opened.",
        hint="Check that all write their identifiers the same way: case and leading zeros count.",
    )
