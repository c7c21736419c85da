"""A user's project in a temporary folder: a declaration, a landing folder and a warehouse."""

from contextlib import contextmanager
from dataclasses import asdict
from unittest import mock

import pandas as pd
import pytest
import yaml

from incremental_assets import ConfirmationNeeded, Pipeline, RunFailed
from incremental_assets.core.keys import TableKey
from incremental_assets.core.types import Type
from incremental_assets.engines import Reader
from incremental_assets.state.session import Session

OUTCOMES = ("rejected", "duplicate", "stale", "unchanged", "inserted", "updated", "deleted")


def table_key(text):
    return TableKey(*text.split("/"))


def counts(result):
    """A merge's counts that are not zero, once they are seen to add up."""
    found = {name: getattr(result, f"{name}_rows") for name in OUTCOMES}
    assert result.rows_read == sum(found.values())
    return {name: count for name, count in found.items() if count}


class Site:
    """The tables are bronze/t and silver/t, unless a test declares others."""

    def __init__(self, warehouse, folder):
        self.folder = folder
        self.landing = folder / "landing"
        self.landing.mkdir(parents=True)
        self.config = {"warehouse": warehouse, "lock_timeout": "60s"}
        self.deliveries = 0
        self.theirs = warehouse  # the database of other people's tables
        self.declare()

    def declare(self, columns=None, *, bronze=None, files=None, **silver):
        """By default: an id and a value, from files whose names say the hour of capture."""
        files = {"path": "landing", "captured_at": "%Y%m%dT%H%M_*", **(files or {})}
        columns = {"id": "bigint", "v": "text"} if columns is None else columns
        self.config["bronze"] = {"t": bronze or {"files": files}}
        self.config["silver"] = {"t": {"source": "t", "key": ["id"], "columns": columns, **silver}}

    @property
    def silver(self):
        """Silver's declaration, to be edited."""
        return self.config["silver"]["t"]

    @property
    def path(self):
        path = self.folder / "pipeline.yaml"
        text = yaml.dump(self.config, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)
        path.write_text(text, encoding="utf-8")
        return path

    @property
    def pipeline(self):
        return Pipeline.from_yaml(self.path)

    def deliver(self, *lines, hour=None, suffix=".csv"):
        """Drop a file. Without `hour`, it is captured after the files before it."""
        self.deliveries += 1
        time = (
            f"20261001T{hour:02}00"
            if hour is not None
            else f"20261002T{self.deliveries // 60:02}{self.deliveries % 60:02}"
        )
        path = self.landing / f"{time}_{self.deliveries:04}{suffix}"
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    def run(self, **options):
        """Run everything. Keeps Bronze's result in `loaded`, and returns Silver's."""
        results = self.pipeline.run(**options)
        self.loaded = results.get("bronze/t")
        return results.get("silver/t")

    def load(self, *lines, hour=None, **options):
        """Deliver a file and run. Returns the counts."""
        self.deliver(*lines, hour=hour)
        return counts(self.run(**options))

    def fails(self, kind, match, **options):
        """Run, expecting a table to fail in this way."""
        with pytest.raises(RunFailed, match=match) as caught:
            self.run(**options)
        assert isinstance(caught.value.__cause__, kind)
        return caught.value

    def confirmed(self, match, **options):
        """Run into a stop, and then past it. Returns Silver's result."""
        self.fails(ConfirmationNeeded, match, **options)
        return self.run(**options, confirm=True)

    def rows(self, *columns, table="silver/t"):
        """A table's rows, sorted. By default without the audit columns."""
        frame = self.pipeline.read(table)
        frame = frame[list(columns) or [name for name in frame if not name.startswith("audit__")]]
        rows = [tuple(None if pd.isna(value) else value for value in row) for row in frame.itertuples(index=False)]
        return sorted(rows, key=lambda row: [(value is not None, value) for value in row])

    def state(self, key="silver/t"):
        with self.session() as session:
            return session.store.state(session.table(table_key(key)))

    def everything(self, *tables):
        """The state and the rows of some tables, for seeing that nothing changed."""
        states = [asdict(self.state(key)) | {"read_at": None} for key in ("bronze/t", "silver/t")]
        return states, len(self.pipeline.runs()), [self.pipeline.read(table).to_csv() for table in tables]

    def session(self):
        return Session(self.pipeline)

    def sql(self, statement, suffix=""):
        """Run a statement as another user would. {bronze} and {silver} are the two tables, with `suffix`."""
        with self.session() as session:
            tables = {layer: session.table(table_key(f"{layer}/t")) for layer in ("bronze", "silver")}
            tables = {layer: session.db.dialect.companion(table, suffix) for layer, table in tables.items()}
            return session.db.execute(statement.format(**tables))

    def other_user(self):
        """A session on the database of other people's tables."""
        return Session(Pipeline(**self.config | {"warehouse": self.theirs}))

    def create(self, name, **columns):
        """Make a table of someone else's, and return its name."""
        with self.other_user() as session:
            db = session.db
            table = session.db.dialect.table("landed", name)
            db.ensure_schema(table)
            db.ensure(db.dialect.create_table(table, {n: Type.parse(type) for n, type in columns.items()}))
            return table.label

    def insert(self, name, *rows):
        """Add rows to a table that `create` made."""
        with self.other_user() as session:
            db = session.db
            d = session.db.dialect
            fields = db.describe(table := d.parse_table(name))
            for row in rows:
                values = {n: d.assigned(d.literal(v), fields[n]) for n, v in zip(fields, row, strict=False)}
                db.execute(d.insert(table, values, f"VALUES ({', '.join(values.values())})"))

    def change(self, statement):
        """Run a statement on other people's tables."""
        with self.other_user() as session:
            session.db.execute(statement)


@contextmanager
def intercepted(hook):
    """Call `hook(engine, sql, send)` in place of each statement. `send()` runs it."""
    original = Reader.run

    def run(engine, sql, read):
        return hook(engine, sql, lambda: original(engine, sql, read))

    with mock.patch.object(Reader, "run", run):
        yield


@contextmanager
def failing_at(statement, error):
    """Raise `error` in place of the run's nth statement. Yields a list that says whether it came to that."""
    seen = []
    fired = []

    def hook(engine, sql, send):
        seen.append(sql)
        if len(seen) == statement:
            fired.append(sql)
            raise error
        return send()

    with intercepted(hook):
        yield fired
