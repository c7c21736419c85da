"""Where files land: a local folder, or anything that fsspec reaches. Both fail with OSError only."""

import errno
import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

from incremental_assets.core.errors import DeclarationError, IncrementalError, redacted
from incremental_assets.core.secrets import secrets_in, without_secrets
from incremental_assets.core.temporary import new_file
from incremental_assets.declaration.base import Env
from incremental_assets.sources.files.paths import Scope

_EXTRAS = {"s3": "s3", "gs": "gcs", "gcs": "gcs", "az": "azure", "abfs": "azure", "abfss": "azure"}
# These list a whole prefix at once, where other backends take a request for each folder.
_FLAT = {*_EXTRAS, "s3a"}
# The keys under which fsspec's backends give an object's version and its time, the preferred one first.
_VERSIONS = ("ETag", "etag", "generation")
_TIMES = ("LastModified", "last_modified", "mtime", "updated", "created")


@dataclass(frozen=True, slots=True)
class Delivery:
    """A file in a landing folder, as it was when the folder was listed."""

    path: str
    """POSIX, relative to the folder. Bytes that are not UTF-8 are written as `\\xNN`."""
    size: int
    modified: datetime
    fingerprint: str
    """Changes whenever the content may have."""
    archive: str | None = None
    """The path of the zip file that it is a member of. It has that file's time and fingerprint."""

    @property
    def last_changed(self) -> datetime:
        """When the file may last have been written. A local file's change time shows that where its own is old."""
        if self.fingerprint.count(":") != 2:
            return self.modified
        return datetime.fromtimestamp(int(self.fingerprint.rpartition(":")[2]) / 1e9, UTC)

    def has_time_of(self, fingerprint: str) -> bool:
        """Return whether the file has the size and modification time of a local file's fingerprint, as after a move."""
        return fingerprint.count(":") == 2 and fingerprint.split(":")[:2] == self.fingerprint.split(":")[:2]


class LocalStore:
    """A folder on this machine."""

    # Not fsspec: its times are floats, which lose the fingerprint's nanoseconds, and it enters no linked folder.

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.name = _printable(str(folder))

    def walk(self, scope: Scope) -> Iterator[Delivery]:
        """Yield the files in scope."""
        return self._walk(self._folder, "", scope, above=frozenset())

    def describe(self, path: str) -> Delivery:
        return _local_delivery(path, self._locate(path).stat())

    def fetch(self, path: str, scratch: Path) -> Path:
        return self._locate(path)

    def open(self, path: str) -> IO[bytes]:
        return self._locate(path).open("rb")

    def being_written(self, paths: Collection[str]) -> set[str]:
        """Return the paths of the files that a program has open for writing, as far as this machine shows that."""
        if not paths:
            return set()
        open_files = _open_for_writing()
        names = set(map(os.path.basename, open_files))  # which spare most paths the resolving of links
        files = {path: self._locate(path) for path in paths}
        return {
            path
            for path, file in files.items()
            if (file.name in names or file.is_symlink()) and os.path.realpath(file) in open_files
        }

    def _walk(
        self, folder: Path, prefix: str, scope: Scope, *, above: frozenset[tuple[int, int]]
    ) -> Iterator[Delivery]:
        status = folder.stat()
        identity = (status.st_dev, status.st_ino)
        if identity in above:  # a link back to a parent
            return
        with os.scandir(folder) as entries:
            for entry in entries:
                path = prefix + _printable(entry.name)
                try:
                    # The scope is asked first, since even looking at a link that it leaves out can fail.
                    if scope.keeps(path) and entry.is_file():
                        yield _local_delivery(path, entry.stat())
                    elif scope.enters(path) and entry.is_dir():
                        yield from self._walk(folder / entry.name, f"{path}/", scope, above=above | {identity})
                except OSError as error:
                    if error.errno not in (errno.ENOENT, errno.ELOOP):  # just moved away, or a dead link
                        raise

    def _locate(self, path: str) -> Path:
        """Return the file of a delivery's path. This undoes `_printable`, in any locale."""
        name = path.encode()
        if b"\\x" in name and not (self._folder / os.fsdecode(name)).exists():
            name = re.sub(rb"\\x([89a-f][0-9a-f])", lambda byte: bytes([int(byte[1], 16)]), name)
        return self._folder / os.fsdecode(name)


def _open_for_writing() -> set[str]:
    """Return the real paths of the files that are open for writing. Only Linux tells, and only of the user's own."""
    found = set()
    for process in _entries(Path("/proc")):
        if not process.name.isdigit():
            continue
        for descriptor in _entries(process / "fd"):
            with suppress(OSError):  # closed by now
                if descriptor.lstat().st_mode & stat.S_IWUSR:  # the link has the mode in which the file was opened
                    found.add(str(descriptor.readlink()))
    return found


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _printable(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _local_delivery(path: str, status: os.stat_result) -> Delivery:
    # A rewrite can keep the size and restore the modification time, but not the change time.
    fingerprint = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    return Delivery(
        path, status.st_size, modified=datetime.fromtimestamp(status.st_mtime, UTC), fingerprint=fingerprint
    )


class RemoteStore:
    """A folder behind an fsspec URL. It connects on first use."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self._url = url
        self._options = options
        self._secrets = list(secrets_in(url))
        self.name = without_secrets(url)

    def walk(self, scope: Scope) -> Iterator[Delivery]:
        """Yield the files in scope."""
        with self._plain_errors():
            system, folder = self._connection
            system.invalidate_cache()
            # Unlike `find`, `ls` tells an empty folder from a missing or forbidden one.
            top = system.ls(folder, detail=True)
            found = None
            if scope.depth is None and self._url.partition(":")[0] in _FLAT:
                # If this fails, listing folder by folder shows whether one that is in scope is to blame.
                with suppress(Exception):
                    found = list(system.find(folder, detail=True).values())
            if found is None:
                found = list(self._descend("", top, scope))
        for details in found:
            path = self._relative(details)
            *folders, name = path.split("/")
            entered = all(map(scope.enters, accumulate(folders, "{}/{}".format)))
            if details["type"] == "file" and name and entered and scope.keeps(path):
                yield self._delivery(path, details)

    def describe(self, path: str) -> Delivery:
        with self._plain_errors():
            system, folder = self._connection
            system.invalidate_cache()
            return self._delivery(path, system.info(f"{folder}/{path}"))

    def fetch(self, path: str, scratch: Path) -> Path:
        local = new_file(scratch)
        with self._plain_errors():
            system, folder = self._connection
            system.get_file(f"{folder}/{path}", str(local))
        return local

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        """The file, for reading a small part of it."""
        with self._plain_errors():
            system, folder = self._connection
            with system.open(f"{folder}/{path}", "rb") as file:
                yield file

    def being_written(self, paths: Collection[str]) -> set[str]:
        """Return no path: an object store shows only finished objects, and no other backend shows its writers."""
        return set()

    def _descend(self, parent: str, entries: list[dict[str, Any]], scope: Scope) -> Iterator[dict[str, Any]]:
        """The entries of a folder and of those under it. fsspec's own walk leaves out a folder that it cannot list."""
        system, _ = self._connection
        for details in entries:
            path = self._relative(details).rstrip("/")
            if details["type"] != "directory":
                yield details
            elif path != parent and scope.enters(path):  # some backends list a folder within itself
                try:
                    below = system.ls(details["name"], detail=True)
                except FileNotFoundError:  # just moved away
                    continue
                except OSError as error:
                    raise OSError(f"{path}: {error}") from None
                yield from self._descend(path, below, scope)

    def _relative(self, details: Mapping[str, Any]) -> str:
        name: str = details["name"]
        return name.removeprefix(self._connection[1]).lstrip("/")

    @cached_property
    def _connection(self) -> tuple[Any, str]:
        import fsspec

        options = {key: self._resolve(value) for key, value in self._options.items()}
        try:
            system, folder = fsspec.url_to_fs(self._url, **{"skip_instance_cache": True, **options})
        except ImportError as error:
            extra = _EXTRAS.get(self._url.partition(":")[0])
            remedy = f"Install incremental-assets[{extra}]." if extra else str(error)
            raise DeclarationError(f"{self.name} needs a package that is missing. {remedy}") from None
        return system, folder.rstrip("/")

    def _resolve(self, value: Any) -> Any:
        value = Env.substitute(value)
        if isinstance(value, dict):
            return {key: self._resolve(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._resolve(item) for item in value]
        if isinstance(value, str) and value:
            self._secrets.append(value)
        return value

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        """Each backend has its own exceptions, and their messages may quote `storage_options`."""
        try:
            yield
        except IncrementalError:
            raise
        except Exception as error:
            kind = FileNotFoundError if isinstance(error, FileNotFoundError) else OSError
            raise kind(redacted(f"{type(error).__name__}: {error}", self._secrets)) from None

    def _delivery(self, path: str, details: Mapping[str, Any]) -> Delivery:
        modified = _utc(next((details[key] for key in _TIMES if details.get(key)), 0))
        # A listing and a single look-up may differ in their times' precision, so prefer a version.
        version = next((details[key] for key in _VERSIONS if details.get(key)), modified)
        digest = hashlib.sha256(str(version).strip('"').encode()).hexdigest()[:32]
        # On GCS, a change of metadata or storage class moves `updated`, while new content is a new object with a new
        # `timeCreated`. gcsfs also gives that as `ctime`, which means something else on other backends.
        written = details.get("timeCreated")
        if not written and "generation" in details:
            written = details.get("ctime")
        return Delivery(
            path, details["size"], modified=_utc(written or modified), fingerprint=f"{details['size']}:{digest}"
        )


def _utc(time: datetime | str | float) -> datetime:
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    if not isinstance(time, datetime):
        return datetime.fromtimestamp(time, UTC)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
