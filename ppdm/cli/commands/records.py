"""`ppdm records`: a site's store, and the questions that a registry asks of all sites."""

import typer

from ppdm.cli import records_global, records_local
from ppdm.cli.options import JOBS


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        help="Keep readings in a protected store, and count or fetch clusters over all sites.",
        no_args_is_help=True,
    )
    records_local.register(group)
    records_global.register(group)
    app.add_typer(group, name="records", rich_help_panel=JOBS)
