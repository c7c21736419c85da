"""JSON records as rows, with a column for every key."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from incremental_assets.core import names
from incremental_assets.sources.files.reading.json.records import records
from incremental_assets.sources.files.reading.json.values import Number, Object, Value, as_text
from incremental_assets.sources.files.reading.limits import MAX_DEPTH, Unreadable, check_columns
from incremental_assets.sources.files.reading.lines import open_text
from incremental_assets.sources.files.reading.parsed import Parsed, name_columns
from incremental_assets.sources.files.reading.scratch import Rewrite


def rewritten(path: Path, rewrite: Rewrite, *, by_line: bool, whole: bool, mark_numbers: bool) -> Parsed:
    """Sort a file's records into rows and malformed rows. It is not `whole` if it is an excerpt of a longer one."""
    keys = _Keys()
    try:
        with open_text(path) as file:
            for line, text, value, error in records(file, by_line=by_line):
                if not isinstance(value, Object):
                    rewrite.reject(line, text, error or "is not a JSON object")
                elif len(members := dict(value)) < len(value):
                    rewrite.reject(line, text, "has the same key twice")
                else:
                    keys.see(tuple(members))
                    values = [as_text(members.get(key)) for key in keys.folded]
                    rewrite.add(line, text, [keys.numbers(members), *values] if mark_numbers else values)
    except RecursionError:
        raise Unreadable(f"its JSON is nested more than {MAX_DEPTH} deep, which is the limit.") from None
    header, groups = keys.columns()
    if whole and not header and rewrite.mostly_malformed:
        raise Unreadable("none of its records is a JSON object. Deliver one object per row, or set `format`.")
    warnings = ("Its objects have no keys, so it gives no rows.",) if rewrite.rows and not header else ()
    return rewrite.parsed(
        tuple(header), warnings, groups, marks=keys.name_numbers(header, groups) if mark_numbers else None
    )


class _Keys:
    """The keys in order of appearance. Keys that fold to one name share a column, unless a record has both."""

    def __init__(self) -> None:
        self.folded: dict[str, str] = {}
        self._clashing = {""}
        self._last: tuple[str, ...] = ()

    def see(self, keys: tuple[str, ...]) -> None:
        if keys == self._last:
            return
        self._last = keys
        for key in keys:
            if key not in self.folded:
                self.folded[key] = names.snake(key)
                check_columns(len(self.folded))
        counts = Counter(map(self.folded.__getitem__, keys))
        self._clashing.update(name for name, count in counts.items() if count > 1)

    def numbers(self, members: dict[str, Value]) -> str:
        """The positions of the keys that hold a number with a point, between commas."""
        held = (members.get(key) for key in self.folded)
        return "".join(f",{at}" for at, value in enumerate(held) if isinstance(value, Number) and "." in value) + ","

    @staticmethod
    def name_numbers(header: list[str], groups: list[list[int]]) -> Callable[[str], str]:
        """Turns SQL for what `numbers` gave into SQL for `audit__numbers`. The names are known only at the end."""
        named = [
            (at, names.letters(name))
            for name, group in zip(name_columns(tuple(header)), groups, strict=True)
            for at in group
        ]
        return lambda held: (
            "concat(',', "
            + ", ".join([*(f"if(contains({held}, ',{at},'), '{name},', '')" for at, name in named), "''"])
            + ")"
        )

    def columns(self) -> tuple[list[str], list[list[int]]]:
        """Each column's header, and the positions of its keys."""
        first_key: dict[str, str] = {}
        groups: dict[str, list[int]] = {}
        for position, (key, name) in enumerate(self.folded.items()):
            header = key if name in self._clashing else first_key.setdefault(name, key)
            groups.setdefault(header, []).append(position)
        return list(groups), list(groups.values())
