"""Pointing out the columns that look personal. `init` only says so: what to protect is the user's decision."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from incremental_assets.cli.proposal import Line
from incremental_assets.cli.sampling import SampledFile
from incremental_assets.core import names

_ROWS = 50  # of each file, whose values are looked at
_FILES = 5
_MOST = 20  # that are named. JSON may have data for the names of its fields.
_NAME = re.compile(
    r"(?:^|_)(?:e_?mail(?:_?address)?|(?:tele|mobile_?|cell_?)?phone(?:_?number|_no)?|mobile"
    r"|ssn|social_security(?:_number)?"
    r"|(?:first|last|middle|given|family|full|sur|maiden|customer|contact|patient|employee)_?name"
    r"|(?:date_of_)?birth(?:_?date|day)?|dob|passport(?:_number|_no)?|(?:tax|national)_id|my_number|iban"
    r"|(?:credit_)?card_(?:number|no)|(?:ip_?)?address|street|password)(?:_?[0-9])?$"
)
_VALUE = re.compile(r"[^@\s]+@[^@\s]+\.[A-Za-z]{2,}|[0-9]{3}-[0-9]{2}-[0-9]{4}")  # an e-mail address, or an SSN


def by_name(columns: Iterable[str]) -> list[str]:
    """Return the columns whose names look personal."""
    return [name for name in columns if _NAME.search(names.snake(name))]


def protect_line(files: Sequence[SampledFile]) -> dict[str, Line]:
    """Return a `protect` that is commented out, for what looks personal in some files by its name or its values."""
    found: dict[str, None] = {}  # a set that keeps its order
    for file in files[-_FILES:]:
        found |= dict.fromkeys(by_name(file.parsed.own_columns))
        for batch in file.first_batches(_ROWS):
            for column in file.parsed.own_columns:
                for text in batch.column(column).drop_null().to_pylist():
                    found |= dict.fromkeys(_personal_paths(column, _decoded(text)))
    if not found:
        return {}
    entries = dict.fromkeys(list(found)[:_MOST], "hash")
    comment = "these look personal; each may be hash, which needs a `hash_key`, or drop"
    return {"protect": Line(entries, comment, active=False)}


def _decoded(text: str) -> object:
    with suppress(ValueError, RecursionError):
        if text.startswith(("{", "[")):
            return json.loads(text)
    return text


def _personal_paths(path: str, value: object) -> Iterator[str]:
    if by_name([path]) or (isinstance(value, str) and _VALUE.fullmatch(value.strip())):
        yield path
    elif isinstance(value, list):
        for item in value:
            yield from _personal_paths(path, item)
    elif isinstance(value, dict):
        for field, member in value.items():
            if re.fullmatch(r"[^\W\d][\w -]*", field):  # and so neither a value itself, nor beyond what a path can name
                yield from _personal_paths(f"{path}.{field}", member)
