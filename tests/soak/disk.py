"""A disk that is small enough to fill."""

import subprocess
import tempfile
from contextlib import contextmanager, suppress


@contextmanager
def small_disk(folder, mount):
    """Put a tmpfs on `folder` if that is wanted and allowed. Yields whether it is there."""
    command = ["mount", "-t", "tmpfs", "-o", "size=320m", "soak", folder]
    mounted = mount and subprocess.run(command, capture_output=True, check=False).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk, room):
    """Leave only `room` bytes free."""
    with tempfile.TemporaryFile(dir=disk, buffering=0) as ballast:
        with suppress(OSError):
            while True:
                ballast.write(bytes(1 << 20))
        ballast.truncate(ballast.tell() - room)
        yield
