"""Finding people in Bronze's rejects, which have no columns to go by."""

import json
import re
from collections.abc import Iterable, Sequence

from incremental_assets.bronze.erasures import Person
from incremental_assets.bronze.rejects import CONTENT, LINE, REJECTS
from incremental_assets.core import names
from incremental_assets.engines import Warehouse
from incremental_assets.engines.reader import record_batch
from incremental_assets.pipeline.erasure.search import among
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import select_list

_PLACE = {name: REJECTS[name] for name in (names.SOURCE_FILE, names.UPDATED, LINE)}
_WORD = re.compile(r"\w+")


def naming(db: Warehouse, rejects: Table, people: Iterable[Person], *, column: str) -> str | None:
    """Return the condition of the rejects that have all of someone's values in a column, or None if none has."""
    dialect = db.dialect
    place = {name: dialect.quote(name) for name in _PLACE} | {LINE: f"COALESCE({dialect.quote(LINE)}, 0)"}
    columns = select_list(dialect, place | {CONTENT: dialect.quote(column)})
    select = f"SELECT {columns} FROM {rejects} WHERE {dialect.quote(column)} IS NOT NULL"
    by_first_word: dict[str, list[Sequence[str]]] = {}
    for person in people:
        for spelled in {tuple(person), tuple(json.dumps(value)[1:-1] for value in person)}:
            values = [_words(value) for value in spelled]
            by_first_word.setdefault(values[0].strip().partition(" ")[0], []).append(values)

    found = set()
    for batch in db.stream(select, _PLACE | {CONTENT: REJECTS[column]}):
        for *its_place, text in zip(*(each.to_pylist() for each in batch.columns), strict=True):
            words = _words(text)
            candidates = (values for word in set(words.split()) for values in by_first_word.get(word, ()))
            if any(all(value in words for value in values) for values in candidates):
                found.add(tuple(its_place))
    if not found:
        return None
    return among(place.values(), db.stage("malformed", _PLACE, [record_batch(_PLACE, sorted(found))]))


def _words(text: str) -> str:
    """Return a text's words, each between blanks, whatever their case, their padding and the quotes around them."""
    return "".join(f" {word.lstrip('0') or '0'}" for word in _WORD.findall(text.casefold())) + " "
