"""Standard output: a result for people, or as one JSON object."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ppdm.cli.terminal import plain

if TYPE_CHECKING:
    from ppdm.net.receipts import Receipt


@dataclass(frozen=True)
class Report:
    """A command's result as plain data: `fields` for --json, `lines` for people."""

    fields: Mapping[str, Any]
    lines: Sequence[str]
    receipt: "Receipt | None" = None


def show(report: Report, as_json: bool) -> None:
    """Print the result and then, for a job, its receipt."""
    fields, lines = dict(report.fields), list(report.lines)
    if report.receipt is not None:
        from ppdm.cli import receipts

        fields["receipt"] = receipts.fields(report.receipt)
        lines += ["", *receipts.lines(report.receipt)]
    print(_json(fields) if as_json else "\n".join(map(plain, lines)), flush=True)


def grid(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Lay rows out under a header, as lines for a `Report`. No cell is cut short."""
    from rich.cells import cell_len

    cells = [[plain(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]


def size(count: float) -> str:
    """A number of bytes, as in "1.2 MB"."""
    from rich.filesize import decimal

    return decimal(round(count))


def _json(fields: Mapping[str, Any]) -> str:
    import msgspec

    # Decimals become JSON numbers with all their digits; numpy's arrays and scalars have `tolist`.
    encoder = msgspec.json.Encoder(decimal_format="number", enc_hook=lambda array: array.tolist())
    text = encoder.encode(fields).decode()
    return re.sub(r"[^ -~]+", lambda found: json.dumps(found[0])[1:-1], text)
