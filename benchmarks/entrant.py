"""A contender with tables of its own, into which it loads a workload's files."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measure import K, Sample, call, interleave
from benchmarks.workload import Workload


@dataclass
class Entrant:
    """`contender` names a module that has `load(folder, file, settings)` and `digest(folder, settings)`."""

    contender: str
    folder: Path
    settings: dict[str, Any] = field(default_factory=dict)
    warm_up_settings: Callable[[], dict[str, Any]] = dict  # for a contender whose tables are not in its folder
    warm_up_files: type[Workload] = Workload
    warm_up_keys: int = 80_000

    def first_load(self, workload: Workload, warm: bool) -> Sample:
        """Load the first file into new tables."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        return self.load(workload.first, warm)

    def load(self, file: Path, warm: bool) -> Sample:
        """Load a file."""
        return self.measure("load", file, warm=warm)

    def measure(self, function: str, *arguments: object, warm: bool = True) -> Sample:
        """Call a function. A `warm` process first loads two files elsewhere, which gets all imports done."""
        last = [function, self.folder, *arguments, self.settings]
        if not warm:
            return call(self.contender, last)
        with TemporaryDirectory(dir=self.folder.parent) as scratch:
            folder = Path(scratch)
            small = self.warm_up_files(folder / "files", self.warm_up_keys)
            settings = self.settings | self.warm_up_settings()
            loads = [["load", folder, file, settings] for file in (small.first, small.increment())]
            return call(self.contender, *loads, *([] if arguments else [[function, folder, settings]]), last)


def increments(
    rounds: int, rivals: Mapping[K, tuple[Entrant, Workload]], warm: bool = True, recent: bool = False
) -> dict[K, Sample]:
    """In each round, every entrant loads the next file of its workload."""
    files = dict.fromkeys((workload for _, workload in rivals.values()), Path())

    def load(entrant: Entrant, workload: Workload) -> Sample:
        return entrant.load(files[workload], warm)

    calls = {name: partial(load, *rival) for name, rival in rivals.items()}
    return interleave(rounds, calls, lambda: files.update({w: w.increment(recent) for w in files}))


def check_agreement(entrants: dict[str, Entrant]) -> None:
    """Stop unless all the Silver tables hold the same rows."""
    digests = {name: entrant.measure("digest", warm=False).value for name, entrant in entrants.items()}
    if len({str(digest) for digest in digests.values()}) > 1:
        raise SystemExit(f"The results differ: {digests}")
