"""Refusing a workbook that would fill the memory, before the reader makes room for its cells.

The reader allocates the whole rectangle that a sheet's cells span, so one stray cell in a far
corner of a tiny file costs gigabytes.
"""

import posixpath
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from ppdm import limits
from ppdm.errors import InputError
from ppdm.tables.sizes import Meter

_BLOCK_BYTES = 2**24
_FEW_CELLS = 10**6
_EMPTINESS = 20  # A rectangle this many times what its filled rows and columns need has a stray.
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)><(?!/)')
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def check_archive(path: Path) -> None:
    """All but the oldest workbooks are zip files, which state what they unpack to."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        Meter(str(path)).count(size=sum(member.file_size for member in archive.infolist()))


def check_sheet(path: Path, name: str) -> None:
    """Look at where the cells of an .xlsx sheet are. Damage is left for the reader to report."""
    unreadable = zipfile.BadZipFile, KeyError, ElementTree.ParseError
    with suppress(*unreadable), zipfile.ZipFile(path) as archive:
        member = archive.getinfo(_member(archive, name))
        with archive.open(member) as xml:
            rows, columns = _filled(xml, member.file_size)
        if rows:
            height, width = max(rows), max(columns)
            if height * width > max(_FEW_CELLS, _EMPTINESS * len(rows) * len(columns)):
                raise InputError(
                    f"Sheet {name!r} of {path} has a stray cell far from the others: its values "
                    f"reach row {height} and column {width}.",
                    hint="Press Ctrl+End to find it. Delete its row and column, and save again.",
                )
            check_area(path, height, width)


def check_area(path: Path, height: int, width: int) -> None:
    if height * width > limits.MAX_SHEET_CELLS:
        raise InputError(
            f"The sheet of {path} spans {height:,} rows and {width:,} columns, and the limit is "
            f"{limits.MAX_SHEET_CELLS:,} cells.",
            hint="Delete any stray cell far from the table, or save the sheet as CSV.",
        )


def _member(archive: zipfile.ZipFile, name: str) -> str:
    """The file in the archive that holds the sheet of this name."""
    book, links = (
        ElementTree.fromstring(archive.read(each))
        for each in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    )
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    ids = {
        sheet.get("name"): value
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id")
    }
    return posixpath.join("/xl", targets[ids[name]]).lstrip("/")


def _filled(xml: IO[bytes], size: int) -> tuple[set[int], set[int]]:
    """The rows and columns that hold a value; none for a long sheet that says it is well filled."""
    block = xml.read(_BLOCK_BYTES)
    stated = _DIMENSION.search(block) if size > _BLOCK_BYTES else None
    if stated and _number(stated[1]) * int(stated[2]) <= min(size // 10, limits.MAX_SHEET_CELLS):
        return set(), set()
    rows, columns = set[bytes](), set[bytes]()
    while block:
        for column, row in _FILLED_CELL.findall(block):
            columns.add(column)
            rows.add(row)
        more = xml.read(_BLOCK_BYTES)
        block = more and block[-256:] + more  # A cell's tag may span two blocks.
    return set(map(int, rows)), set(map(_number, columns))


def _number(letters: bytes) -> int:
    """A is 1, and AA 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
