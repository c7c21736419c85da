"""Positions in the binlog, as in `0-1-42 at binlog.000003:1234 of server 1, begun 2026-03-01T08:00:00Z`.

The GTIDs say which transactions a position stands for, on any server of a replica set. The place after them saves a
search on the server that it names, and shows whether that server's log is still the same one.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

_NO_GTIDS = "no transaction"
_MARIADB_GTID = re.compile(r"(\d+-\d+)-(\d+)")
_POSITION = re.compile(r"(.*?)(?: at (.+):(\d+) of server (\S+), begun (\S+))?")


class Gtids:
    """A set of transactions, as runs of numbers for each origin.

    On MySQL an origin is a server's UUID, perhaps with a tag. On MariaDB it is a domain and a server, as in `0-1`,
    and a number stands for all the lower ones too.
    """

    def __init__(self, text: str = "") -> None:
        self._runs: dict[str, list[tuple[int, int]]] = {}  # in order, and with gaps between them
        for part in re.findall(r"[^\s,\[\]]+", text.lower()):
            if found := _MARIADB_GTID.fullmatch(part):
                self.add(found[1], int(found[2]))
            else:
                self._add_mysql_set(part)

    def _add_mysql_set(self, text: str) -> None:
        server, *pieces = text.split(":")
        origin = server
        for piece in pieces:
            if piece[0].isdigit():
                first, _, last = piece.partition("-")
                self._add_run(origin, int(first), int(last or first))
            else:
                origin = f"{server}:{piece}"

    def add(self, origin: str, number: int) -> None:
        """Add one transaction."""
        self._add_run(origin, 1 if _is_mariadb(origin) else number, number)

    def _add_run(self, origin: str, first: int, last: int) -> None:
        apart = []
        for low, high in self._runs.get(origin, ()):
            if high + 1 < first or last + 1 < low:
                apart.append((low, high))
            else:
                first = min(first, low)
                last = max(last, high)
        self._runs[origin] = sorted([*apart, (first, last)])

    def has(self, origin: str, number: int) -> bool:
        """Return whether a transaction is in the set."""
        return self._has_run(origin, number, number)

    def _has_run(self, origin: str, first: int, last: int) -> bool:
        runs = self._runs.get(origin, [])
        index = bisect_right(runs, (first, float("inf")))
        return index > 0 and last <= runs[index - 1][1]

    def covers(self, other: Gtids) -> bool:
        """Return whether the set has every transaction of another."""
        return all(self._has_run(origin, *run) for origin, runs in other._runs.items() for run in runs)

    def latest(self) -> Gtids:
        """Return the set without MariaDB's earlier writers of each domain, which a younger server never heard of."""
        by_number = sorted(self._runs, key=lambda origin: self._runs[origin][-1][1])
        kept = {origin.partition("-")[0] if _is_mariadb(origin) else origin: origin for origin in by_number}
        latest = Gtids()
        latest._runs = {origin: self._runs[origin] for origin in kept.values()}
        return latest

    def copy(self) -> Gtids:
        """Return an equal set, which can be added to."""
        return Gtids(str(self))

    def __bool__(self) -> bool:
        return bool(self._runs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Gtids) and self._runs == other._runs

    def __str__(self) -> str:
        return ",".join(_spelled(origin, runs) for origin, runs in sorted(self._runs.items()))


def _is_mariadb(origin: str) -> bool:
    return origin.count("-") == 1  # a UUID has four


def _spelled(origin: str, runs: list[tuple[int, int]]) -> str:
    if _is_mariadb(origin):
        return f"{origin}-{runs[-1][1]}"
    return ":".join([origin, *(f"{first}-{last}" if first < last else str(first) for first, last in runs)])


class Place(NamedTuple):
    """A point in one server's files."""

    file: str
    offset: int
    server: str  # MySQL's `server_uuid`, or MariaDB's `server_id`
    begun: int  # when the file was, in seconds since 1970. After RESET MASTER, other files have the same names.


def file_number(file: str) -> int:
    """Return the number at the end of a binlog file's name, which may outgrow its six digits."""
    return int(file.rpartition(".")[2])


@dataclass(frozen=True)
class Position:
    """Some transactions, and a place before which the log has no others. A few of them may come after it."""

    gtids: Gtids
    place: Place | None = None

    @classmethod
    def parse(cls, text: str) -> Position:
        """Return the position that `str` has spelled."""
        found = _POSITION.fullmatch(text)
        assert found  # the pattern takes any line
        listed, file, offset, server, begun = found.groups()
        gtids = Gtids("" if listed == _NO_GTIDS else listed)
        if not file:
            return cls(gtids)
        seconds = int(datetime.fromisoformat(begun).timestamp())
        return cls(gtids, Place(file=file, offset=int(offset), server=server, begun=seconds))

    def __str__(self) -> str:
        gtids = str(self.gtids) or _NO_GTIDS
        if not self.place:
            return gtids
        file, offset, server, begun = self.place
        return f"{gtids} at {file}:{offset} of server {server}, begun {datetime.fromtimestamp(begun, UTC):%FT%TZ}"
