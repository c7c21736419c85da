"""Temporary folders. A killed process cannot remove its own, so a later one does."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkstemp

_PREFIX = "incremental-assets-"
_LOCK = "scratch.lock"  # it also marks the folder as one of these
_GRACE_SECONDS = 60  # a lock's file exists a moment before it is held, and a moment after


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Make a private folder that lasts for the block."""
    from filelock import FileLock

    with TemporaryDirectory(prefix=_PREFIX) as name, FileLock(Path(name, _LOCK)):
        _remove_abandoned(Path(name).parent)
        yield Path(name)


def _remove_abandoned(parent: Path) -> None:
    """Remove the temporary folders whose lock no process holds."""
    from filelock import FileLock

    for lock in parent.glob(f"{_PREFIX}*/{_LOCK}"):
        with suppress(OSError):  # held, which is a TimeoutError, or another user's, or just removed
            if not lock.parent.is_symlink() and time.time() - lock.stat().st_mtime > _GRACE_SECONDS:
                with FileLock(lock, timeout=0):
                    shutil.rmtree(lock.parent)


def new_file(scratch: Path) -> Path:
    """Create an empty file in a folder, under a name of its own."""
    scratch.mkdir(parents=True, exist_ok=True)
    handle, path = mkstemp(dir=scratch)
    os.close(handle)
    return Path(path)
