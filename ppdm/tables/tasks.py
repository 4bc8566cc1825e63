"""Steps as Dask tasks that show nothing: not in their names, their arguments or their errors."""

import pickle
import secrets
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from ppdm.errors import PpdmError
from ppdm.tables.pieces import Step, ready

T = TypeVar("T")


class Sealed:
    """A task's argument or result. Dask sees its size, and neither prints nor searches it."""

    def __init__(self, content: Any, error: PpdmError | None = None) -> None:
        self.content, self.error = content, error

    def __repr__(self) -> str:
        return "<sealed>"

    def __sizeof__(self) -> int:
        """Dask spills by this figure. Arrays are measured without being copied."""
        buffers: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(self.content, 5, buffer_callback=buffers.append)
        return len(rest) + sum(buffer.raw().nbytes for buffer in buffers)

    def open(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.content


class Remote(Step[T]):
    """A step that is a task of its own: either still to be submitted, or a Dask future."""

    def __init__(self, step: Step[T] | None = None, future: Any = None) -> None:
        self.step, self.future = step, future


class _Input(Step[Any]):
    """Where a task uses the result of another."""

    def __init__(self, position: int) -> None:
        self.position = position


class Graph:
    """Dask's graph for some steps. All that lies between two `Remote` steps is one task."""

    def __init__(self) -> None:
        self.tasks: dict[str, tuple[Any, ...]] = {}
        self._keys: dict[Step[Any], str] = {}

    def add(self, step: Step[Any]) -> str:
        """The key of a task that makes the step."""
        if step not in self._keys:
            own = step.step if isinstance(step, Remote) and step.step else step
            inputs: list[Any] = []
            detached = self._detach(own, inputs)
            self._keys[step] = key = task_name(own)
            self.tasks[key] = (perform, Sealed(detached), *inputs)
        return self._keys[step]

    def _detach(self, step: Any, inputs: list[Any]) -> Any:
        if isinstance(step, Remote):
            inputs.append(self.add(step) if step.step else step.future)
            return _Input(len(inputs) - 1)
        if isinstance(step, Step):
            return Step(step.function, *(self._detach(each, inputs) for each in step.arguments))
        return step


def task_name(step: Step[Any]) -> str:
    """The function's name and a random number. Dask's own names are hashes of the arguments."""
    function = getattr(step, "function", None)
    name = getattr(getattr(function, "func", function), "__name__", "step")
    return f"ppdm_{name.strip('_<>')}-{secrets.token_hex(16)}"


def perform(step: Sealed, *inputs: Any) -> Sealed:
    """The one function that workers run. It never raises, as Dask would log the error's text."""
    try:
        values = [each.open() if isinstance(each, Sealed) else each for each in inputs]
        return Sealed(_attach(step.content, values)())
    except PpdmError as error:
        return Sealed(None, type(error)(error.message, error.hint))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[-6:]
        places = ", ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
        return Sealed(
            None,
            PpdmError(
                f"Unexpected {type(error).__name__} on a worker. Its text is withheld, since it "
                "could quote your data.",
                hint=f"Please report it with these places: {places}.",
            ),
        )


def _attach(step: Any, values: Sequence[Any]) -> Any:
    if isinstance(step, _Input):
        return ready(values[step.position])
    if isinstance(step, Step):
        return Step(step.function, *(_attach(each, values) for each in step.arguments))
    return step
