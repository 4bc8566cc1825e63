"""Find the commands and hand a command line to the one it names."""

import importlib
import pkgutil
from collections.abc import Sequence
from typing import Annotated

import typer
from typer.core import TyperGroup

from ppdm.cli import commands
from ppdm.cli.options import PANELS
from ppdm.errors import InputError
from ppdm.version import VERSION


def invoke(arguments: Sequence[str]) -> int:
    """Run a command line, given without the word `ppdm`, and return its exit status."""
    try:
        _build(arguments)(args=list(arguments), prog_name="ppdm")
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def require_job(arguments: Sequence[str]) -> None:
    """Refuse a command line whose command is not a job, without running it."""
    command = typer.main.get_command(_build(arguments))
    for word in arguments:
        if not isinstance(command, TyperGroup) or word not in command.commands:
            break
        command = command.commands[word]
    if not any("--listen" in parameter.opts for parameter in command.params):
        raise InputError(
            f"{arguments[0]} is not a job that owners run together.",
            hint="Put the job first, then its arguments. `ppdm --help` lists the jobs.",
        )


def _build(arguments: Sequence[str]) -> typer.Typer:
    app = typer.Typer(
        cls=_Program, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
    )
    app.callback()(_ppdm)
    modules = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    named = arguments[0].replace("-", "_") if arguments else None
    for module in [named] if named in modules else modules:
        importlib.import_module(f"{commands.__name__}.{module}").register(app)
    return app


class _Program(TyperGroup):
    """Lists the commands panel by panel, in the order of `PANELS`."""

    def list_commands(self, ctx: object) -> list[str]:
        def place(name: str) -> tuple[int, str]:
            panel = getattr(self.commands[name], "rich_help_panel", None)
            return PANELS.index(panel) if panel in PANELS else len(PANELS), name

        return sorted(self.commands, key=place)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ppdm {VERSION}")
        raise typer.Exit


def _ppdm(
    version: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_print_version),
    ] = False,
) -> None:
    """Get the answer of pooled tables without pooling them.

    Give a job every owner's table to rehearse it on this machine. For a real
    run, give only your own, with --listen, --join or --study.
    """
