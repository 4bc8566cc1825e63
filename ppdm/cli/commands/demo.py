"""`ppdm demo`: rehearse a job on a bundled example."""

import contextlib
import importlib
import pkgutil
import shlex
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ppdm.cli import demos
from ppdm.cli.options import START, Json
from ppdm.cli.program import invoke
from ppdm.cli.terminal import tell
from ppdm.errors import InputError

_EXAMPLES = sorted(module.name for module in pkgutil.iter_modules(demos.__path__))


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=START, context_settings={"ignore_unknown_options": True})(demo)


def demo(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[JOB] [ITS OPTIONS]",
            help=f"One of {', '.join(_EXAMPLES)}; reduct if none is named.",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Rehearse a job on a bundled example, with a process per party."""
    job, *extra = words if words and not words[0].startswith("-") else ["reduct", *(words or ())]
    if job not in _EXAMPLES:
        raise InputError(
            f"There is no example for {job}.", hint=f"Choose one of {', '.join(_EXAMPLES)}."
        )
    example = importlib.import_module(f"{demos.__name__}.{job}")
    with tempfile.TemporaryDirectory(prefix="ppdm-demo-") as folder:
        arguments = [*example.prepare(Path(folder)), *extra, *(["--json"] if json else [])]
        for line in *(example.__doc__ or "").splitlines(), "", f"$ ppdm {shlex.join(arguments)}":
            tell(line)
        with contextlib.chdir(folder):
            status = invoke(arguments)
    raise typer.Exit(status)
