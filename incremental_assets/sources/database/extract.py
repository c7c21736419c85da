"""Reading a source table into a work table of the warehouse."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from zoneinfo import ZoneInfo

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import INTEGER, NUMBER, TEXT, TIMESTAMP, Schema, Type
from incremental_assets.declaration import Database
from incremental_assets.engines import Reader, Warehouse
from incremental_assets.sources.database.windows import EARLIEST, Cursors
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Field, Table
from incremental_assets.sql.expressions import flag, readable, select_list

# For a number of any size, in a warehouse that has no such type. It holds every bigint.
WIDEST_DECIMAL = Type("decimal", 38, 18)
_LATEST = datetime(9999, 1, 1)  # later times could leave Python's calendar on their way to UTC


class Extract:
    """A source table or query, as one run reads it."""

    def __init__(self, source: Reader, db: Warehouse, settings: Database) -> None:
        self.source, self.db, self.settings = source, db, settings
        self.remote = source is not db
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

    @cached_property
    def caseless_key(self) -> list[str]:
        """The key's columns whose case matters in Bronze, and not in the source."""
        texts = [name for name in self.key if name in self.schema and self.schema[name].kind == "text"]
        return [name for name in texts if self.source.ignores_case(self.relation, self._fields[name])]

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
        if type == NUMBER and not self.db.dialect.has_number:
            return WIDEST_DECIMAL
        return TEXT if type.large and name in self.key else type

    def select(self, columns: str, condition: str = "1 = 1") -> str:
        """A query on the source's rows."""
        return f"SELECT {columns} FROM {self.relation} s WHERE {self.where} AND ({condition})"

    def resume_at(self, watermark: datetime | None) -> datetime | None:
        """Where the window after a watermark starts."""
        return max(filter(None, (self.start, watermark and watermark - self.settings.overlap)), default=None)

    def extreme(self, function: str, cursor: Field, condition: str) -> datetime | None:
        """The MIN or MAX of a cursor."""
        d = self.source.dialect
        value = readable(d, f"{function}({self._plain_time(cursor)})", TIMESTAMP)
        (found,) = self.source.row(self.select(value, condition))
        return self.cursors.moment(cursor, min(found, _LATEST)) if found else None

    def _plain_time(self, cursor: Field) -> str:
        d = self.source.dialect
        return d.to_utc(cursor.sql) if cursor.type.kind == "timestamptz" else d.cast(cursor.sql, TIMESTAMP)

    def count_by_hour(self, start: datetime | None, end: datetime) -> dict[datetime, int]:
        """About how many rows each hour of a window has. A row is counted once, though it has several cursors."""
        d, hours = self.source.dialect, dict[datetime, int]()
        for field in self.cursors.fields:
            hour = d.hour(self._plain_time(field))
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
        db, d = self.db, self.source.dialect
        sent = {name: self._sent(field, self.schema[name]) for name, field in self.columns.items()}
        sent |= {name: (flag(sql), INTEGER) for name, sql in (flags or {}).items()}
        columns = select_list(d, {name: sql for name, (sql, _) in sent.items()})
        select = self.select(columns, condition)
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
        db, d = self.db, self.db.dialect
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
            db.row(f"SELECT {', '.join(f'SUM({flag(f)})' for f in failed.values())} FROM {typed}") if failed else ()
        )
        for name, count in zip(failed, counts, strict=True):
            if count:
                raise DeclarationError(
                    f"Column {name} has {count} values that {self.schema[name]} cannot hold exactly. Nothing was "
                    f"rounded. Set `column_types: {{{name}: text}}` to keep every digit, or round them in `query`."
                )
        return typed
