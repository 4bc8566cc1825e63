"""An owner's columns as value counts, checked before the owners compare them. Nothing is sent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ppdm.errors import InputError
from ppdm.net.session import Session
from ppdm.protocols.declarations import Declaration, Declarations, declare
from ppdm.tables import arrays
from ppdm.tables.arrays import Mask
from ppdm.tables.numerals import PLAIN
from ppdm.tables.table import Table
from ppdm.tables.values import MISSING, fold

__all__ = ["Column", "Declarations", "Kind", "read_columns", "stated"]

Kind = Literal["empty", "text", "few numbers", "many numbers"]

FEW_NUMBERS = 16
_NUMBER = f"{PLAIN}|^[-+]?inf(inity)?$"
_PADDED_CODE = "^0[0-9]+$"


@dataclass(frozen=True)
class Column:
    """The distinct values of one's own column: canonical, sorted, and with synonyms applied."""

    name: str
    levels: list[str]
    spellings: list[str]
    counts: NDArray[np.int64]
    declared: Declaration
    is_target: bool
    case_sensitive: bool

    @cached_property
    def kind(self) -> Kind:
        if not self.filled.any():
            return "empty"
        if self.declared.vouched or (self.filled & ~self.numeric).any():
            return "text"
        if self.declared.cuts is not None or self.numeric.sum() > FEW_NUMBERS:
            return "many numbers"
        return "few numbers"

    @property
    def nearly_unique(self) -> bool:
        """Whether most rows have a value, and hardly two the same. Measurements may be so."""
        declared = self.declared
        if declared.include or declared.levels is not None or declared.cuts is not None:
            return False
        distinct, cells = int(self.filled.sum()), int(self.filled_counts.sum())
        unique = distinct >= max(5, 0.9 * cells) and 2 * cells >= int(self.counts.sum())
        return unique and (self.kind == "text" or self.is_target)

    @cached_property
    def filled(self) -> Mask:
        """Which levels are not `MISSING`."""
        return np.greater(arrays.lengths(self._texts), 0)

    @cached_property
    def numeric(self) -> Mask:
        """Which levels are numbers."""
        return arrays.matches(self._texts, _NUMBER)

    @property
    def filled_counts(self) -> NDArray[np.int64]:
        return self.counts[self.filled]

    def floats(self) -> NDArray[np.float64]:
        """Each level's number, or NaN."""
        values = np.full(len(self.levels), np.nan)
        numbers = self._texts.filter(arrays.from_numpy(self.numeric))
        values[self.numeric] = arrays.to_numpy(numbers.cast(pa.float64()))
        return values

    def places(self) -> int:
        """The most decimal places that a number has."""
        point = arrays.to_numpy(pc.find_substring(self._texts, "."))
        return int((arrays.lengths(self._texts) - point - 1)[point >= 0].max(initial=0))

    def codes(self, table: Table) -> NDArray[np.int32]:
        """Each row's position in `levels`, or -1, in any table that has this column."""
        found = table.categories(self.name, case_sensitive=self.case_sensitive)
        if found.levels == self.levels:
            return found.codes
        return _positions(found.levels, self.declared.synonyms, self.levels)[found.codes]

    @cached_property
    def _texts(self) -> pa.Array:
        return arrays.strings(self.levels)


def read_columns(
    session: Session,
    table: Table,
    *,
    target: str | None = None,
    columns: Declarations | None = None,
    accept: Sequence[str] = (),
    include: Sequence[str] = (),
    case_sensitive: bool = False,
) -> dict[str, Column]:
    """Count and check every column of the table, under the study's and these declarations."""
    target = None if target is None else table.find(target)
    flags = {"accept": accept, "include": include}
    declared = declare(table, session.study_columns, columns or {}, flags, case_sensitive)
    found = {
        name: _count(table, name, declared[name], name == target, case_sensitive)
        for name in table.names
    }
    for column in found.values():
        _check(table, column)
    return found


def stated(columns: Mapping[str, Column]) -> dict[str, Any]:
    """The settings that make all owners read their columns alike."""
    return {
        "target": next((fold(name) for name, each in columns.items() if each.is_target), None),
        "case_sensitive": any(each.case_sensitive for each in columns.values()),
        "columns": {
            fold(name): each.declared
            for name, each in columns.items()
            if each.declared != Declaration()
        },
    }


def _count(
    table: Table, name: str, declared: Declaration, is_target: bool, case_sensitive: bool
) -> Column:
    found = table.categories(name, case_sensitive=case_sensitive)
    codes, levels, spellings = found.codes, found.levels, found.spellings
    if synonyms := declared.synonyms:
        spelling = dict(zip(levels, spellings, strict=True))
        levels = sorted({synonyms.get(level, level) for level in levels})
        spellings = [spelling.get(level, level) for level in levels]
        codes = _positions(found.levels, synonyms, levels)[codes]
    counts = np.bincount(codes, minlength=len(levels)).astype(np.int64)
    return Column(name, levels, spellings, counts, declared, is_target, case_sensitive)


def _positions(
    values: Sequence[str], synonyms: Mapping[str, str], levels: Sequence[str]
) -> NDArray[np.int32]:
    position = {level: index for index, level in enumerate(levels)}
    return np.array([position.get(synonyms.get(value, value), -1) for value in values], np.int32)


def _check(table: Table, column: Column) -> None:
    """Refuse cells that contradict the declaration, or the rest of their column."""

    def refuse(levels: Mask, problem: str, hint: str) -> None:
        if levels.any():
            place = table.place(int(levels[column.codes(table)].argmax()))
            raise InputError(f"Column {column.name!r} {problem} in {place}.", hint=hint)

    declared, words = column.declared, column.filled & ~column.numeric
    if column.is_target and column.kind == "empty":
        raise InputError(f"The target {column.name!r} is empty.", hint="Check the table.")
    if declared.levels is not None:
        allowed = {MISSING, *declared.levels}
        refuse(
            np.array([level not in allowed for level in column.levels], bool),
            "has a value that is not among its declared levels",
            "Correct the cell, or declare the value as a level or a synonym.",
        )
    elif declared.cuts is not None:
        refuse(words, "has cuts, but text", "Correct or empty the cell.")
    elif not declared.accept and _is_measured(column):
        # Taken as categories, its many numbers would tell almost all rows apart.
        refuse(
            words,
            "holds numbers, but text",
            "Correct or empty the cell, or --ignore the column. If the numbers are codes, all "
            "owners add --accept COLUMN.",
        )


def _is_measured(column: Column) -> bool:
    """Whether most cells are numbers, of many values, and none is a code like 007."""
    return bool(
        column.numeric.sum() > FEW_NUMBERS
        and 2 * column.counts[column.numeric].sum() > column.filled_counts.sum()
        and not arrays.matches(column._texts, _PADDED_CODE).any()
    )
