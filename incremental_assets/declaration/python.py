"""The declaration of a Python source, and the `Checkpoint` that its function may yield."""

import inspect
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, SerializationInfo, WithJsonSchema

from incremental_assets.declaration.base import Strings
from incremental_assets.declaration.source import SourceSettings

Function = Callable[[dict[str, Any]], object]


class Checkpoint:
    """Yielded by a source's function to commit the rows that it has given so far, with its state as it stands.

    Example:
        yield page
        state["since"] = page[-1]["updated_at"]
        yield Checkpoint()
    """


def _function(value: Any) -> Any:
    if callable(value):
        return value
    module, _, name = str(value).partition(":")
    if not all(part.isidentifier() for part in f"{module}.{name}".split(".")) or module.endswith(".py"):
        raise ValueError(f"{value!r} names no function to import; write module:function, such as my_api:tickets")
    return value


def _name(function: str | Function) -> str:
    """Return a function's name, the same in every process. One that cannot be imported by it has <angle brackets>."""
    if isinstance(function, str):
        return function
    if isinstance(function, partial):
        return f"<{_name(function.func)}>"
    named: Any = function if hasattr(function, "__qualname__") else type(function)
    module = named.__module__
    if module == "__main__":  # the same script has its file's name when Dagster imports it
        module = Path(getattr(sys.modules[module], "__file__", module)).stem
    name = f"{module}:{named.__qualname__}"
    is_importable = named is function and not inspect.ismethod(function)
    return name if is_importable else f"<{name}>"


def _dump(function: str | Function, info: SerializationInfo) -> Any:
    return _name(function) if info.mode_is_json() else function


class Python(SourceSettings):
    """A Bronze table that is loaded from what a Python function gives."""

    function: Annotated[
        str | Function,
        PlainValidator(_function),
        PlainSerializer(_dump),
        WithJsonSchema({"type": "string", "examples": ["my_api:tickets"]}),
    ]
    """The function, as `module:function`. The module is importable, or lies beside the pipeline's file. In Python, the
    function itself will do."""
    snapshot: bool = False
    """Each call gives the whole table, so a key that it lacks is deleted."""
    deps: Strings = ()
    """The keys of the Dagster assets that the function reads, such as `raw/tickets`."""

    @property
    def function_name(self) -> str:
        """The function as module:function."""
        return _name(self.function)

    def gives_snapshots(self) -> bool:
        return self.snapshot

    def waits_for(self) -> tuple[str, ...]:
        return self.deps

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        """Show the function by name. The sensor compares this text, and a callable's own differs in each process."""
        for name, value in super().__repr_args__():
            yield name, self.function_name if name == "function" else value
