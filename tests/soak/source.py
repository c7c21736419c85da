"""A PostgreSQL database that keeps changing, and remembers every version of its rows."""

from collections import Counter
from contextlib import contextmanager

import psycopg
from psycopg.rows import dict_row

# Each table's cursor. Without one, deletes are seen too.
CURSORS = {"stamped": "updated_at", "numbered": "revision", "plain": None}
COLUMNS = ("id", "amount", "note", "updated_at", "revision")

_NEW = (
    "round(random()::numeric * 500, 2), (ARRAY['茶', '', NULL, 'a, \"b\"'])[1 + floor(random() * 4)], {}, nextval('r')"
)


def version(row):
    """A row's values. No two writes give the same, since each draws a revision."""
    return tuple(row[name] for name in COLUMNS)


class Source:
    """`versions` has all that each table has held, and `deletes` how often each key was deleted."""

    def __init__(self, rng, writer, slow_writer, rows):
        self.rng = rng
        self.writer = writer
        self.slow_writer = slow_writer
        self.size = rows
        self.versions, self.deletes = ({name: Counter() for name in CURSORS} for _ in range(2))
        self._slow_keys = 0
        for connection in (writer, slow_writer):
            connection.execute("SELECT setseed(%s)", [rng.random()])
        writer.execute("CREATE SEQUENCE r")
        for name in CURSORS:
            writer.execute(
                f"CREATE TABLE {name} "
                "(id bigint PRIMARY KEY, amount numeric(12, 2), note text, updated_at timestamptz, revision bigint)"
            )
            # Over some hours, so that the first load is cut into chunks.
            self._write(writer, name, range(rows * 2), "now() - random() * interval '6 hours'")

    def _write(self, connection, name, keys, time="now()"):
        written = connection.execute(
            f"INSERT INTO {name} SELECT key, {_NEW.format(time)} FROM unnest(%s::bigint[]) key ON CONFLICT (id) "
            "DO UPDATE SET amount = excluded.amount, note = excluded.note, updated_at = excluded.updated_at, "
            "revision = excluded.revision RETURNING *",
            [list(keys)],
        )
        self.versions[name].update(map(version, written))

    def change(self):
        """Insert, update and delete. Now and then a transaction stays open, to commit behind the next rows."""
        if self.rng.random() < 0.5:
            self.commit()
        if self.rng.random() < 0.3:
            self._slow_keys += 5  # they are negative, so that the other writer never waits for them
            for name in CURSORS:
                self._write(self.slow_writer, name, range(-self._slow_keys, 5 - self._slow_keys))
        keys = range(self.size * 4)
        for name, cursor in CURSORS.items():
            self._write(self.writer, name, self.rng.sample(keys, self.size // 4))
            if not cursor:
                chosen = self.rng.sample(keys, self.size // 10)
                gone = self.writer.execute(f"DELETE FROM {name} WHERE id = ANY(%s) RETURNING id", [chosen])
                self.deletes[name].update(row["id"] for row in gone)

    def commit(self):
        self.slow_writer.commit()

    def rows(self, name):
        return self.writer.execute(f"SELECT * FROM {name}").fetchall()


@contextmanager
def source(server, rng, rows):
    """Yields the settings of a connection, and the Source behind it."""
    with (
        server.database() as settings,
        psycopg.connect(settings["url"], autocommit=True, row_factory=dict_row) as writer,
        psycopg.connect(settings["url"], row_factory=dict_row) as slow_writer,
    ):
        yield settings, Source(rng, writer, slow_writer, rows)
