"""The last release as a contender: any of our own contenders, run on that release's package."""

import os
import subprocess
from pathlib import Path

RELEASE = "the last release"
LAST_RELEASE = "6791042"
PREFIX = "release:"  # before the name of a contender
VARIABLE = "BENCHMARK_RELEASE"  # tells a worker where the package is


def export(folder: Path) -> bool:
    """Unpack the last release's package for the workers. Return False outside a clone that has it."""
    command = ["git", "archive", LAST_RELEASE, "incremental_assets"]
    archive = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True)
    if archive.returncode:
        return False
    folder.mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    os.environ[VARIABLE] = str(folder)
    return True
