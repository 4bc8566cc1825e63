"""The job `align`: the identifiers that all owners hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.crypto.cuckoo import Indices
from ppdm.crypto.digests import KeyIndex, Keys, digest
from ppdm.errors import GuardError, InputError
from ppdm.net.jobs import MIN_COUNT, Job, Opening, Party, Products, implements
from ppdm.net.receipts import Receipt
from ppdm.net.session import Session
from ppdm.protocols.group import Group
from ppdm.protocols.intersection import intersect, overlap
from ppdm.tables.reading import TableLike, read_table
from ppdm.tables.table import Table

MAX_IDS = 10_000_000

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
            what="in place of the identifiers, their number, or only that it is under min_count",
            when="count",
        ),
    ),
    hidden="identifiers that some owner lacks, which owner lacks them, and all other columns",
    gives_away="An owner who lists guessed identifiers learns which of them all the others hold. "
    "Row counts are public, and `max_ids` caps them.",
    cost=lambda rows, columns, owners: rows * (130 if owners == 2 else 220 * owners),
)


@dataclass(frozen=True)
class Identifiers:
    """One owner's identifiers, blanks left out: their rows, their text and their keys."""

    rows: Indices
    texts: pa.Array
    keys: Keys


@dataclass(frozen=True)
class AlignResult:
    count: int
    """How many identifiers all owners hold."""
    table: Table | None
    """My rows for them, in the order common to all owners. None if only the count was opened."""
    id: tuple[str, ...]
    receipt: Receipt

    @property
    def ids(self) -> list[str] | list[tuple[str, ...]] | None:
        """The common identifiers in that order; tuples, for a key of several columns."""
        if self.table is None:
            return None
        parts: list[list[str]] = [self.table.identifiers(name).to_pylist() for name in self.id]
        return parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))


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
    mine = read_table(table).drop(ignore)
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
        if count:
            size = overlap(Group(session), identifiers.keys, run.rows, _COUNT, min_count)
            if size is None:
                raise _too_few(min_count)
            common = None
        else:
            common = mine.take(common_rows(session, identifiers, run.rows, min_count))
            size = common.rows
    return AlignResult(size, common, names, run.receipt)


def read_identifiers(table: Table, id: str | Sequence[str]) -> Identifiers:
    """Read a key of one or more columns. A row with a blank in it matches nothing."""
    parts = [table.identifiers(name) for name in _names(table, id)]
    texts = parts[0]
    if len(parts) > 1:  # Lengths keep ("ab", "c") apart from ("a", "bc").
        pieces = [p.cast(pa.string()) for part in parts for p in (pc.binary_length(part), part)]
        texts = pc.binary_join_element_wise(*pieces, ":")
    rows = np.from_dlpack(pc.indices_nonzero(texts.is_valid())).astype(np.int64)
    texts = texts.drop_null()
    keys = digest(texts, b"identifier")

    firsts = KeyIndex(keys).find(keys)
    if len(repeats := np.flatnonzero(firsts != np.arange(len(keys)))):
        first, again = (table.line(int(rows[at])) for at in (firsts[repeats[0]], repeats[0]))
        raise InputError(
            f"{len(repeats):,} row(s) repeat an identifier: line {again} repeats line {first}.",
            hint="Keep one row per identifier (see `ppdm clean`), or add a column to the key.",
        )
    return Identifiers(rows, texts, keys)


def common_rows(
    session: Session, identifiers: Identifiers, sizes: Mapping[Party, int], min_count: int
) -> Indices:
    """My rows whose identifiers all owners hold, sorted by identifier.

    All owners get the same error if there are fewer than `min_count`.
    """
    found = intersect(Group(session), identifiers.keys, sizes, _COMMON, min_count)
    if found is None:
        raise _too_few(min_count)
    found.sort()
    positions = pa.Array.from_buffers(pa.int64(), len(found), [None, pa.py_buffer(found)])
    order = np.from_dlpack(pc.sort_indices(identifiers.texts.take(positions)))
    return identifiers.rows[found[order]]


def _names(table: Table, id: str | Sequence[str]) -> tuple[str, ...]:
    names = [id] if isinstance(id, str) else id
    if not names:
        raise InputError("No identifier column was named.", hint="Name one with --id.")
    return tuple(table.find(name) for name in names)


def _too_few(min_count: int) -> GuardError:
    return GuardError(
        f"The owners have fewer than {min_count} identifier(s) in common, so none is opened.",
        hint="Check that all write their identifiers the same way: case and leading zeros count.",
    )
