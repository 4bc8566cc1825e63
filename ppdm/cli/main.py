"""The `ppdm` program: start, run one command line, and leave with the right status."""

import sys
from typing import NoReturn

from ppdm.cli import process


def main() -> NoReturn:
    process.prepare()
    process.stop_on_signals()
    try:
        # Imported here because every process of a rehearsal loads this module, and parses nothing.
        from ppdm.cli.program import invoke

        status = invoke(sys.argv[1:])
    except (Exception, process.Stopped) as error:
        status = process.complain(process.explain(error))
    process.leave(status)
