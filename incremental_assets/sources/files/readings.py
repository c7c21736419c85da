"""Readings: the settings by which each file was read, which show the files that an edit bears on."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from incremental_assets.declaration import Files
from incremental_assets.declaration.files import PARSING
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.reading.encodings import ANY

# The settings of `files` that decide what becomes of a file, and the formats that each applies to.
SETTINGS = dict.fromkeys(("format", "captured_at", "partitions"), tuple(paths.FORMATS.values())) | PARSING
CUT = "cut"  # among the reasons for reading a file again: a record that was cut short was loaded as a row
# What it means that a reading does not name a setting. This is stored, so it does not follow the defaults of `Files`.
_UNNAMED: dict[str, object] = {
    "encoding": "utf-8",
    "binary_as": "hex",
    "quote": '"',
    "escape": '"',
    "partitions": False,
    "flatten": False,
}


class Readings:
    """Writes and judges the manifest's `reading`, which is JSON. `decimal_comma` is that of `Needs`."""

    def __init__(self, settings: Files, *, decimal_comma: bool) -> None:
        self._effective = settings.model_dump(mode="json", include=set(SETTINGS), exclude_none=True)
        self._explicit = {name: value for name, value in self._effective.items() if name in settings.model_fields_set}
        self._decimal_comma = decimal_comma
        self._cached_reasons = cache(self._reasons)  # most of a folder's files were read alike

    def present(self, found: Mapping[str, object]) -> str:
        """Return the reading of a file that is read in this run. `found` is that of `Parsed`."""
        return json.dumps({"declared": self._effective, "found": found, "numbers": self._decimal_comma})

    def assumed(self) -> str:
        """Return the reading of an entry that has none: as it is declared, but with no numbers marked."""
        return json.dumps({"declared": self._explicit, "found": {}, "numbers": False})

    def kept(self, reading: str | None) -> str:
        """Return the reading of a file whose rows stay as they were read. It remembers the file's own encoding."""
        encoding = self._parse(reading)["found"].get("encoding")
        return self.present({"encoding": encoding} if encoding else {})

    def cut_short(self, reading: str | None) -> str:
        """Return a reading, once it is known to have taken the start of a record for a row."""
        return json.dumps(self._parse(reading) | {CUT: True})

    def keeps_capture_time(self, reading: str | None) -> bool:
        """Return whether a file's capture time was found as it would be in this run."""
        return bool(self._parse(reading)["declared"].get("captured_at") == self._effective.get("captured_at"))

    def own_encoding(self, reading: str | None) -> str | None:
        """Return the encoding in which to read a file again, if it is known, since a folder's may change over time."""
        then = self._parse(reading)
        found: str | None = then["found"].get("encoding")
        if found == ANY:
            return None
        is_unedited = (_UNNAMED | then["declared"])["encoding"] == (_UNNAMED | self._effective)["encoding"]
        return found if is_unedited or _is_utf_8(found) else None

    def outdated(self, path: str, reading: str | None) -> tuple[str, ...]:
        """Return the reasons why this run would read a file otherwise: names of settings, or that it was cut short."""
        return self._cached_reasons(paths.extension(path), bool(paths.partitions(path)), reading)

    def differs_only_by_default(self, path: str, reading: str | None) -> bool:
        """Return whether all that outdates a reading is a default: neither it nor the declaration names the setting."""
        named = {*self._parse(reading)["declared"], *self._explicit}
        return all(reason in SETTINGS and reason not in named for reason in self.outdated(path, reading))

    def _parse(self, reading: str | None) -> Any:
        return json.loads(reading or self.assumed())

    def _reasons(self, extension: str, partitioned: bool, reading: str | None) -> tuple[str, ...]:
        then = self._parse(reading)
        unnamed = _UNNAMED | {"format": paths.FORMATS.get(extension)}
        before = unnamed | then["declared"]
        now = unnamed | self._effective

        def matters(name: str) -> bool:
            if before.get(name) == now.get(name) or (name == "partitions" and not partitioned):
                return False
            found = then["found"].get(name)
            if name == "encoding" and (found == ANY or _is_utf_8(found)):
                return False
            declares_what_was_found = name in now and now[name] == found
            return not declares_what_was_found

        reasons = [name for name, formats in SETTINGS.items() if before["format"] in formats and matters(name)]
        if self._decimal_comma and not then["numbers"] and before["format"] != "csv":
            reasons.append("decimal_separator")
        if then.get(CUT):
            reasons.append(CUT)
        return tuple(reasons)


def _is_utf_8(found: str | None) -> bool:
    """Return whether a file had more than ASCII and decoded as UTF-8, which text in another encoding hardly does."""
    return found in ("utf-8", "utf-8-sig")
