"""The order that the names of files give by their numbers, as `orders_9.csv` comes before `orders_10.csv`.

Names are of one family if they differ only in their numbers, and only those compare. A date in the names is read in
whichever way agrees best with the order in which the files came, so that 31-01-2026 may precede 01-02-2026. The
numbers of a UUID or a hash say nothing.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

SortKey = tuple[int, ...]

_EXTENSIONS = re.compile(r"(\.[a-z][a-z0-9]*)*\Z")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_HEX = r"(?<![0-9a-z])(?=[a-f]*[0-9])[0-9a-f]{6,}(?![0-9a-z])"
_FIGURES = re.compile(f"{_UUID}|{_HEX}|[0-9]+")
_FIELDS = {
    "Y": r"(?P<year>(?:19|20)\d\d)",
    "y": r"(?P<year>\d\d)",
    "m": r"(?P<month>0[1-9]|1[0-2]|(?<!\d)[1-9](?!\d))",
    "d": r"(?P<day>0[1-9]|[12]\d|3[01]|(?<!\d)[1-9](?!\d))",
    "n": r"(?P<month>\d\d?)",  # a month, a week or a quarter
}
# The ways to write a date, in groups. A group is tried only if no way of those before it fits all the names.
_DATE_ORDERS = (("Ymd", "dmY", "mdY"), ("ymd", "dmy", "mdy"), ("Yn", "nY"))


def families(names: Sequence[str]) -> list[dict[int, int]]:
    """Return the families among some names, which are in the order of their files' times.

    A family gives, by the index of each of its names, that name's rank. Names that tie have one rank.
    """
    stems = [_EXTENSIONS.sub("", name.lower()) for name in names]
    alike = defaultdict(list)
    for index, stem in enumerate(stems):
        alike[_FIGURES.sub("#", stem)].append(index)

    found: list[dict[int, int]] = []
    for indexes in alike.values():
        keys = _sort_keys([stems[index] for index in indexes])
        if keys:
            found += map(_ranked, _series(dict(zip(indexes, keys, strict=True))))
    return found


def _sort_keys(stems: Sequence[str]) -> list[SortKey] | None:
    """Return what orders the names of one family, or None if nothing does."""
    has_hashes = any(not figure.isdigit() for stem in stems for figure in _FIGURES.findall(stem))
    for orders in _DATE_ORDERS:
        readings = [_by_date(stems, order, date_only=has_hashes) for order in orders]
        fitting = [keys for keys in readings if keys]
        if fitting:
            return min(fitting, key=_descents)
        if has_hashes:  # a hash can pass for a shorter date
            return None
    return [_numbers(stem) for stem in stems]


def _by_date(stems: Sequence[str], order: str, *, date_only: bool) -> list[SortKey] | None:
    """Return each name's date and the numbers after it, or None unless all have a date that is written in an order."""
    pattern = r"(?<!\d)" + r"\D?".join(_FIELDS[letter] for letter in order)
    if order != "Ymd":  # which a time may follow with nothing between
        pattern += r"(?!\d)"
    keys = []
    for stem in stems:
        match = re.search(pattern, re.sub(_UUID, "", stem))
        if not match:
            return None
        parts = match.groupdict()
        date = (int(parts["year"]), int(parts["month"]), int(parts.get("day", 0)))
        keys.append(date if date_only else date + _numbers(match.string[match.end() :]))
    return keys


def _series(keys: dict[int, SortKey]) -> list[dict[int, SortKey]]:
    """Split a family in which several series take turns, as do the numbered files of `store_1` and `store_2`."""
    series: defaultdict[SortKey, dict[int, SortKey]] = defaultdict(dict)
    for index, key in keys.items():
        series[key[:-1]][index] = key
    within = sum(_descents(list(each.values())) for each in series.values())
    takes_turns = _descents(list(keys.values())) - within > len(series)
    return list(series.values()) if takes_turns else [keys]


def _ranked(keys: dict[int, SortKey]) -> dict[int, int]:
    ranks = {key: rank for rank, key in enumerate(sorted(set(keys.values())))}
    return {index: ranks[key] for index, key in keys.items()}


def _numbers(text: str) -> SortKey:
    return tuple(map(int, re.findall("[0-9]+", text)))


def _descents(keys: Sequence[SortKey]) -> int:
    """Return how often a name is lower than the one before it."""
    return len([later for earlier, later in pairwise(keys) if later < earlier])
