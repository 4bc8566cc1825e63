"""Compiled loops: cached on disk, free of the interpreter lock, announced on first use."""

import logging
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core import event

_P = ParamSpec("_P")
_R = TypeVar("_R")

# Kernels work through many short-lived arrays. Once glibc has seen a block this large freed, it
# reuses their memory instead of faulting in new pages each time, which doubles their speed.
np.empty(31 << 20, np.uint8)


def kernel(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Compile a function with numba.

    The cache notices changes to the function's own file only, so a kernel calls no kernel of
    another file. Indices are not checked: callers pass arrays of matching sizes.
    """
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    return cast(Callable[_P, _R], compiled)


class _Notice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__
        if not self.given and module.startswith("ppdm."):
            self.given = True
            logging.getLogger("ppdm").warning("Compiling for this machine; later runs skip this.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Notice())


@kernel
def _nothing() -> None:
    pass


_nothing()  # The first call sets numba up. Do that now, and not while a peer waits.
