"""A landing folder: which files it holds, and when each was captured."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import product
from operator import attrgetter
from pathlib import Path
from posixpath import dirname

from incremental_assets.core.errors import IncrementalError, RefusedFile
from incremental_assets.declaration.base import shown
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.landing.archives import Archives
from incremental_assets.sources.files.landing.stores import Delivery, LocalStore, RemoteStore
from incremental_assets.sources.loads import FIRST_FULL_LOAD


@dataclass(frozen=True, slots=True)
class Scan:
    """The files to load, sorted by path, and what their owner should know about the others."""

    deliveries: list[Delivery]
    warnings: list[str]
    marked_at: dict[str, datetime] = field(default_factory=dict)
    """When each folder got its `_SUCCESS` file, by its relative POSIX path. The top one is the empty path."""
    unchosen: list[str] = field(default_factory=list)
    """The workbooks and zip archives that would load if a pattern named their extension."""
    workbooks: list[str] = field(default_factory=list)
    """The workbooks that are warned of, since they do not load."""

    @property
    def markers(self) -> frozenset[str]:
        """The folders that hold a `_SUCCESS` file."""
        return frozenset(self.marked_at)

    def unmarked(self, files: Iterable[Delivery]) -> set[str]:
        """Return the folders of some files that hold no `_SUCCESS`."""
        return {dirname(delivery.path) for delivery in files} - self.markers


class Landing:
    """The folder that `settings` describes. A relative path starts at `root`."""

    def __init__(self, settings: Files, root: Path) -> None:
        self.settings = settings
        place = settings.path.removeprefix("file://")
        self._store = (
            RemoteStore(place, settings.storage_options)
            if "://" in place
            else LocalStore((root / Path(place).expanduser()).absolute())
        )
        variable = shown(settings.path)
        self._name = self._store.name if variable == settings.path else variable  # for messages
        self._archives = Archives(self._store, settings.pattern)

    def scan(self) -> Scan:
        """List the folder, opening no file but the zip archives that are chosen."""
        patterns = self.settings.pattern or ("**",)
        chosen = paths.Globs(patterns)
        scope = paths.Scope(patterns, self.settings.exclude)
        try:
            found = sorted(self._store.walk(scope), key=attrgetter("path"))
        except FileNotFoundError:
            if isinstance(self._store, RemoteStore):  # an object store has no empty folders
                return Scan([], [f"The landing folder {self._name} does not exist yet."])
            raise IncrementalError(
                f"The landing folder {self._name} does not exist. Correct `path`, or create the folder if its "
                "first file is still to come."
            ) from None
        except OSError as error:
            raise IncrementalError(
                f"The landing folder {self._name} cannot be listed ({error}). "
                "Check `path` and the permission to read it, or leave a subfolder out with `exclude`."
            ) from None

        scan = Scan([], [])
        for file in found:
            deliveries = self._archives.members(file, scope) if self._archives.chooses(file.path) else [file]
            for delivery in deliveries:
                path = delivery.path
                folder, _, name = path.rpartition("/")
                if name == paths.MARKER:
                    scan.marked_at[folder] = delivery.modified
                elif delivery.archive or chosen.match(path):
                    self._sort(delivery, scan)
                elif paths.extension(path) in paths.WORKBOOKS and chosen.match(f"{path.rpartition('.')[0]}.csv"):
                    # With `*.csv`, a workbook is most likely a delivery that was saved in the wrong format.
                    _note_workbook(scan, path)
        if scan.marked_at:  # an archive that can be listed is complete
            members = [member for member in scan.deliveries if member.archive not in (None, member.path)]
            scan.marked_at.update((dirname(member.path), member.modified) for member in members)
        scan.deliveries.sort(key=attrgetter("path"))
        return scan

    def _sort(self, delivery: Delivery, scan: Scan) -> None:
        """Add a file that a pattern matches to the deliveries, or say why it is none."""
        path = delivery.path
        declared = self.settings.format
        extension = paths.extension(path)
        if extension in paths.WORKBOOKS:
            readable = extension in paths.FORMATS and declared in (None, "xlsx")
            naming = [pattern for pattern in self.settings.pattern if paths.extension(pattern).startswith("xls")]
            if readable and (declared or paths.Globs(naming).match(path)):
                scan.deliveries.append(delivery)
                return
            if readable:
                scan.unchosen.append(path)
            _note_workbook(scan, path)
        elif extension in paths.FORMATS or (declared and extension not in paths.DOCUMENTS) or path == delivery.archive:
            scan.deliveries.append(delivery)
        else:
            remedy = "Set `format` if it holds CSV, JSON or Parquet, or leave it out with `pattern`."
            if extension == "zip" and not delivery.archive:
                scan.unchosen.append(path)
                remedy = "To load its members, name it in `pattern`, as `*.zip` does. Or leave it out with `exclude`."
            scan.warnings.append(f"{path} is not a supported file and is not loaded. {remedy}")

    def fetch(self, delivery: Delivery, scratch: Path) -> Path:
        """Return a local path to the file, downloaded into `scratch` if need be."""
        with self.reading(delivery):
            if delivery.archive:
                return self._archives.fetch(delivery, scratch)
            return self._store.fetch(delivery.path, scratch)

    def close(self) -> None:
        """Let go of what `fetch` has kept open."""
        self._archives.close()

    def sha256(self, delivery: Delivery, local: Path) -> str:
        """Return the SHA-256 of what `fetch` gave."""
        with self.reading(delivery), local.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @contextmanager
    def reading(self, delivery: Delivery) -> Iterator[None]:
        """Refuse a file that cannot be read."""
        try:
            yield
        except FileNotFoundError:
            raise RefusedFile(delivery.path, "it vanished after the folder was listed.") from None
        except OSError as error:
            raise RefusedFile(delivery.path, f"it cannot be read ({error.strerror or error}).") from None

    def changed(self, delivery: Delivery) -> bool:
        """Return whether the file may differ from the one that was listed, or is gone."""
        try:
            return self._store.describe(delivery.archive or delivery.path).fingerprint != delivery.fingerprint
        except OSError:
            return True

    def being_written(self, deliveries: Iterable[Delivery]) -> set[str]:
        """Return the paths of some files that a program is seen to have open for writing."""
        files = {delivery.path: delivery.archive or delivery.path for delivery in deliveries}
        open_files = self._store.being_written(set(files.values()))
        return {path for path, file in files.items() if file in open_files}

    def captured_at(self, delivery: Delivery) -> datetime:
        """Return when the file's data was captured, in UTC."""
        pattern = self.settings.captured_at
        if pattern is None:
            return delivery.modified
        if self.settings.is_full_load(delivery.path):
            return FIRST_FULL_LOAD  # until `full_loads` has placed it
        patterns = [pattern] if isinstance(pattern, str) else pattern
        candidates = [delivery.path, delivery.archive] if delivery.archive else [delivery.path]
        for each, path in product(patterns, candidates):
            time = paths.capture_time(f"{self._store.name.rstrip('/')}/{path}", each)
            if time:
                return time
        raise RefusedFile(
            delivery.path,
            f"its path holds no time in the form of `captured_at`, {' or '.join(map(repr, patterns))}. "
            "Rename the file, change `captured_at`, or leave the file out with `pattern`.",
        )


def _note_workbook(scan: Scan, path: str) -> None:
    remedy = "Save it as CSV or .xlsx."
    if paths.extension(path) in paths.FORMATS:
        remedy = "Name it in `pattern`, as `*.xlsx` does, set `format: xlsx`, or save it as CSV."
    scan.workbooks.append(path)
    scan.warnings.append(f"{path} is a workbook and is not loaded. {remedy}")
