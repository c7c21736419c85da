"""The settings by which each file was read, so that an edit of one is noticed for the files that it matters to."""

import json
from collections.abc import Mapping
from functools import cache

from incremental_assets.declaration import Files
from incremental_assets.declaration.files import PARSING
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.reading.encodings import ANY

# The settings of `files` that decide what becomes of a file, and the formats that each applies to.
SETTINGS = dict.fromkeys(("format", "captured_at", "partitions"), tuple(paths.FORMATS.values())) | PARSING
CUT = "cut"  # among the reasons for reading a file again: a record that was cut short was loaded as a row


class Readings:
    """Writes and judges the ledger's `reading`, which is JSON. `decimal_comma` is that of `Needs`."""

    def __init__(self, settings: Files, decimal_comma: bool) -> None:
        self._declared = settings.model_dump(mode="json", include=set(SETTINGS), exclude_defaults=True)
        self._decimal_comma = decimal_comma
        self._outdated = cache(self._compare)  # most of a folder's files were read alike

    def now(self, found: Mapping[str, object]) -> str:
        """The reading of a file that is read now. `found` is that of `Parsed`."""
        return json.dumps({"declared": self._declared, "found": found, "numbers": self._decimal_comma})

    def assumed(self) -> str:
        """The reading of a file that format 1 loaded: as it is declared now, but with no numbers marked."""
        return json.dumps({"declared": self._declared, "found": {}, "numbers": False})

    def cut_short(self, reading: str | None) -> str:
        """A reading, once it is known to have taken the start of a record for a row."""
        return json.dumps(json.loads(reading or self.assumed()) | {CUT: True})

    def keeps_capture_time(self, reading: str | None) -> bool:
        """Whether a file's capture time was found as it would be now."""
        return bool(
            json.loads(reading or self.assumed())["declared"].get("captured_at") == self._declared.get("captured_at")
        )

    def outdated(self, path: str, reading: str | None) -> tuple[str, ...]:
        """The reasons why a file would be read otherwise now: names of settings, and CUT."""
        return self._outdated(paths.extension(path), bool(paths.partitions(path)), reading)

    def _compare(self, extension: str, partitioned: bool, reading: str | None) -> tuple[str, ...]:
        then, usual = json.loads(reading or self.assumed()), paths.FORMATS.get(extension)
        defaults = {"format": usual, "binary_as": "hex", "quote": '"', "escape": '"'}
        before, now = defaults | then["declared"], defaults | self._declared

        def changed(name: str) -> bool:
            found = then["found"].get(name)
            same = found == ANY or (name in now and now[name] == found)  # it only declares what was detected
            return before.get(name) != now.get(name) and not same and (partitioned or name != "partitions")

        reasons = [name for name, formats in SETTINGS.items() if before["format"] in formats and changed(name)]
        if self._decimal_comma and not then["numbers"] and before["format"] != "csv":
            reasons.append("decimal_separator")
        return (*reasons, *[CUT] * then.get(CUT, False))
