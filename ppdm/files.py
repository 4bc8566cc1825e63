"""Writing files so that a failure leaves either the old content or the new."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ppdm.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def writing(path: PathLike, *, private: bool = False, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Open a temporary file that becomes `path` only if the block ends without an error.

    A `private` file can be read by its owner alone (mode 0600).
    """
    target = Path(path)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    mode = 0o600 if private else 0o666
    with _explained(target):
        file = open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
    try:
        with file:
            yield file
            with _explained(target):
                file.flush()
                os.fsync(file.fileno())
        with _explained(target):
            if not overwrite:
                # Claims the name. A hard link would too, but FAT and many shared drives have none.
                target.touch(mode, exist_ok=False)
            os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def write(path: PathLike, data: bytes, *, private: bool = False, overwrite: bool = True) -> None:
    """Write a whole file atomically."""
    with writing(path, private=private, overwrite=overwrite) as file:
        file.write(data)


def read(path: PathLike, what: str) -> bytes:
    """Read a whole file; `what` names it in the error, as in "the model"."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {what} {path}: {error.strerror}.", hint="Check the path."
        ) from None


def check_output(path: PathLike, *inputs: PathLike, mark: str = "") -> None:
    """Refuse, before any work is done, an output that has no folder or would replace an input.

    An output whose kind shows by a `mark` near its start replaces only a file of that kind.
    """
    target = Path(path)
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(
            f"Cannot write {target}: it is a folder, or its folder does not exist.",
            hint="Name a file in an existing folder.",
        )
    if target.exists() and any(os.path.exists(name) and target.samefile(name) for name in inputs):
        raise InputError(f"{target} is also an input.", hint="Choose another name for the output.")
    if mark and target.is_file():
        with _explained(target), target.open("rb") as file:
            start = file.read(1024)
        if start and mark.encode() not in start:
            raise InputError(
                f"{target} already holds another kind of file, which would be lost.",
                hint="Choose another name for the output, or delete that file first.",
            )


def check_outputs(outputs: Iterable[Path | None], *inputs: PathLike) -> None:
    """`check_output` for each output that is given, and refuse two that would be one file."""
    taken = set()
    for path in filter(None, outputs):
        check_output(path, *inputs)
        if (name := str(path.resolve()).casefold()) in taken:  # Many file systems ignore case.
            raise InputError(
                f"Two outputs have the same name, so they would be the same file: {path}.",
                hint="Give each output a file of its own.",
            )
        taken.add(name)


@contextmanager
def _explained(target: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise InputError(
            f"{target} already exists and is never overwritten.", hint="Choose another name."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror}.",
            hint="Check that the folder exists, is writable and has room.",
        ) from None
