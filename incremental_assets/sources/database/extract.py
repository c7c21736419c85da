"""A source table or query: its columns, their types in Bronze, and its cursors."""

from datetime import UTC, datetime
from functools import cached_property
from zoneinfo import ZoneInfo

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import NUMBER, TEXT, TIMESTAMP, Type
from incremental_assets.declaration import Database
from incremental_assets.engines import Reader, Warehouse
from incremental_assets.sources.database.windows import EARLIEST, Cursors
from incremental_assets.sql.dialect import MOMENTS, Field
from incremental_assets.sql.expressions import readable

# For a number of any size, in a warehouse that has no such type. It holds every bigint.
WIDEST_DECIMAL = Type("decimal", 38, 18)
_LATEST = datetime(9999, 1, 1)  # later times could leave Python's calendar on their way to UTC


class Extract:
    """A source table or query, as one run reads it."""

    def __init__(self, source: Reader, db: Warehouse, settings: Database) -> None:
        self.source, self.db, self.settings = source, db, settings
        self.remote = source is not db
        self.table = source.dialect.parse_table(settings.table) if settings.table else None
        # The line breaks end any comment in the user's SQL.
        self.relation = str(self.table or f"({settings.query}\n)")
        self.where = f"({settings.where}\n)" if settings.where else "1 = 1"
        self._fields = source.describe(self.relation)
        self.key = [self._name("key", name) for name in settings.key]
        cursors = [self._name("cursor", name) for name in settings.cursor]
        self.counter = self._counter(cursors)  # the cursor, if that is an integer
        times, zone = [] if self.counter else [self._fields[name] for name in cursors], ZoneInfo(settings.timezone)
        self.cursors = Cursors(source.dialect, times, zone, settings.granularity)
        start = settings.start and settings.start.replace(tzinfo=settings.start.tzinfo or zone)
        self.start = start.astimezone(UTC) if start and start > EARLIEST else None
        chosen = [self._name("columns", name) for name in settings.columns] or list(self._fields)
        wanted = dict.fromkeys([*chosen, *self.key, *cursors])
        # A source may be a Silver table of ours, whose audit columns must not pass for this table's.
        kept = [f"source_{name}" if name.startswith(names.AUDIT) else name for name in wanted]
        kept = names.distinct(reversed(kept))[::-1]  # of two that then have one name, the later keeps it
        self.columns = {name: self._fields[theirs] for name, theirs in zip(kept, wanted, strict=True)}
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

    def _counter(self, cursors: list[str]) -> Field | None:
        for name in cursors:
            if (type := self._fields[name].type).kind in MOMENTS:
                continue
            if not type.exact or type.scale or len(cursors) > 1:
                raise DeclarationError(
                    f"The cursor {name} is {type}. Use dates and timestamps, or one integer alone, or no `cursor`."
                )
            if self.settings.start:
                raise DeclarationError(f"`start` is a time, and the cursor {name} is {type}. Choose rows with `where`.")
            return self._fields[name]
        return None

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
        unmatched = type.large or (type.kind == "binary" and not self.db.dialect.matches_binary)
        return TEXT if unmatched and name in self.key else type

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
            for value, rows in self.source.count_by(hour, f"{self.relation} s WHERE {condition}"):
                if isinstance(value, datetime):  # MySQL's 2026-00-00 is in no hour
                    moment = self.cursors.moment(field, value)
                    hours[moment] = max(hours.get(moment, 0), int(rows))
        return hours
