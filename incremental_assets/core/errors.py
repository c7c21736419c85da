"""Errors. Each message names the cause and the remedy."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from incremental_assets.core.results import Result

_MANY_TABLES = 3


def redacted(message: str, secrets: Iterable[str]) -> str:
    """Return a message without some secrets. The longest go first, since one may hold another."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return message


def lines_by_table(messages: Mapping[Any, str]) -> list[str]:
    """Return a line for each table's message. One that many tables share, as from their connection, is said once."""
    tables: dict[str, list[Any]] = {}
    for key, message in messages.items():
        tables.setdefault(message, []).append(key)
    lines = []
    for key, message in messages.items():
        first, *others = tables[message]
        if len(others) < _MANY_TABLES:
            lines.append(f"{key}: {message}")
        elif key == first:
            lines.append(f"{key} and {len(others)} more: {message}")
    return lines


class IncrementalError(Exception):
    """The base of every error that this package raises on purpose."""

    def __reduce__(self) -> tuple[Any, ...]:
        # By default pickle calls the class with the message alone, which not every subclass takes.
        return type(self).__new__, (type(self),), vars(self) | {"args": self.args}


class DeclarationError(IncrementalError):
    """The declaration is invalid, or does not fit the tables that it names."""


class RefusedFile(IncrementalError):
    """A file cannot be loaded as it is. It stays pending.

    `suggestions` holds the settings of `files` that would settle it, with their likely values, where those are known.
    """

    def __init__(self, path: str, reason: str, *, suggestions: Mapping[str, str] | None = None) -> None:
        super().__init__(f"{path}: {reason}")
        self.path = path
        self.suggestions: Mapping[str, str] = dict(suggestions or {})


class ConfirmationNeeded(IncrementalError):
    """The run would remove rows that it may not remove without `confirm`."""


class RuleFailed(IncrementalError):
    """Rows fail a rule that stops the merge of a `table`. `failures` counts them by rule."""

    def __init__(self, message: str, failures: Mapping[str, int], *, table: str) -> None:
        super().__init__(message)
        self.table = table
        self.failures = dict(failures)


class LockError(IncrementalError):
    """Another run holds the table, or took it over."""


class Held(LockError):
    """Another run holds a table or a DuckDB file. `cause` says so without the remedy."""

    def __init__(self, what: object, holder: str) -> None:
        self.cause = f"{what} is held by {holder}"
        super().__init__(f"{self.cause}. Run again when it is done, or raise `lock_timeout`.")


class DatabaseError(IncrementalError):
    """A database refused a connection or a statement."""


class TransientError(DatabaseError):
    """A failure that a new attempt may not meet: a lost connection, a deadlock."""

    retry_at_once = True  # False where it is known that the next few seconds will not help


class Unreachable(TransientError):
    """A database does not take a connection."""


class SourceLocked(TransientError):
    """Another session has locked a table of a source."""

    retry_at_once = False


class MissingObject(DatabaseError):
    """A table or schema does not exist, or is hidden from this user."""


class DuplicateObject(DatabaseError):
    """A table, schema, index or unique key exists already."""


class AccessDenied(DatabaseError):
    """A wrong password or a missing grant."""


class RefusedRows(DatabaseError):
    """The warehouse does not take the rows of some deliveries. `causes` says why, by each delivery's name."""

    def __init__(self, message: str, causes: Mapping[str, str]) -> None:
        super().__init__(message)
        self.causes = dict(causes)


class RunFailed(IncrementalError):
    """A run in which some tables failed. `results` holds those that finished, `errors` the causes by asset key.

    The message leaves out the text of an unforeseen exception, which may quote a row.
    """

    def __init__(self, errors: Mapping[str, Exception], results: Mapping[str, Result]) -> None:
        messages = {}
        for key, error in errors.items():
            unforeseen = f"an unforeseen {type(error).__name__}, which `errors` has whole"
            messages[key] = str(error) if isinstance(error, IncrementalError) else unforeseen
        super().__init__("\n".join(lines_by_table(messages)))
        self.errors = dict(errors)
        self.results = dict(results)
