"""Zip files. Each is a folder, whose members are deliveries with paths such as `export.zip/orders.csv`."""

import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from incremental_assets.core.errors import RefusedFile
from incremental_assets.core.temporary import new_file
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.landing.stores import Delivery, LocalStore, RemoteStore
from incremental_assets.sources.files.reading.limits import Unreadable, check_unpacked

_INTO_ZIP = re.compile(r"(.*?\.zip)(?:/(.+))?", re.IGNORECASE | re.DOTALL)
_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, RuntimeError)
_ENCRYPTED = 1  # among a member's flags


class _OpenArchive(NamedTuple):
    key: tuple[str, str, Path]  # its path, its fingerprint and where it was downloaded to
    packed: zipfile.ZipFile
    members: dict[str, zipfile.ZipInfo]


class Archives:
    """The zip files that some patterns name: `*.zip` chooses all their members, and `*.zip/*.csv` only some."""

    def __init__(self, store: LocalStore | RemoteStore, patterns: Sequence[str]) -> None:
        self._store = store
        found = [match for pattern in patterns if (match := _INTO_ZIP.fullmatch(pattern))]
        self._archives = paths.Globs([match[1] for match in found])
        self._members = [(paths.Globs([match[1]]), paths.Globs([match[2] or "**"])) for match in found]
        self._open: _OpenArchive | None = None

    def chooses(self, path: str) -> bool:
        """Return whether a file is one of these archives."""
        return path.lower().endswith(".zip") and self._archives.match(path)

    def members(self, archive: Delivery, scope: paths.Scope) -> list[Delivery]:
        """Return the chosen members. An archive that cannot be listed stands for them, and is refused when fetched."""
        try:
            with self._store.open(archive.path) as file, zipfile.ZipFile(file) as packed:
                members = _contents(packed, archive.size)
        except (Unreadable, OSError, *_FAULTS):
            return [replace(archive, archive=archive.path)]
        chosen = [inside for outside, inside in self._members if outside.match(archive.path)]
        return [
            replace(archive, path=f"{archive.path}/{name}", size=member.file_size, archive=archive.path)
            for name, member in members.items()
            if scope.keeps_member(archive.path, name) and any(glob.match(name) for glob in chosen)
        ]

    def fetch(self, member: Delivery, scratch: Path) -> Path:
        """Unpack a member into `scratch`, and return its path there."""
        assert member.archive
        with _refusing(member.path):
            key = (member.archive, member.fingerprint, scratch)
            if not self._open or self._open.key != key:  # members come one after another, so one download serves
                self.close()
                local = self._store.fetch(member.archive, scratch)
                packed = zipfile.ZipFile(local)
                self._open = _OpenArchive(key, packed, _contents(packed, local.stat().st_size))
            found = self._open.members.get(member.path.removeprefix(f"{member.archive}/"))
            if not found:
                raise Unreadable("its archive changed, or could not be read, when the folder was listed. Run again.")
            if found.flag_bits & _ENCRYPTED:
                raise Unreadable("it is encrypted. Deliver the archive without a password.")
            copy = new_file(scratch)
            with self._open.packed.open(found) as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
        return copy

    def close(self) -> None:
        """Let go of the last archive that was fetched from."""
        if self._open:
            self._open.packed.close()
            self._open = None


def _contents(packed: zipfile.ZipFile, size: int) -> dict[str, zipfile.ZipInfo]:
    """Return the files in an archive, by a relative path that only ever serves as their name."""
    files = [member for member in packed.infolist() if not member.filename.endswith(("/", "\\"))]
    check_unpacked(sum(member.file_size for member in files), size)  # zipfile gives no more than a member declares
    named = {}
    for member in files:
        parts = re.split(r"[/\\]", member.filename)
        named["/".join(part for part in parts if part not in ("", ".", ".."))] = member
    if len(named) < len(files):
        raise Unreadable("two of its members have one name. Deliver them under different names.")
    return named


@contextmanager
def _refusing(path: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise RefusedFile(path, str(error)) from None
    except NotImplementedError as error:
        raise RefusedFile(path, f"it cannot be unpacked ({error}). Pack it with deflate.") from None
    except _FAULTS as error:
        raise RefusedFile(path, f"it is cut short or damaged ({error}). Deliver the archive again.") from None
