"""Finding the user's function, and calling it."""

import importlib
import importlib.util
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, cast

import pandas as pd
import pyarrow as pa

from incremental_assets.core.digests import digest
from incremental_assets.core.errors import DeclarationError, IncrementalError
from incremental_assets.declaration.python import Checkpoint, Function, Python

NOTHING_STORED = "Neither rows nor state were stored."

_IMPORTING = threading.RLock()  # tables that run at once may share a module
_FAULTS_OF_CODE = (ImportError, NameError, AttributeError)  # whose messages hold names, and no values


class _ListedCheckpoint(Exception):
    """A Checkpoint stands in a list. That is made before any of it is read, so the state may be ahead of the rows."""


def call(
    settings: Python, root: Path, state: dict[str, Any], *, show_values: bool, outcome: Callable[[], str]
) -> Generator[object, None, None]:
    """Yield each DataFrame, Arrow table, dict or Checkpoint that the function gives, and whatever it should not give.

    `outcome` says, for an error, what has been stored by then.
    """
    name = settings.function_name
    function = settings.function
    if isinstance(function, str):
        function = find_function(name, root, show_values=show_values)
    try:
        given = function(state)
        if given is not None:
            yield from _items(given)
    except _ListedCheckpoint:
        raise IncrementalError(
            f"{name} gave a Checkpoint in a list or tuple, where the state may be ahead of the rows. "
            f"Write `yield Checkpoint()` on its own. {outcome()}"
        ) from None
    except (Exception, SystemExit) as error:  # a script's `sys.exit` must not end the other tables' run
        raise _failure(name, error, show_values=show_values, outcome=outcome()) from error
    if given is None and settings.snapshot:
        raise IncrementalError(f"{name} returned None for a snapshot. Return its rows, or [] if the table is empty.")


def _items(given: Any) -> Iterator[object]:
    if isinstance(given, Mapping | pd.DataFrame | pa.Table | pa.RecordBatch | pd.Series | str | bytes):
        yield given
    elif hasattr(given, "__arrow_c_stream__") and not isinstance(given, pa.RecordBatchReader):
        yield from pa.RecordBatchReader.from_stream(given)
    elif isinstance(given, Iterable):
        for item in given:
            if isinstance(item, Checkpoint) and not isinstance(given, Iterator):
                raise _ListedCheckpoint
            yield from _items(item)
    else:
        yield given


def find_function(name: str, root: Path, *, show_values: bool = False) -> Function:
    """Import a function that is named as module:function."""
    module, _, attribute = name.partition(":")
    try:
        with _IMPORTING:
            found: Any = importlib.import_module(_import_name(module, root))
    except (Exception, SystemExit) as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and f"{module}.".startswith(f"{missing}."):
            raise DeclarationError(
                f"There is no module {module} in {root}, and none is installed. Correct `function`."
            ) from None
        raise _failure(f"Importing {module}", error, show_values=show_values) from error
    for part in attribute.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        raise DeclarationError(f"The module {module} has no function {attribute}. Correct `function`.")
    return cast(Function, found)


def _import_name(module: str, root: Path) -> str:
    """Return the name that imports a module. One next to the pipeline's file wins over any other of its name."""
    if str(root) not in sys.path:
        sys.path.append(str(root))  # for good, since the function may import its neighbours at any time
    importlib.invalidate_caches()
    top = module.partition(".")[0]
    local = PathFinder.find_spec(top, [str(root)])
    if not (local and local.origin):
        return module
    if top in sys.modules:
        usual = getattr(sys.modules[top], "__file__", None)
    else:
        spec = importlib.util.find_spec(top)
        usual = spec.origin if spec else None
    if usual and Path(usual).resolve() == Path(local.origin).resolve():
        return module
    # The name is taken, by a library or by another pipeline in this process. So the folder becomes a package.
    package = ModuleSpec(f"pipeline_{digest(ascii(root))}", None, is_package=True)
    package.submodule_search_locations = [str(root)]
    sys.modules.setdefault(package.name, importlib.util.module_from_spec(package))
    return f"{package.name}.{module}"


def _failure(what: str, error: BaseException, *, show_values: bool, outcome: str = NOTHING_STORED) -> IncrementalError:
    """Return the error of a user's code. The cause comes first, since `last_error` keeps only a message's start.

    An exception's text may hold a row's value or a URL with a token, and a line of code a password. So without
    `show_values` there is only its type, an HTTP status, and the places that it passed.
    """
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame for frame in report.stack if frame.filename != __file__ and "<frozen" not in frame.filename
    ]
    cause = type(error).__name__
    if show_values or isinstance(error, _FAULTS_OF_CODE):
        cause = f"{cause}: {error}".partition("\n")[0].removesuffix(": ")
    elif (status := _http_status(error)) is not None:
        cause = f"{cause}, with the status {status}"
    if show_values:
        details = "".join(report.format()).rstrip()
    else:
        places = [f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}' for frame in report.stack]
        remedy = "To see the exception's text, which may hold values, set `samples: true`."
        details = "\n".join(["Traceback (most recent call last):", *places, remedy])
    return IncrementalError(f"{what} raised {cause}\n{outcome}\n{details}")


def _http_status(error: BaseException) -> int | None:
    """Return the status of the response that an error of requests, httpx, aiohttp or urllib is about."""
    status = getattr(getattr(error, "response", None), "status_code", None) or getattr(error, "status", None)
    return status if isinstance(status, int) else None
