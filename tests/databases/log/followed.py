"""A project whose tables follow the log of a real source database."""

from contextlib import contextmanager
from unittest import mock

import pytest

from incremental_assets import RunFailed
from incremental_assets.sources.database import table_diff
from tests.site import counts


class Followed:
    """Its tables keep history. Whatever it lacks is the replica's."""

    def __init__(self, replica):
        self.replica = replica
        self.lines = {}
        self.block = {"log": True, "history": True, "tables": self.lines}
        replica.config |= {"bronze": {}, "silver": {}, "replicate": {"shop": self.block}}

    def __getattr__(self, name):
        return getattr(self.replica, name)

    def table(self, name, columns="id int PRIMARY KEY, v varchar(20)", *rows, key="id", **line):
        """Make a table with some rows, all given as SQL, and declare it."""
        self.change(f"CREATE TABLE {name} ({columns})")
        if key == [] and self.engine == "postgres":
            self.change(f"ALTER TABLE {name} REPLICA IDENTITY FULL")
        if rows:
            self.change(f"INSERT INTO {name} VALUES ({'), ('.join(rows)})")
        self.lines[name] = {"key": key, **line}

    def commit(self, *statements):
        """Run some statements as one transaction."""
        self.change("BEGIN", *statements, "COMMIT")

    def run(self, **options):
        """Run, and return each merge's counts, if it has any. `compared` is then the tables that were scanned."""
        with self.watching():
            self.results = self.pipeline.run(**options)
        merged = {key: counts(result) for key, result in self.results.items() if key.startswith("silver/")}
        return {key.removeprefix("silver/"): found for key, found in merged.items() if found}

    def follow(self, **options):
        """Run as `run` does, and see that the log was enough."""
        merged = self.run(**options)
        assert (self.compared, self.warnings) == ([], {})
        return merged

    def fails(self, **options):
        """Run, and return the errors as texts."""
        with pytest.raises(RunFailed) as caught:
            self.run(**options)
        self.results = caught.value.results
        return {key: str(error) for key, error in caught.value.errors.items()}

    @contextmanager
    def watching(self):
        self.compared = []
        read_diff = table_diff.read_diff

        def watched(context, extract, versions, **options):
            self.compared.append(versions.table.key.name)
            return read_diff(context, extract, versions, **options)

        with mock.patch.object(table_diff, "read_diff", watched):
            yield

    @property
    def warnings(self):
        return {key: " ".join(result.warnings) for key, result in self.results.items() if result.warnings}

    def rows(self, name, *columns):
        return self.replica.rows(*columns, table=f"silver/{name}")

    def versions(self, name, column="v"):
        """Return each id's values in the order of its history, with None where it was deleted."""
        history = self.pipeline.read(f"silver/{name}__history").sort_values("audit__valid_from")
        found = {}
        for key, rows in history.groupby("id"):
            starts = [*rows["audit__valid_from"][1:], None]
            for value, end, is_current, next_start in zip(
                rows[column], rows["audit__valid_to"], rows["audit__is_current"], starts, strict=True
            ):
                found.setdefault(key, []).append(value)
                if not is_current and end != next_start:
                    found[key].append(None)
        return found

    def source_rows(self, select):
        with self.application() as execute:
            return sorted(execute(select).fetchall())

    def check_comparison_finds_nothing(self):
        """Read every row again, and see that Bronze has it exactly."""
        self.run(mode="backfill", since="2000-01-01")
        assert sorted(self.compared) == sorted(self.lines)
        assert {key: each.loaded_rows for key, each in self.results.items() if getattr(each, "loaded_rows", 0)} == {}

    def let_a_day_pass(self):
        with self.session() as session:
            store = session.store
            for name in self.pipeline.bronze:
                table = session.table(self.pipeline.with_readers(name)[0])
                details = store.state(table).details.replace('"compared_at": "20', '"compared_at": "19')
                store.update(table, {"details": details})
