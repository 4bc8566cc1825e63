"""How every ppdm process starts, reports a failure and ends."""

import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from ppdm.cli import terminal
from ppdm.errors import InputError, PpdmError

INTERNAL_ERROR = 70  # EX_SOFTWARE of sysexits.h; 1 is taken by a failed audit.


class Stopped(BaseException):
    """Ctrl-C or SIGTERM. Unlike KeyboardInterrupt, it passes through the argument parser."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


class Failure(NamedTuple):
    """All that may be said about an error."""

    status: int
    message: str
    hint: str = ""


class Failed(Exception):
    """A failure that another process of a rehearsal has already put into words."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def prepare() -> None:
    """Call before numpy is imported."""
    # The protocols use no BLAS, and starting its threads costs more than a small job.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    terminal.prepare()
    # Python's own report of an error in a background thread would quote its text.
    threading.excepthook = lambda failed: complain(explain(failed.exc_value or failed.exc_type()))


def stop_on(*signals: signal.Signals) -> None:
    """Unwind on these signals, so that peers are told and drafts are removed."""

    def stop(number: int, frame: object) -> NoReturn:
        signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
        raise Stopped(number)

    for number in signals:
        signal.signal(number, stop)


def explain(error: BaseException) -> Failure:
    """Put an error into words. Only ppdm's own messages are quoted: others may hold a value."""
    match error:
        case Failed():
            return error.failure
        case PpdmError():
            return Failure(error.status, error.message, error.hint)
        case Stopped():
            return Failure(error.status, "Stopped before the end.")
        case MemoryError():
            return Failure(
                InputError.status,
                "This machine ran out of memory.",
                "Use fewer rows or columns, or a machine with more memory.",
            )
    places = [
        f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno} in {frame.name}"
        for frame in traceback.extract_tb(error.__traceback__)[-8:]
    ]
    return Failure(
        INTERNAL_ERROR,
        f"Unexpected {type(error).__name__}. Its text is withheld, since it could quote your data.",
        "\n  ".join(["This is a fault in ppdm. Please report it with these lines:", *places]),
    )


def complain(failure: Failure) -> int:
    """Print a failure, and return its exit status."""
    terminal.tell(f"error: {failure.message}")
    for line in failure.hint.splitlines():
        terminal.tell(line)
    return failure.status


def leave(status: int) -> NoReturn:
    """End now: unloading numba is slow, and the threads of a stopped job may linger."""
    for stream in sys.stdout, sys.stderr:
        with suppress(OSError):
            stream.flush()
    os._exit(status)
