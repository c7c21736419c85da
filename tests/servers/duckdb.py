"""DuckDB, which needs no server: each warehouse is a file in a temporary folder."""

from contextlib import contextmanager
from tempfile import TemporaryDirectory


class Files:
    @contextmanager
    def database(self):
        with TemporaryDirectory() as folder:
            yield {"type": "duckdb", "path": f"{folder}/warehouse.duckdb"}


@contextmanager
def start():
    yield Files()
