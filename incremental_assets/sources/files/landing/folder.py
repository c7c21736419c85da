"""A landing folder: which files it holds, and when each was captured."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter
from pathlib import Path

from incremental_assets.core.errors import IncrementalError, RefusedFile
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.landing import paths
from incremental_assets.sources.files.landing.stores import Delivery, LocalStore, RemoteStore


@dataclass(frozen=True, slots=True)
class Listing:
    """The files to load, sorted by path, and what their owner should know about the others."""

    deliveries: list[Delivery]
    warnings: list[str]
    markers: frozenset[str] = frozenset()
    """The folders that hold a `_SUCCESS` file, as relative POSIX paths. The top one is the empty path."""


class Landing:
    """The folder that `settings` describes. A relative path starts at `root`."""

    def __init__(self, settings: Files, root: Path) -> None:
        self._settings = settings
        place = settings.path.removeprefix("file://")
        self._store = (
            RemoteStore(place, settings.storage_options)
            if "://" in place
            else LocalStore((root / Path(place).expanduser()).absolute())
        )

    def scan(self) -> Listing:
        """List the folder, without opening any file."""
        patterns = self._settings.pattern or ("**",)
        chosen = paths.globs(patterns).fullmatch
        scope = paths.Scope(patterns, self._settings.exclude)
        try:
            found = sorted(self._store.walk(scope), key=attrgetter("path"))
        except FileNotFoundError:
            return Listing([], [f"The landing folder {self._store.name} does not exist yet."])
        except OSError as error:
            raise IncrementalError(
                f"The landing folder {self._store.name} cannot be listed ({error}). "
                "Check `path` and the permission to read it, or leave a subfolder out with `exclude`."
            ) from None

        listing, markers = Listing([], []), set()
        for delivery in found:
            path = delivery.path
            folder, _, name = path.rpartition("/")
            if name == paths.MARKER:
                markers.add(folder)
                continue
            extension = paths.extension(path)
            if extension in paths.WORKBOOKS:
                # With `*.csv`, a workbook is most likely a delivery that was saved in the wrong format.
                if chosen(path) or chosen(f"{path.rpartition('.')[0]}.csv"):
                    listing.warnings.append(f"{path} is a workbook and is not loaded. Save it as CSV.")
            elif not chosen(path):
                continue
            elif extension in paths.FORMATS or (self._settings.format and extension not in paths.DOCUMENTS):
                listing.deliveries.append(delivery)
            else:
                listing.warnings.append(
                    f"{path} is not a supported file and is not loaded. "
                    "Set `format` if it holds CSV, JSON or Parquet, or leave it out with `pattern`."
                )
        return replace(listing, markers=frozenset(markers))

    def fetch(self, delivery: Delivery, scratch: Path) -> Path:
        """A local path to the file, downloaded into `scratch` if need be."""
        with self.reading(delivery):
            return self._store.fetch(delivery.path, scratch)

    def sha256(self, delivery: Delivery, local: Path) -> str:
        """The SHA-256 of what `fetch` gave."""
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
        """Whether the file may differ from the one that was listed, or is gone."""
        try:
            return self._store.describe(delivery.path).fingerprint != delivery.fingerprint
        except OSError:
            return True

    def captured_at(self, delivery: Delivery) -> datetime:
        """When the file's data was captured, in UTC."""
        pattern = self._settings.captured_at
        if pattern is None:
            return delivery.modified
        if time := paths.capture_time(f"{self._store.name.rstrip('/')}/{delivery.path}", pattern):
            return time
        raise RefusedFile(
            delivery.path,
            f"its path holds no time in the form of `captured_at`, {pattern!r}. "
            "Rename the file, change `captured_at`, or leave the file out with `pattern`.",
        )
