"""Column names: the audit columns, and how a header becomes a name."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

AUDIT = "audit__"  # `snake` collapses underscores, so no delivered header can take this prefix
INGESTED = "audit__ingest_timestamp"
UPDATED = "audit__update_timestamp"
BATCH = "audit__batch_id"
SOURCE_FILE = "audit__source_file"
ROW_NUMBER = "audit__row_number"
INDEX = "audit__index"  # under `unnest`, an element's position in its list
DELETED = "audit__deleted"
NUMBERS = "audit__numbers"  # the columns in which a row of JSON or Parquet held a number with a decimal point
NULLS = "audit__nulls"  # of a record that may lack fields: the ones that it gave as null. Its other NULLs are absent.
KEY_CLASS = "audit__key_class"  # a hash that all the keys share which the source's collation takes for equal
RECORD_ORIGIN = "audit__origin"  # with RECORD_NUMBER, the key of a row in a table that declares none
RECORD_NUMBER = "audit__ordinal"
ROW_HASH = "audit__row_hash"
CREATED = "audit__created_at"
CHANGED = "audit__changed_at"
REASON = "audit__reason"
CLOSED = "audit__closed_at"  # NULL while a reject is open
VALID_FROM = "audit__valid_from"
VALID_TO = "audit__valid_to"
IS_CURRENT = "audit__is_current"

_MAX_BYTES = 63  # PostgreSQL cuts longer names silently
_SIGNS = {"%": " percent ", "#": " number "}


def snake(header: str) -> str:
    """Fold a header to lower snake case, keeping the letters of any script. May return ""."""
    text = unicodedata.normalize("NFKC", header)
    text = "".join(map(_as_words, text))
    # camelCase and HTTPStatus are two words each.
    text = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text)
    return shorten("_".join(text.lower().split()))


def _as_words(character: str) -> str:
    """Keep a letter, an accent or a digit. Spell out a sign that has a meaning, and make any other a space."""
    if unicodedata.category(character)[0] in "LMN":
        return character
    return _SIGNS.get(character, " ")


def shorten(name: str) -> str:
    """Fit a name to every engine's limit. Names that differed still differ."""
    encoded = name.encode()
    if len(encoded) <= _MAX_BYTES:
        return name
    head = encoded[: _MAX_BYTES - 9].decode(errors="ignore").rstrip("_")
    return f"{head}_{hashlib.sha256(encoded).hexdigest()[:8]}"


def fold(name: str) -> str:
    """Return our name for a database's column: its own in lower case, or in snake case if it needed quotes."""
    is_plain = re.fullmatch(r"\w+", name) and name in (name.lower(), name.upper())
    if is_plain or name.lower().startswith(AUDIT):
        return shorten(name.lower())
    return snake(name)


def distinct(names: Iterable[str]) -> list[str]:
    """Number repeated and empty names, so that no column is lost: `amount`, `amount_2`, `column_3`."""
    wanted = [name or f"column_{position}" for position, name in enumerate(names, 1)]
    reserved = set(wanted)  # a numbered name must not take that of a later column
    taken: dict[str, None] = {}  # a set that keeps its order
    for name in wanted:
        candidate = name
        copy = 1
        while candidate in taken or (copy > 1 and candidate in reserved):
            copy += 1
            candidate = shorten(f"{name}_{copy}")
        taken[candidate] = None
    return list(taken)


def letters(name: str) -> str:
    """Return a folded name without its underscores, which is the same in every word style."""
    return name.replace("_", "")


def find(name: str, among: Iterable[str]) -> str | None:
    """Return the column that `name` means: the same name, or else the only one that differs in word style."""
    names = list(among)
    for exact in (fold(name), snake(name)):
        if exact in names:
            return exact
    wanted = letters(snake(name))
    alike = [other for other in names if letters(other) == wanted]
    return alike[0] if len(alike) == 1 else None
