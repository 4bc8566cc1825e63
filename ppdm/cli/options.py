"""The options that commands share, declared once.

A command takes a whole group as one parameter, such as `options: JobOptions`, and `with_options`
spreads the group's fields out on the command line.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from ppdm.errors import InputError

if TYPE_CHECKING:
    from ppdm.tables.table import Table

T = TypeVar("T")

# The panels of `ppdm --help`, in order. A command names its own as `rich_help_panel`.
START = "Try it"
JOBS = "Jobs that owners run together"
LOCAL = "Your own data"
STUDIES = "Studies"
PANELS = (START, JOBS, LOCAL, STUDIES)

# Strings, not paths: with --sql a table may be a database URL.
Tables = Annotated[
    list[str],
    typer.Argument(
        metavar="TABLE",
        help="Your table, or one table per owner to rehearse on this machine.",
        show_default=False,
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def _option(panel: str, flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel)


_reading = functools.partial(_option, "Reading tables")
_meeting = functools.partial(_option, "Meeting the others")
_protocol = functools.partial(_option, "Protocol and receipt")


@dataclass(frozen=True)
class Reading:
    """How to read a table."""

    encoding: Annotated[str, _reading("--encoding", "NAME", "Encoding of text files.")] = "utf-8"
    sheet: Annotated[str | None, _reading("--sheet", "NAME", "Sheet of a workbook.")] = None
    sql: Annotated[
        str | None, _reading("--sql", "QUERY", "Query for a SQLite file or a database URL.")
    ] = None

    def table(self, source: str | Path) -> "Table":
        from ppdm.tables.reading import read_table

        return read_table(source, encoding=self.encoding, sheet=self.sheet, query=self.sql)


@dataclass(frozen=True)
class Membership:
    """One's place in a study."""

    study: Annotated[
        Path | None, _meeting("--study", "FILE", "Study file that lists every party.")
    ] = None
    name: Annotated[str | None, _meeting("--as", "NAME", "Your name in the study.")] = None
    identity: Annotated[
        Path | None,
        _meeting("--identity", "FILE", "Your key, if not NAME.key beside the study or here."),
    ] = None
    wait: Annotated[
        float | None, _meeting("--wait", "SECONDS", "How long to wait for the others to come.")
    ] = None
    timeout: Annotated[
        float | None,
        _meeting("--timeout", "SECONDS", "Silence after which a peer counts as frozen."),
    ] = None


@dataclass(frozen=True)
class Invitation:
    """A meeting of two owners who have no study."""

    listen: Annotated[
        str | None, _meeting("--listen", "HOST:PORT", "Print an invite and wait for its holder.")
    ] = None
    advertise: Annotated[
        str | None,
        _meeting("--advertise", "HOST:PORT", "Address for the invite, if not that of --listen."),
    ] = None
    join: Annotated[
        str | None,
        _meeting("--join", "INVITE", "Accept an invite; - reads it from standard input."),
    ] = None


@dataclass(frozen=True)
class JobOptions:
    """What every job takes."""

    invitation: Invitation
    membership: Membership
    reading: Reading
    ignore: Annotated[
        Sequence[str], _reading("--ignore", "COLUMN", "Leave a column out. May be repeated.")
    ] = ()
    trust: Annotated[
        Literal["none", "dealer", "trusted"] | None,
        _protocol(
            "--trust",
            None,
            "Third party: none (the default), a dealer that sees sizes only, or a trusted one "
            "that sees the inputs.",
        ),
    ] = None
    products: Annotated[
        Literal["auto", "paillier", "ot"],
        _protocol("--products", None, "How scalar products are computed."),
    ] = "auto"
    receipt: Annotated[
        Path | None, _protocol("--receipt", "FILE", "Save the receipt to a new file.")
    ] = None
    allow_near_repeat: Annotated[
        bool,
        _protocol(
            "--allow-near-repeat",
            None,
            "Run although your table differs from an earlier one by only a few rows, which the "
            "two results may disclose.",
        ),
    ] = False
    json: Json = False


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give typer a parameter for each field of the command's dataclass parameters."""
    parameters = list(_spread(command))

    @functools.wraps(command)
    def spread_out(**values: Any) -> None:
        _gather(command, values)

    spread_out.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread_out.__annotations__ = {each.name: each.annotation for each in parameters}
    return spread_out


def _spread(target: Callable[..., Any], prefix: str = "") -> Iterator[inspect.Parameter]:
    for name, parameter in inspect.signature(target, eval_str=True).parameters.items():
        annotation = parameter.annotation
        if _is_group(annotation):
            yield from _spread(annotation, f"{prefix}{name}_")
            continue
        if getattr(annotation, "__origin__", None) == Sequence[str]:  # Typer knows only `list`.
            annotation = Annotated[list[str], *annotation.__metadata__]
            parameter = parameter.replace(default=[])
        yield parameter.replace(
            name=prefix + name, kind=parameter.KEYWORD_ONLY, annotation=annotation
        )


def _gather(target: Callable[..., T], values: dict[str, Any], prefix: str = "") -> T:
    return target(
        **{
            name: _gather(parameter.annotation, values, f"{prefix}{name}_")
            if _is_group(parameter.annotation)
            else values[prefix + name]
            for name, parameter in inspect.signature(target, eval_str=True).parameters.items()
        }
    )


def _is_group(annotation: Any) -> bool:
    return isinstance(annotation, type) and dataclasses.is_dataclass(annotation)


def per_owner(values: Sequence[T] | None, tables: Sequence[object], flag: str) -> list[T | None]:
    """Line up an option that is given once per table, or not at all."""
    if not values:
        return [None] * len(tables)
    if len(values) != len(tables):
        raise InputError(
            f"There are {len(tables)} table(s) but {len(values)} of {flag}.",
            hint=f"Give {flag} once per table, in the order of the tables.",
        )
    return list(values)
