"""`ppdm align`: the identifiers that all owners hold."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ppdm import files
from ppdm.cli.clusters import ClusterOptions, check_outside
from ppdm.cli.options import JOBS, JobOptions, Tables, per_owner, with_options
from ppdm.cli.output import Report
from ppdm.cli.running import finish, run
from ppdm.defaults import MAX_IDS
from ppdm.errors import InputError
from ppdm.net.jobs import MIN_COUNT

if TYPE_CHECKING:
    from ppdm.net.session import Session
    from ppdm.protocols.align import AlignResult

_SHOWN = 10


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=JOBS)(align)


@with_options
def align(
    tables: Tables,
    options: JobOptions,
    cluster: ClusterOptions,
    id: Annotated[
        list[str],
        typer.Option(metavar="COLUMN", help="Identifier column. Repeat it for a composite key."),
    ],
    output: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Save your common rows, in order. Once per table."),
    ] = None,
    count: Annotated[bool, typer.Option("--count", help="Open only how many are common.")] = False,
    min_count: Annotated[int, typer.Option(help="Open nothing if fewer are common.")] = MIN_COUNT,
    max_ids: Annotated[int, typer.Option(help="Most rows an owner may bring.")] = MAX_IDS,
) -> None:
    """Find the identifiers that all owners hold, and show no others."""
    if count and output:
        raise InputError("--count opens no identifiers to save.", hint="Drop --count or --output.")
    files.check_outputs([*(output or ()), options.receipt], *tables)
    for path in output or []:
        check_outside(path, tables)
    settings = {"id": id, "count": count, "min_count": min_count, "max_ids": max_ids}
    parts = [
        partial(
            _part, source=table, output=path, options=options, cluster=cluster, settings=settings
        )
        for table, path in zip(tables, per_owner(output, tables, "--output"), strict=True)
    ]
    finish(run(parts, options)[0], options)


def _part(
    session: "Session",
    source: str,
    output: Path | None,
    options: JobOptions,
    cluster: ClusterOptions,
    settings: dict[str, Any],
) -> Report:
    from ppdm.protocols.align import align

    with cluster.table(source, options.reading) as table:
        result = align(session, table, ignore=options.ignore, products=options.products, **settings)
        # A table in partitions may have more identifiers in common than one process can hold.
        ids = result.ids if options.json and (table.whole or output is None) else None
        lines = [f"common identifiers: {result.count:,}", *_saved_or_shown(result, output)]
    return Report({"count": result.count, "ids": ids}, lines, result.receipt)


def _saved_or_shown(result: "AlignResult", output: Path | None) -> Iterator[str]:
    from ppdm.tables.partitions import read_partitioned
    from ppdm.tables.writing import batch_writer

    if result.table is None:
        return
    common = read_partitioned(result.table)
    if output is not None:
        with batch_writer(output) as write:
            for part in common.parts:
                write(part)
        yield f"Your rows for them are in {output}, in the order common to all owners."
        return
    [first] = common.select(result.id).parts[:1]
    columns = [first.identifiers(name)[:_SHOWN].to_pylist() for name in result.id]
    yield from (f"  {', '.join(key)}" for key in zip(*columns, strict=True))
    if (more := result.count - len(columns[0])) > 0:
        yield f"  and {more:,} more: --output or --json gives them all"
