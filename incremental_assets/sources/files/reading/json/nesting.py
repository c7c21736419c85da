"""Objects within objects: as columns, and as a sign that a file wants `flatten` or `records`."""

from collections.abc import Iterator

from incremental_assets.core import names
from incremental_assets.sources.files.reading.json.values import Object, Value
from incremental_assets.sources.files.reading.limits import MAX_DEPTH
from incremental_assets.sources.files.reading.parsed import Offer


def flattened(record: Object, prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Value]]:
    """A record's members, with those of nested objects under keys such as `after.id`."""
    if depth > MAX_DEPTH:
        raise RecursionError
    for key, value in record:
        if isinstance(value, Object):
            yield from flattened(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, value


def offers(record: Object, path: str | None, flatten: bool) -> tuple[Offer, ...]:
    """What other settings would make of a record that lies at `path`. Longer lists of objects come first."""
    members, prefix = list(flattened(record)), f"{path}." if path else ""
    lists = [(key, len(v), v[0]) for key, v in members if isinstance(v, list) and v and isinstance(v[0], Object)]
    objects = [(key, value) for key, value in record if isinstance(value, Object)]
    found = [
        Offer("records", prefix + key, _keys(first, flatten), many=True)
        for key, _, first in sorted(lists, key=lambda found: -found[1])
    ]
    if objects and not flatten:
        found.append(Offer("flatten", True, _keys(record, True)))
    return (*found, *(Offer("records", prefix + key, _keys(value, flatten)) for key, value in objects))


def _keys(record: Object, flatten: bool) -> tuple[str, ...]:
    return tuple(names.snake(key) for key, _ in (flattened(record) if flatten else record))
