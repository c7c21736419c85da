"""Copies: telling a copy of a file from a delivery that happens to have the same bytes.

A copy that loaded would outrank whatever came after its original, and so set Silver back. But a real delivery may
repeat an earlier one, and must then do just that. The bytes cannot tell the two apart, so paths and times must. Where
they do not, and it matters, the file is refused.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum, auto
from functools import lru_cache
from posixpath import basename, dirname

from incremental_assets.bronze.manifest import NOWHERE, Entry, Manifest
from incremental_assets.core.errors import RefusedFile
from incremental_assets.declaration import Files
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.arrival import Arrival

_COPY_WORDS = frozenset(
    ("copy", "copies", "copie", "copia", "kopie", "backup", "backups", "bak", "old", "archive", "archives", "archived")
)
_DATE_WORDS = (
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?"
    r"|dec(ember)?|(mon|fri|sun)(day)?|tue(sday)?|wed(nesday)?|thu(rsday)?|sat(urday)?"
)
# What differs between the names of one series: a UUID, a word with a digit in it, a month or a weekday.
_SERIAL = re.compile(
    rf"(?<![a-z0-9])([0-9a-f]{{8}}(-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}|[a-z]*[0-9][a-z0-9]*|{_DATE_WORDS})(?![a-z0-9])"
)
_MOST_ORIGINALS = 20  # that a file is held against, besides one of its own name. Thousands of files may be equal.
_NOT_YET = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True, kw_only=True)
class Original:
    """A content that has been loaded, or that this run loads."""

    path: str  # under which it was delivered
    location: str
    sha256: str
    fingerprint: str
    captured_at: datetime
    loaded_at: datetime = _NOT_YET
    has_rows: bool = True

    @property
    def order(self) -> tuple[datetime, datetime, str]:
        """The content's place in the merge's order."""
        return self.captured_at, self.loaded_at, self.path

    @property
    def is_loaded(self) -> bool:
        """Whether an earlier run has loaded the content."""
        return self.loaded_at != _NOT_YET


@dataclass
class Repeats:
    """The files that must not load, by path."""

    copies: dict[str, Original] = field(default_factory=dict)
    refusals: dict[str, RefusedFile] = field(default_factory=dict)


class _Verdict(Enum):
    DELIVERY = auto()
    COPY = auto()
    UNKNOWN = auto()


def find_repeats(
    arrivals: Sequence[Arrival],
    manifest: Manifest,
    settings: Files,
    *,
    amendments: Sequence[Entry],
    ordered: bool,
    adds_up: bool,
) -> Repeats:
    """Return the copies among some arrivals, and the files that may be copies and would set Silver back.

    `ordered` says that every Silver has `order_by`, so that the order of files does not decide between versions.
    `adds_up` says that some Silver keeps every record, so that any copy would make it wrong.
    """
    digests = {arrival.content.sha256 for arrival in arrivals}
    if len(digests) == len(arrivals) and not any(seen.sha256 in digests for seen in manifest.summaries):
        return Repeats()
    judge = _Judge(settings, manifest.amended(amendments), ordered=ordered, adds_up=adds_up)
    for arrival in sorted(arrivals, key=_originals_first):
        judge.add(arrival)
    if settings.snapshot == "folder":
        return _of_whole_folders(judge.repeats, arrivals, manifest)
    return judge.repeats


class _Judge:
    """Holds each file against the contents before it, and collects the `repeats`."""

    def __init__(self, settings: Files, entries: Sequence[Entry], *, ordered: bool, adds_up: bool) -> None:
        self.repeats = Repeats()
        self._settings = settings
        self._ordered = ordered
        self._adds_up = adds_up
        self._by_content: dict[tuple[str, ...], list[Original]] = defaultdict(list)
        self._by_name: dict[tuple[str, str], Original] = {}
        self._locations: set[str] = set()
        self._series: set[str] = set()  # of the paths that have brought something new
        for entry in sorted(entries, key=lambda entry: entry.order):
            original = Original(
                path=entry.path,
                location=entry.path if entry.location == NOWHERE else entry.location,
                sha256=entry.sha256,
                fingerprint=entry.file_stamp,
                captured_at=entry.captured_at,
                loaded_at=entry.loaded_at,
                has_rows=bool(entry.loaded_rows or settings.snapshot),  # an empty snapshot deletes
            )
            self._remember(original)

    def add(self, arrival: Arrival) -> None:
        """Judge the next file, in the order of capture."""
        content = arrival.content
        originals = [] if arrival.chain else self._originals(arrival)
        verdict = self._verdict(arrival, originals) if originals else _Verdict.DELIVERY
        if verdict is _Verdict.UNKNOWN:
            latest = max(originals, key=lambda original: original.order)
            if self._adds_up and latest.has_rows:
                self.repeats.refusals[arrival.path] = _refusal(arrival.path, latest, "count its records twice")
                return
            undone = self._undone(arrival, latest)
            if undone and self._ordered and not self._settings.snapshot:
                verdict = _Verdict.COPY
            elif undone:
                self.repeats.refusals[arrival.path] = _refusal(
                    arrival.path, latest, f"undo the later {undone.location}"
                )
                return
        if verdict is _Verdict.COPY:
            self.repeats.copies[arrival.path] = originals[-1]
            return
        delivered = Original(
            path=arrival.path,
            location=arrival.path,
            sha256=content.sha256,
            fingerprint=content.delivery.fingerprint,
            captured_at=arrival.captured_at,
        )
        self._remember(delivered)

    def _remember(self, original: Original) -> None:
        same = self._by_content[original.sha256, *paths.partitions(original.location)]
        if not same:
            self._series.add(_series(original.path))
        same.append(original)
        self._by_name[original.sha256, basename(original.location)] = original
        self._locations.add(original.location)

    def _originals(self, arrival: Arrival) -> list[Original]:
        """Return the contents that a file may be a copy of, the likeliest last. Another partition's are other rows."""
        partitions = paths.partitions(arrival.path)
        originals = self._by_content[arrival.content.sha256, *partitions][-_MOST_ORIGINALS:]
        namesake = self._by_name.get((arrival.content.sha256, basename(arrival.path)))
        if namesake and paths.partitions(namesake.location) == partitions:
            originals.append(namesake)
        return originals

    def _verdict(self, arrival: Arrival, originals: Sequence[Original]) -> _Verdict:
        path = arrival.path
        delivery = arrival.content.delivery
        has_same_time = any(original.captured_at == arrival.captured_at for original in originals)
        if not self._settings.captured_at:  # an original keeps its capture time when it is touched
            has_same_time |= any(delivery.has_time_of(original.fingerprint) for original in originals)
        elif not has_same_time:
            return _Verdict.DELIVERY
        if any(original.location == path for original in originals):  # rewritten, back to an earlier content
            return _Verdict.DELIVERY
        if any(_names_copy(path, original.path) and _names_copy(path, original.location) for original in originals):
            return _Verdict.COPY
        if path in self._locations or any(self._goes_on_from(path, original) for original in originals):
            return _Verdict.DELIVERY
        if has_same_time:
            return _Verdict.COPY
        # Sent again, after the first was moved away
        if not self._adds_up and any(original.path == path for original in originals):
            return _Verdict.DELIVERY
        return _Verdict.UNKNOWN

    def _goes_on_from(self, path: str, original: Original) -> bool:
        """Return whether a path is another member of the original's series, or of one that brings deliveries."""
        if path == original.path:
            return False
        if _series(path) in (_series(original.path), _series(original.location)):
            return True
        return _series(path) in self._series and basename(path) != basename(original.location)

    def _undone(self, arrival: Arrival, original: Original) -> Original | None:
        """Return a content that outranks the original, and that the file would outrank if it loaded."""
        if not original.has_rows:
            return None
        for others in self._by_content.values():
            for other in others:
                if self._settings.snapshot == "folder" and dirname(other.location) == dirname(original.location):
                    continue
                is_between = original.order < other.order and other.captured_at <= arrival.captured_at
                if is_between and other.has_rows and other.sha256 != original.sha256:
                    return other
        return None


def _of_whole_folders(repeats: Repeats, arrivals: Sequence[Arrival], manifest: Manifest) -> Repeats:
    """Leave out the parts of real snapshots. A part often equals one of an earlier snapshot, which it does not copy."""
    repeating = repeats.copies.keys() | repeats.refusals.keys()
    real = {dirname(arrival.path) for arrival in arrivals if arrival.path not in repeating}
    real.update(map(dirname, manifest.last_seen))
    return Repeats(
        copies={
            path: original
            for path, original in repeats.copies.items()
            if dirname(path) not in real or dirname(path) == dirname(original.location)
        },
        refusals={path: refusal for path, refusal in repeats.refusals.items() if dirname(path) not in real},
    )


def _originals_first(arrival: Arrival) -> tuple[object, ...]:
    return arrival.captured_at, len(arrival.path), paths.by_numbers(arrival.path)


@lru_cache(maxsize=1024)
def _series(path: str) -> str:
    """Return what the paths of a series share: `orders_#.csv` for `orders_17.csv`."""
    return _SERIAL.sub("#", path.lower())


def _names_copy(path: str, original: str) -> bool:
    """Return whether a path is as one names a copy: with a word such as `backup`, or the same in a subfolder."""
    if _copy_words(path) - _copy_words(original):
        return True
    folders = path.split("/")[:-1]
    original_folders = original.split("/")[:-1]
    added = [folder for folder in folders if folder not in original_folders]
    if not added or len(added) + len(original_folders) != len(folders) or basename(path) != basename(original):
        return False
    return not any(_SERIAL.search(folder.lower()) for folder in added)  # which may be a day's folder


@lru_cache(maxsize=1024)
def _copy_words(path: str) -> frozenset[str]:
    return _COPY_WORDS.intersection(re.findall(r"[a-z]+", path.lower()))


def _refusal(path: str, original: Original, harm: str) -> RefusedFile:
    return RefusedFile(
        path,
        f"it has the same bytes as {original.location}, and would {harm}. If it is a copy, "
        "remove it or leave it out with `exclude`. If it was sent again, put its time in its name and set "
        "`captured_at`.",
    )
