"""JSON records as rows, with a column for every key."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from incremental_assets.core import names
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.reading.json import nesting
from incremental_assets.sources.files.reading.json.records import records
from incremental_assets.sources.files.reading.json.values import Object, Value, as_text
from incremental_assets.sources.files.reading.limits import MAX_DEPTH, Unreadable, check_columns
from incremental_assets.sources.files.reading.lines import open_text
from incremental_assets.sources.files.reading.parsed import Offer, Parsed
from incremental_assets.sources.files.reading.scratch import Rewrite

_LOOKED_INTO = 20  # records, for what other settings would give


def rewritten(path: Path, rewrite: Rewrite, settings: Files, *, by_line: bool, whole: bool) -> Parsed:
    """Sort a file's records into rows and malformed rows. It is not `whole` if it is an excerpt of a longer one."""
    keys, offers, first_error = _Keys(), tuple[Offer, ...](), None
    try:
        with open_text(path) as file:
            for line, text, value, error in records(file, by_line=by_line, path=settings.records):
                if value is None and not error:
                    continue  # an empty row, as Kafka's tombstones are
                if not isinstance(value, Object):
                    first_error = first_error or error
                    rewrite.reject(line, text, error or "is not a JSON object")
                    continue
                pairs = list(nesting.flattened(value)) if settings.flatten else value
                if len(members := dict(pairs)) < len(pairs):
                    rewrite.reject(line, text, "has the same key twice")
                    continue
                if not offers and rewrite.rows < _LOOKED_INTO:
                    offers = nesting.offers(value, settings.records, settings.flatten)
                keys.see(members)
                rewrite.add(line, text, [as_text(members.get(key)) for key in keys.folded])
    except RecursionError:
        raise Unreadable(f"its JSON is nested more than {MAX_DEPTH} deep, which is the limit.") from None
    header, groups = keys.columns(settings.flatten)
    if whole and not header and rewrite.mostly_malformed:
        if settings.records:
            cause = f"it {first_error}" if first_error else f"{settings.records} holds no JSON object"
            raise Unreadable(f"{cause}. Set `records` to where the records are, or leave the file out with `exclude`.")
        raise Unreadable("none of its records is a JSON object. Deliver one object per row, or set `format`.")
    warnings = ("Its objects have no keys, so it gives no rows.",) if rewrite.rows and not header else ()
    return replace(rewrite.parsed(tuple(header), warnings, groups, len(keys.folded)), offers=offers)


class _Keys:
    """The keys in order of appearance. Keys that fold to one name share a column, unless a record has both."""

    def __init__(self) -> None:
        self.folded: dict[str, str] = {}
        self._clashing = {""}
        self._null = set[str]()  # the keys that have had no value yet
        self._last: tuple[str, ...] = ()

    def see(self, members: dict[str, Value]) -> None:
        if self._null:
            self._null = {key for key in self._null if members.get(key) is None}
        if (keys := tuple(members)) == self._last:
            return
        self._last = keys
        for key in keys:
            if key not in self.folded:
                self.folded[key] = names.snake(key)
                check_columns(len(self.folded))
                if members[key] is None:
                    self._null.add(key)
        counts = Counter(map(self.folded.__getitem__, keys))
        self._clashing.update(name for name, count in counts.items() if count > 1)

    def columns(self, flattened: bool) -> tuple[list[str], list[list[int]]]:
        """Each column's header, and the positions of its keys."""
        first_key: dict[str, str] = {}
        groups: dict[str, list[int]] = {}
        for position, (key, name) in enumerate(self.folded.items()):
            if flattened and key in self._null and any(other.startswith(f"{key}.") for other in self.folded):
                continue  # an object that some records lack
            header = key if name in self._clashing else first_key.setdefault(name, key)
            groups.setdefault(header, []).append(position)
        return list(groups), list(groups.values())
