"""Reading the TOML files that people write: studies and policies."""

import tomllib
from typing import TypeVar

import msgspec

from ppdm import files
from ppdm.errors import InputError

T = TypeVar("T")


def read_toml(path: files.PathLike, what: str, shape: type[T], hint: str) -> T:
    """Read a file into `shape`. An unknown key is an error: it may be a misspelt guard."""
    data = files.read(path, what)
    try:
        return msgspec.convert(tomllib.loads(data.decode("utf-8-sig")), shape)
    except UnicodeDecodeError:
        raise InputError(f"Cannot read {what} {path}.", hint="Save it as UTF-8 text.") from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"Cannot use {what} {path}: {error}.", hint=hint) from None
