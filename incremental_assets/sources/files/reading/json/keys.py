"""The columns that the keys of a JSON file give."""

from collections import Counter

from incremental_assets.core import names
from incremental_assets.sources.files.reading.json.values import Value
from incremental_assets.sources.files.reading.limits import check_columns


class Keys:
    """The keys in order of appearance. Keys that fold to one name share a column, unless a record has both."""

    def __init__(self) -> None:
        self.folded: dict[str, str] = {}
        self._clashing = {""}
        self.only_null = set[str]()  # the keys that have had no value yet
        self._last: tuple[str, ...] = ()

    def see(self, members: dict[str, Value]) -> None:
        if self.only_null:
            self.only_null = {key for key in self.only_null if members.get(key) is None}
        if (keys := tuple(members)) == self._last:
            return
        self._last = keys
        for key in keys:
            if key not in self.folded:
                self.folded[key] = names.snake(key)
                check_columns(len(self.folded))
                if members[key] is None:
                    self.only_null.add(key)
        counts = Counter(map(self.folded.__getitem__, keys))
        self._clashing.update(name for name, count in counts.items() if count > 1)

    def settled(self) -> dict[str, int]:
        """The positions of the keys that have been seen, and can meet in a record without changing a column."""
        first_keys = {name: key for key, name in reversed(self.folded.items())}
        return {
            key: position
            for position, (key, name) in enumerate(self.folded.items())
            if name in self._clashing or first_keys[name] == key
        }

    def columns(self, flattened: bool) -> tuple[list[str], list[list[int]]]:
        """Each column's header, and the positions of its keys."""
        first_key: dict[str, str] = {}
        groups: dict[str, list[int]] = {}
        for position, (key, name) in enumerate(self.folded.items()):
            if flattened and key in self.only_null and any(other.startswith(f"{key}.") for other in self.folded):
                continue  # an object that some records lack
            header = key if name in self._clashing else first_key.setdefault(name, key)
            groups.setdefault(header, []).append(position)
        return list(groups), list(groups.values())
