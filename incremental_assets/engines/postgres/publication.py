"""The publication: which tables PostgreSQL's log can serve, and naming those to the server.

The server refuses the application's updates and deletes of a published table that has no replica identity. So no such
table is ever added, and one that has lost it is taken out.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence

from pydantic import BaseModel

from incremental_assets.core.errors import DeclarationError
from incremental_assets.engines.change_log import Coverage, LoggedTable, LogNames, Obstacle
from incremental_assets.engines.reader import Reader
from incremental_assets.sql.dialect import Table, quoted

_PATIENCE = 2.0  # seconds, with the transactions that wrote to a table before it was published
_OPTIONS = "publish = 'insert, update, delete, truncate', publish_via_partition_root = true"

_PUBLICATION = """SELECT to_json(f) FROM (
SELECT p.oid IS NOT NULL AS exists, concat(p.oid, '/', p.xmin) AS version,
  COALESCE(pg_has_role(pubowner, 'USAGE'), has_database_privilege(current_database(), 'CREATE')) AS may_write,
  COALESCE(pubinsert AND pubupdate AND pubdelete AND pubtruncate, true) AS has_every_action,
  COALESCE(pubviaroot, true) AS names_roots,
  ARRAY(SELECT CAST(prrelid AS regclass) FROM pg_publication_rel WHERE prpubid = p.oid) AS members,
  left(pg_walfile_name(pg_current_wal_lsn()), 8) AS timeline
FROM (SELECT) one LEFT JOIN pg_publication p ON pubname = {publication}) f"""

# A catalogue row's xmin changes with each ALTER of it. Truncating a partition is not logged, but gives it a new file.
# Partitions are found without pg_partition_tree, which would wait for a lock on any of them.
_TABLES = """
WITH published AS MATERIALIZED (SELECT * FROM pg_publication_tables WHERE pubname = {publication}),
locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted),
indexes AS NOT MATERIALIZED (
  SELECT i.*, k.names, k.are_not_null FROM pg_index i, LATERAL (
    SELECT array_agg(attname) AS names, bool_and(attnotnull) AS are_not_null FROM pg_attribute
    WHERE attrelid = indrelid AND attnum = ANY ((CAST(indkey AS int2[]))[0:indnkeyatts - 1])) k
  WHERE indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL)
SELECT wanted, to_json(f) FROM unnest(CAST(ARRAY[{tables}] AS text[])) wanted
JOIN pg_class c ON c.oid = to_regclass(wanted) JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_publication_rel r ON prrelid = c.oid
  AND prpubid = (SELECT oid FROM pg_publication WHERE pubname = {publication})
LEFT JOIN published t ON schemaname = nspname AND tablename = c.relname,
LATERAL (SELECT ARRAY(
  WITH RECURSIVE parts (id) AS (
    SELECT c.oid UNION SELECT inhrelid FROM parts JOIN pg_inherits ON inhparent = id WHERE c.relkind = 'p')
  SELECT id FROM parts ORDER BY 1) AS ids) tree,
LATERAL (SELECT
  format('%I.%I', nspname, c.relname) AS name, c.relkind AS kind, pg_has_role(c.relowner, 'USAGE') AS is_ours,
  c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AS has_children,
  ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped)
    AS generated,
  ARRAY(SELECT to_json(names) FROM indexes WHERE indrelid = c.oid AND are_not_null) AS keys,
  ARRAY(SELECT json_build_object(
      'name', format('%s.%I', CAST(p.relnamespace AS regnamespace), p.relname),
      'is_logged', p.relkind = 'r' AND p.relpersistence = 'p', 'logs_whole_rows', p.relreplident = 'f',
      'identity', (SELECT names FROM indexes WHERE indrelid = p.oid
        AND (p.relreplident = 'd' AND indisprimary OR p.relreplident = 'i' AND indisreplident)))
    FROM pg_class p WHERE p.oid = ANY (ids) AND p.relkind IN ('r', 'f')) AS parts,
  ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns,
  r.oid IS NOT NULL AS is_member, t.attnames AS published_columns, t.rowfilter IS NOT NULL AS is_filtered,
  CASE WHEN age(r.xmin) BETWEEN 0 AND age(CAST(pg_snapshot_xmin(pg_current_snapshot()) AS xid)) THEN EXISTS (
    SELECT FROM locks w JOIN locks x USING (virtualtransaction)
    WHERE w.relation = ANY (ids) AND w.mode = 'RowExclusiveLock' AND age(x.transactionid) > age(r.xmin)
  ) ELSE false END AS has_earlier_writer,
  concat(c.oid, '/', r.oid) AS identity,
  concat_ws(' ',
    (SELECT string_agg(concat(oid, relreplident, CASE WHEN oid <> c.oid THEN relfilenode END), ' ' ORDER BY oid)
      FROM pg_class WHERE oid = ANY (ids)),
    (SELECT string_agg(concat(attnum, ':', xmin), ' ' ORDER BY attnum) FROM pg_attribute
      WHERE attrelid = c.oid AND attnum > 0),
    (SELECT string_agg(enumlabel, ' ' ORDER BY oid) FROM pg_enum
      WHERE enumtypid IN (SELECT atttypid FROM pg_attribute WHERE attrelid = c.oid))) AS definition) f"""


class _Facts(BaseModel, defer_build=True):
    """A row of one of those queries."""


class _PublicationFacts(_Facts):
    exists: bool
    version: str
    may_write: bool  # this user may alter it, or else create it
    has_every_action: bool
    names_roots: bool  # a partition's changes come under the name of its table
    members: list[str]
    timeline: str  # of the server, which has a new one after a failover or a restore


class _Part(_Facts):
    """A table that holds rows itself, or one of its partitions."""

    name: str
    is_logged: bool
    logs_whole_rows: bool
    identity: list[str] | None  # the columns that the log has of an old row


class _TableFacts(_Facts):
    name: str
    kind: str
    is_ours: bool
    has_children: bool  # that inherit from it
    generated: list[str]
    keys: list[list[str]]  # that hold after every single change
    parts: list[_Part]
    columns: list[str]  # as this snapshot has them, which may be older than the run's description
    is_member: bool  # it was added by name, and not with its schema or its database
    published_columns: list[str] | None
    is_filtered: bool
    has_earlier_writer: bool  # a transaction that is still open wrote to it before it was published
    identity: str
    definition: str

    @property
    def has_replica_identity(self) -> bool:
        return all(part.logs_whole_rows or part.identity for part in self.parts)


class Publication:
    """A warehouse's publication in a source database, whether or not it exists."""

    def __init__(self, reader: Reader, log_names: LogNames) -> None:
        self._reader = reader
        self._is_ours = log_names.keeps_publication
        self._name = log_names.publication
        self._literal = reader.dialect.string(log_names.publication)

    def exists(self) -> bool:
        """Return whether the publication is there."""
        return self._facts().exists

    def coverage(self, tables: Mapping[str, LoggedTable], *, once_attached: bool) -> dict[str, Coverage]:
        """Return how the log serves each table, as `ChangeLog.coverage` does."""
        publication = self._facts()
        found = self._facts_of([str(logged.table) for logged in tables.values()])
        facts = {name: found.get(str(logged.table)) for name, logged in tables.items()}
        obstacles = {name: _own_obstacle(facts[name], logged) for name, logged in tables.items()}
        fit = {name: table for name, table in facts.items() if table and not obstacles[name]}

        unpublished = {name: table for name, table in fit.items() if table.published_columns is None}
        if once_attached and self._may_write(publication):
            unpublished = {name: table for name, table in unpublished.items() if not table.is_ours}
        for name, table in fit.items():
            if name in unpublished:
                statement = self._adding(publication, [each.name for each in unpublished.values()])
                obstacles[name] = Obstacle("The publication lacks some tables.", f"As their owner, run: {statement};")
            elif table.published_columns is not None:
                obstacles[name] = self._publication_obstacle(publication, table, tables[name])

        coverage = {name: Coverage(obstacle=obstacle) for name, obstacle in obstacles.items()}
        for name, table in fit.items():
            identity = f"{publication.timeline}/{publication.version}/{table.identity}"
            coverage[name] = Coverage(
                obstacle=obstacles[name],
                is_unpublished=name in unpublished,
                identity=identity,
                definition=table.definition,
            )
        return coverage

    def _publication_obstacle(
        self, publication: _PublicationFacts, table: _TableFacts, logged: LoggedTable
    ) -> Obstacle | None:
        """Return what keeps some changes of a published table out of the log."""
        altering = f"ALTER PUBLICATION {self._name}"
        if not publication.has_every_action or (table.kind == "p" and not publication.names_roots):
            return Obstacle("The publication leaves out some kinds of change.", f"Run: {altering} SET ({_OPTIONS});")
        left_out = _quoted(table.columns) - _quoted(table.published_columns or ())
        if table.is_filtered or left_out & _identifiers(logged, logged.columns):
            return Obstacle(
                "The publication leaves out some of its rows or columns.",
                f"Run: {altering} DROP TABLE {table.name}; {altering} ADD TABLE {table.name};",
            )
        if table.has_earlier_writer:
            return Obstacle("A transaction that wrote to it before it was published is still open.", "Let that end.")
        return None

    def publish(self, tables: Mapping[str, LoggedTable], *, others: Collection[Table]) -> None:
        """Add the tables that the log can serve, and take out all but those and the `others`, as far as this user may.

        Raises:
            DeclarationError: If there is no publication, and someone else must make it.
        """
        publication = self._facts()
        found = self._facts_of(
            [*(str(each.table) for each in tables.values()), *map(str, others), *publication.members]
        )
        fit = [
            found[str(each.table)] for each in tables.values() if not _own_obstacle(found.get(str(each.table)), each)
        ]
        lacking = [table for table in fit if not table.is_member and table.published_columns is None]
        addable = [table.name for table in lacking if table.is_ours and self._may_write(publication)]
        if lacking and not (addable or publication.exists):
            statement = self._adding(publication, [table.name for table in lacking])
            raise DeclarationError(f"The tables are not published. As their owner, run: {statement};")

        left_behind = [found[name] for name in map(str, others) if name in found]
        kept = {table.name for table in (*fit, *left_behind) if table.has_replica_identity}
        unwanted = [found[name].name for name in publication.members if name in found and found[name].name not in kept]
        if unwanted and self._may_write(publication):
            self._write(f"ALTER PUBLICATION {self._name} DROP TABLE {_only(unwanted)}")
        if addable:
            self._write(self._adding(publication, addable))
            self._wait_for_earlier_writers(addable)

    def _wait_for_earlier_writers(self, tables: Sequence[str]) -> None:
        """Let the short transactions end whose changes of some tables the log lacks, since those were unpublished."""
        deadline = time.monotonic() + _PATIENCE
        while any(each.has_earlier_writer for each in self._facts_of(tables).values()) and time.monotonic() < deadline:
            time.sleep(0.05)

    def drop(self) -> list[str]:
        """Drop the publication if it is ours, and return a sentence on what was found."""
        publication = self._facts()
        if not publication.exists:
            return []
        statement = f"DROP PUBLICATION {self._name}"
        if not self._may_write(publication):
            return [f"The publication {self._name} is someone else's. If nothing else reads it, run: {statement};"]
        self._write(statement)
        return [f"Dropped the publication {self._name}."]

    def _write(self, statement: str) -> None:
        """Run a statement outside the reader's own transactions, which are all read-only."""
        connection = self._reader.connection
        self._reader.note(statement)
        with self._reader.translated(), connection.transaction():
            connection.execute(f"SET TRANSACTION READ WRITE; SET LOCAL lock_timeout = '10s'; {statement}".encode())

    def _may_write(self, publication: _PublicationFacts) -> bool:
        return self._is_ours and publication.may_write

    def _adding(self, publication: _PublicationFacts, tables: Sequence[str]) -> str:
        if publication.exists:
            return f"ALTER PUBLICATION {self._name} ADD TABLE {_only(tables)}"
        return f"CREATE PUBLICATION {self._name} FOR TABLE {_only(tables)} WITH ({_OPTIONS})"

    def _facts(self) -> _PublicationFacts:
        (facts,) = self._reader.row(_PUBLICATION.format(publication=self._literal))
        return _PublicationFacts(**facts)

    def _facts_of(self, tables: Sequence[str]) -> dict[str, _TableFacts]:
        """Return the facts of those among some tables that exist, under the names that they were asked for by."""
        listed = ", ".join(map(self._reader.dialect.string, dict.fromkeys(tables)))
        rows = self._reader.rows(_TABLES.format(publication=self._literal, tables=listed))
        return {name: _TableFacts(**facts) for name, facts in rows}


def _own_obstacle(table: _TableFacts | None, logged: LoggedTable) -> Obstacle | None:
    """Return what it is about a table that keeps the log from serving it, whatever the publication."""
    if table is None or table.kind not in ("r", "p"):
        return Obstacle("It is not a table.", "Copy the tables that it reads.")
    if table.has_children:
        return Obstacle("Other tables inherit from it.", "Copy each of those, or make them its partitions.")
    unlogged = [f"ALTER TABLE {part.name} SET LOGGED;" for part in table.parts if not part.is_logged]
    if unlogged:
        return Obstacle("Its changes are not logged.", f"Run: {' '.join(unlogged)}")
    generated = [name for name, field in logged.columns.items() if field.sql in _quoted(table.generated)]
    if generated:
        return Obstacle(f"The log lacks the generated column {generated[0]}.", "List the others in `columns`.")

    key = _identifiers(logged, logged.key)
    if key and not any(_quoted(columns) <= key for columns in table.keys):
        return Obstacle(
            "No unique index that is checked at once, on columns that are NOT NULL, backs its `key`.",
            f"Declare `key: []`, or run: ALTER TABLE {table.name} ADD PRIMARY KEY ({', '.join(sorted(key))});",
        )
    unidentified = [
        f"ALTER TABLE {part.name} REPLICA IDENTITY FULL;"
        for part in table.parts
        if not (part.logs_whole_rows or (key and key <= _quoted(part.identity or ())))
    ]
    if unidentified:
        return Obstacle(
            "The log would not say which row an update or a delete is of.", f"Run: {' '.join(unidentified)}"
        )
    return None


def _identifiers(logged: LoggedTable, columns: Collection[str]) -> set[str]:
    return {logged.columns[name].sql for name in columns}


def _quoted(columns: Collection[str]) -> set[str]:
    return set(map(quoted, columns))


def _only(tables: Sequence[str]) -> str:
    """Return a list of tables that leaves out those which inherit from them."""
    return ", ".join(f"ONLY {table}" for table in dict.fromkeys(tables))
