"""Reading a source table into a work table of the warehouse, and telling which of its rows Bronze lacks."""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from incremental_assets.bronze.table import Target, explain, needs, unmet
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import BOOLEAN, INTEGER, NUMBER, TEXT, TIMESTAMP, Schema, Type
from incremental_assets.declaration import Database
from incremental_assets.engines import Field, Table
from incremental_assets.sources.database.windows import EARLIEST, Cursors
from incremental_assets.sql import casts
from incremental_assets.sql import ddl as layout
from incremental_assets.state.run import TICK, Run

# For a number of any size, in a warehouse that has no such type. It holds every bigint.
WIDEST_DECIMAL = Type("decimal", 38, 18)
RANK = "audit__rank"
_SELECTING = ("table", "query", "where", "columns", "cursor", "timezone")  # the settings that choose what is read


class Extract:
    """A source table or query, as one run reads it."""

    def __init__(self, run: Run, settings: Database) -> None:
        self.run, self.settings = run, settings
        self.source = source = run.session.source(settings.connection)
        self.remote = source is not run.db
        if self.remote:
            source.label(run.table.label, run.batch_id)
        # The line breaks end any comment in the user's SQL.
        self.relation = str(source.dialect.parse_table(settings.table)) if settings.table else f"({settings.query}\n)"
        self.where = f"({settings.where}\n)" if settings.where else "1 = 1"
        self._fields = source.describe(self.relation)
        self.key = [self._name("key", name) for name in settings.key]
        cursors = [self._name("cursor", name) for name in settings.cursor]
        for name in cursors:
            if (type := self._fields[name].type).kind not in ("date", "timestamp", "timestamptz"):
                raise DeclarationError(f"The cursor {name} is {type}. Use a date or timestamp column.")
        zone = ZoneInfo(settings.timezone)
        self.cursors = Cursors(source.dialect, [self._fields[name] for name in cursors], zone, settings.granularity)
        start = settings.start and settings.start.replace(tzinfo=settings.start.tzinfo or zone)
        self.start = start.astimezone(UTC) if start and start > EARLIEST else None
        self.warnings: list[str] = []
        chosen = [self._name("columns", name) for name in settings.columns] or list(self._fields)
        # A source may be a Silver table of ours, whose audit columns must not pass for this table's.
        self.columns = {
            f"source_{name}" if name.startswith(names.AUDIT) else name: self._fields[name]
            for name in dict.fromkeys([*chosen, *self.key, *cursors])
        }
        self.order = [name for name in cursors if name in self.columns]
        declared = {self._name("column_types", name): type for name, type in settings.column_types.items()}
        for name, type in declared.items():
            # Parsing would lose the text as it was delivered, and has settings that only Silver takes.
            if (field := self._fields[name]).type.kind == "text" and type.kind != "text":
                raise DeclarationError(
                    f"`column_types` makes {name} {type}, but it is {field.type} in the source, and Bronze keeps "
                    "text as it is. Give it that type in Silver's `columns`."
                )
        self.schema = {name: declared.get(name) or self._kept_type(name, f) for name, f in self.columns.items()}
        self._check_needs()

    def _name(self, setting: str, name: str) -> str:
        found = names.find(name, self._fields)
        if found is None:
            raise DeclarationError(
                f"`{setting}` names {name}, which the source lacks. It has {', '.join(self._fields)}."
            )
        return found

    def _kept_type(self, name: str, field: Field) -> Type:
        if not self.remote:
            return field.type
        type = field.carried_as or field.type
        if type.kind == "other":
            raise DeclarationError(
                f"Column {name} is {type}, which cannot be carried to another system. "
                "Cast it to text in `query`, or leave it out of `columns`."
            )
        if type == NUMBER and not self.run.db.dialect.has_number:
            return WIDEST_DECIMAL
        return TEXT if type.large and name in self.key else type

    def _check_needs(self) -> None:
        declaration = self.run.session.declaration
        known = [name for name in self.run.db.find(self.run.table) or () if not name.startswith(names.AUDIT)]
        if lacking := unmet(list(needs(declaration.readers(self.run.name), known, self.run.db.name)), self.schema):
            raise DeclarationError(f"The source cannot be loaded: {explain(lacking, self.schema)}")

    def clock(self) -> datetime:
        """The source's clock, as the capture time of the next read: later than any before."""
        last = self.run.state.details.get("captured_at")
        return max(self.source.now(), datetime.fromisoformat(last) + TICK) if last else self.source.now()

    def edits(self) -> list[str]:
        """The settings that have changed since the rows behind the watermark were read, so that some may be missing."""
        details, now = self.run.state.details, self._selection()
        if not self.run.state.watermark:
            return []
        before = details.get("selection", {})
        edited = [name for name in _SELECTING if before.get(name) != now[name]]
        if (start := before.get("start")) and (self.start or EARLIEST) < datetime.fromisoformat(start):
            edited.append("start")
        return sorted({*edited, *details.get("edited", ())})

    def details(self, captured_at: datetime, settled: bool) -> dict[str, Any]:
        """What the next run must know. `settled` says that Bronze has caught up with any edits."""
        edited = [] if settled else self.edits()
        return {"captured_at": captured_at.isoformat(), "selection": self._selection(), "edited": edited}

    def _selection(self) -> dict[str, str | None]:
        def digest(value: str | tuple[str, ...] | None) -> str | None:
            words = value.split() if isinstance(value, str) else sorted(value or ())
            return hashlib.sha256(" ".join(words).encode()).hexdigest()[:16] if words else None

        start = self.start.isoformat() if self.start else None
        return {name: digest(getattr(self.settings, name)) for name in _SELECTING} | {"start": start}

    def count_by_hour(self, start: datetime | None, end: datetime) -> dict[datetime, int]:
        """About how many rows each hour of a window has. A row is counted once, though it has several cursors."""
        d, hours = self.source.dialect, dict[datetime, int]()
        for field in self.cursors.fields:
            hour = d.hour(d.to_utc(field.sql) if field.type.kind == "timestamptz" else d.cast(field.sql, TIMESTAMP))
            condition = f"{self.where} AND {self.cursors.range(field, start, end)}"
            condition += f" AND {field.sql} >= {d.bound(datetime(1, 1, 2), field)}" if start is None else ""
            for value, rows in self.source.rows(
                f"SELECT {hour}, COUNT(*) FROM {self.relation} s WHERE {condition} GROUP BY {hour}"
            ):
                moment = self.cursors.moment(field, value)
                hours[moment] = max(hours.get(moment, 0), int(rows))
        return hours

    def stage(self, condition: str, flags: Mapping[str, str] | None = None) -> Table:
        """The source's rows, with Bronze's types, in a work table. `flags` add conditions as columns."""
        db, d = self.run.db, self.source.dialect
        sent = {name: self._sent(field, self.schema[name]) for name, field in self.columns.items()}
        sent |= {name: (layout.flag(sql), INTEGER) for name, sql in (flags or {}).items()}
        columns = layout.select_list(d, {name: sql for name, (sql, _) in sent.items()})
        select = f"SELECT {columns} FROM {self.relation} s WHERE {self.where} AND ({condition})"
        wire = {name: type for name, (_, type) in sent.items()}
        table = db.stage("source", wire, self.source.stream(select, wire)) if self.remote else db.work("source", select)
        return self._typed(table, wire)

    def _sent(self, field: Field, kept: Type) -> tuple[str, Type]:
        """How a column travels: in a form that neither the driver nor Arrow can round or relabel."""
        d, type = self.source.dialect, field.carried_as or field.type
        if not self.remote and field.type.large and not kept.large:
            return d.convert(field.sql, field.type, TEXT), TEXT
        if not self.remote:
            return d.uncollated(d.value(field)) if field.type.kind == "text" else d.value(field), field.type
        if type.kind == "timestamptz":
            return d.to_utc(field.sql), TIMESTAMP
        if type == NUMBER or type.kind in ("text", "other"):
            return d.to_text(field.sql, field.type), kept if kept.kind == "text" else TEXT
        return field.sql, type

    def _typed(self, table: Table, wire: Schema) -> Table:
        db, d = self.run.db, self.run.db.dialect
        pending = {
            name: (d.quote(name), casts.Cast(wire[name], type, decimal_separator="."))
            for name, type in self.schema.items()
            if wire[name] != type
        }
        if not pending:
            return table
        relation, failed = casts.apply(d, str(table), [d.quote(name) for name in wire if name not in pending], pending)
        typed = db.work("typed", f"SELECT * FROM {relation} c")
        counts = (
            db.row(f"SELECT {', '.join(f'SUM({layout.flag(f)})' for f in failed.values())} FROM {typed}")
            if failed
            else ()
        )
        for name, count in zip(failed, counts, strict=True):
            if count:
                raise DeclarationError(
                    f"Column {name} has {count} values that {self.schema[name]} cannot hold exactly. Nothing was "
                    f"rounded. Set `column_types: {{{name}: text}}` to keep every digit, or round them in `query`."
                )
        return typed

    def prepare(self) -> Target:
        """The Bronze table, ready for this source's rows."""
        target = Target(self.run)
        target.prepare(self.schema | ({names.DELETED: BOOLEAN} if self.settings.reconcile.deletes else {}), self.key)
        return target

    def newest(self, target: Target, among: Table | None = None) -> str:
        """A SELECT of each live key's newest version in Bronze, for the keys of a work table or for all."""
        d = self.run.db.dialect
        key, schema = d.listed(self.key), self.schema | {names.INGESTED: TIMESTAMP, names.DELETED: BOOLEAN}
        bronze = layout.viewed(d, self.run.table, target.fields or {}, schema)
        narrowed = f" WHERE ({key}) IN (SELECT {key} FROM {among})" if among else ""
        rank = f"RANK() OVER (PARTITION BY {key} ORDER BY {d.quote(names.INGESTED)} DESC) AS {d.quote(RANK)}"
        return (
            f"SELECT * FROM (SELECT b.*, {rank} FROM ({bronze}) b{narrowed}) n "
            f"WHERE {d.quote(RANK)} = 1 AND {d.quote(names.DELETED)} IS NULL"
        )

    def unseen(self, target: Target, staged: Table, first_load: bool = False) -> str:
        """A SELECT of the staged rows that differ from their key's newest version in Bronze."""
        db, d = self.run.db, self.run.db.dialect
        if target.fields is None:
            return f"SELECT s.* FROM {staged} s"
        key, keyless = d.listed(self.key), " OR ".join(f"{d.quote(name)} IS NULL" for name in self.key)
        flag = d.quote("audit__keyless")
        # A first load reads no overlap, so it is spared the search for repeated keys.
        which = f"WHERE {keyless}" if first_load else f"GROUP BY {key} HAVING COUNT(*) > 1 OR {keyless}"
        odd = f"SELECT {layout.flag(keyless)} AS {flag} FROM {staged} {which}"
        any_keyless, all_keyless = db.row(f"SELECT MAX({flag}), MIN({flag}) FROM ({odd}) o")
        if repeated := all_keyless == 0:
            self.warnings.append(
                f"The source has several rows for one key ({', '.join(self.key)}). Bronze takes them all, and Silver "
                "keeps one per key. Add the columns that tell them apart to Bronze's `key`."
            )

        def equal(alias: str, columns: Schema) -> list[str]:
            return [f"NOT {d.differs(f's.{d.quote(n)}', f'{alias}.{d.quote(n)}', t)}" for n, t in columns.items()]

        values = {name: type for name, type in self.schema.items() if name not in self.key}
        on = " AND ".join([layout.same_key(d, self.key, "s", "b"), *equal("b", values)])
        joins, absent = f"LEFT JOIN ({self.newest(target, staged)}) b ON {on}", f"b.{d.quote(RANK)} IS NULL"
        if any_keyless:  # these have no versions, so any equal row stands for them
            bronze = layout.viewed(d, self.run.table, target.fields, self.schema | {names.INGESTED: TIMESTAMP})
            joins += (
                f" LEFT JOIN (SELECT * FROM ({bronze}) v WHERE {keyless}) k ON {' AND '.join(equal('k', self.schema))}"
            )
            absent += f" AND k.{d.quote(names.INGESTED)} IS NULL"
        new = f"SELECT s.* FROM {staged} s {joins} WHERE {absent}"
        if not repeated:
            return new
        # A key's rows enter together. Otherwise each would differ from the newest in turn, and Silver would flip.
        return (
            f"SELECT s.* FROM {staged} s WHERE ({key}) IN (SELECT {key} FROM ({new}) w) "
            f"UNION ALL SELECT w.* FROM ({new}) w WHERE {keyless}"
        )

    def append(self, target: Target, select: str, captured_at: datetime, stamp: datetime, deletes: bool = False) -> str:
        """The statement that appends a query's rows to Bronze, or with `deletes` a marker for each key."""
        d = self.run.db.dialect
        order = ", ".join([d.listed(self.key), *(f"{d.quote(name)} NULLS FIRST" for name in self.order if not deletes)])
        columns = {name: d.quote(name) for name in (self.key if deletes else self.schema)} | {
            names.INGESTED: d.literal(captured_at),
            names.UPDATED: d.literal(stamp),
            names.BATCH: d.literal(self.run.batch_id),
            names.ROW_NUMBER: f"ROW_NUMBER() OVER (ORDER BY {order})",
            **({names.DELETED: d.literal(True)} if deletes else {}),
        }
        # The rows are in that order already. Saying so lets DuckDB write them on all its threads.
        rows = f"SELECT {layout.select_list(d, columns)} FROM ({select}) u ORDER BY {d.listed(self.key)}"
        return d.insert(target.table, columns, rows)
