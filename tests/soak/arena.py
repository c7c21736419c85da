"""What the rounds on one engine share: the servers, the disk, the dice and the figures."""

import random
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.servers import postgres
from tests.soak.disk import small_disk
from tests.soak.project import Place


class Arena:
    """The warehouses and the runs' scratch files are on `disk`. `cluster` is None for DuckDB."""

    def __init__(self, rng, disk, mounted, cluster, stack):
        self.rng = rng
        self.disk = disk
        self.mounted = mounted
        self.cluster = cluster
        self._stack = stack
        self.figures = Counter()
        self.lengths = Counter()  # the most steps that each kind of run has taken

    @cached_property
    def source_server(self):
        """A PostgreSQL of its own, which the warehouse's crashes and full disk leave alone."""
        return self._stack.enter_context(postgres.start())

    @contextmanager
    def place(self):
        """An empty folder and an empty warehouse."""
        with ExitStack() as stack:
            folder, scratch = (stack.enter_context(TemporaryDirectory(dir=parent)) for parent in (None, self.disk))
            duckdb = {"type": "duckdb", "path": f"{scratch}/warehouse.duckdb"}
            yield Place(stack.enter_context(self.cluster.database()) if self.cluster else duckdb, Path(folder), scratch)


@contextmanager
def arena(engine, seed, mount):
    with ExitStack() as stack:
        disk = stack.enter_context(TemporaryDirectory(prefix="soak-"))
        Path(disk).chmod(0o755)  # the server may run as another user
        mounted = stack.enter_context(small_disk(disk, mount))
        cluster = stack.enter_context(postgres.start(durable=True, parent=disk)) if engine == "postgres" else None
        yield Arena(random.Random(seed), disk, mounted, cluster, stack)
