"""A source table or query: its columns, their types in Bronze, and its cursors."""

from datetime import UTC, datetime
from functools import cached_property
from zoneinfo import ZoneInfo

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import NUMBER, TEXT, Schema, Type
from incremental_assets.declaration import Database
from incremental_assets.engines import Reader, Warehouse
from incremental_assets.sql.dialect import MOMENTS, Field

# For a number of any size, in a warehouse that has no such type. It holds every bigint.
WIDEST_DECIMAL = Type("decimal", 38, 18)
# Earlier times are treated as this one. Some sources write the year 1 for "never", and subtracting a day or a zone's
# offset from that would leave Python's calendar.
EARLIEST = datetime(100, 1, 1, tzinfo=UTC)


class Extract:
    """A source table or query, as one run reads it. Making it checks the declaration against the source."""

    def __init__(self, source: Reader, db: Warehouse, settings: Database) -> None:
        self.source = source
        self.db = db
        self.settings = settings
        self.remote = source is not db
        self.table = source.dialect.parse_table(settings.table) if settings.table else None
        # The line breaks end any comment in the user's SQL.
        self.relation = str(self.table or f"({settings.query}\n)")
        self.where = f"({settings.where}\n)" if settings.where else "1 = 1"
        self.zone = ZoneInfo(settings.timezone or "UTC")  # `zones` allows for the source's own
        self._fields = source.describe_table(self.table) if self.table else source.describe(self.relation)

        self.key = [self._find("key", name) for name in settings.key]
        cursors = [self._find("cursor", name) for name in settings.cursor]
        self.integer_cursor = self._integer_cursor(cursors)
        self.time_cursors = [] if self.integer_cursor else [self._fields[name] for name in cursors]
        self.start = self._start()
        self.columns = self._columns(cursors)  # the source's field for each column of Bronze
        self.order = [name for name in cursors if name in self.columns]
        self.schema = self._schema()

    def rows(self, condition: str = "1 = 1") -> str:
        """Return a FROM clause, with its WHERE, of the source's rows that meet a condition."""
        return f"{self.relation} s WHERE {self.where} AND ({condition})"

    def select(self, columns: str, condition: str = "1 = 1") -> str:
        """Return a query on the source's rows."""
        return f"SELECT {columns} FROM {self.rows(condition)}"

    def has_any(self, condition: str) -> bool:
        """Return whether any of the source's rows meets a condition."""
        return bool(self.source.rows(self.source.dialect.limit(self.select("1", condition), 1)))

    @cached_property
    def caseless_key(self) -> list[str]:
        """The key's columns whose case matters in Bronze, and not in the source."""
        texts = [name for name in self.key if name in self.schema and self.schema[name].kind == "text"]
        return [name for name in texts if self.source.ignores_case(self.relation, self._fields[name])]

    def _find(self, setting: str, name: str) -> str:
        found = names.find(name, self._fields)
        if found is None:
            raise DeclarationError(
                f"`{setting}` names {name}, which the source lacks. It has {', '.join(self._fields)}."
            )
        return found

    def _integer_cursor(self, cursors: list[str]) -> Field | None:
        for name in cursors:
            field = self._fields[name]
            if field.type.kind in MOMENTS:
                continue
            if not field.type.exact or field.type.scale or len(cursors) > 1:
                raise DeclarationError(
                    f"The cursor {name} is {field.type}. "
                    "Use dates and timestamps, or one integer alone, or no `cursor`."
                )
            if self.settings.start:
                raise DeclarationError(
                    f"`start` is a time, and the cursor {name} is {field.type}. Choose rows with `where`."
                )
            return field
        return None

    def _start(self) -> datetime | None:
        start = self.settings.start
        if start is None:
            return None
        start = start.replace(tzinfo=start.tzinfo or self.zone)
        return start.astimezone(UTC) if start > EARLIEST else None

    def _columns(self, cursors: list[str]) -> dict[str, Field]:
        chosen = [self._find("columns", name) for name in self.settings.columns] or list(self._fields)
        theirs = dict.fromkeys([*chosen, *self.key, *cursors])
        # A source may be a Silver table of ours, whose audit columns must not pass for this table's.
        ours = [f"source_{name}" if name.startswith(names.AUDIT) else name for name in theirs]
        ours = names.distinct(reversed(ours))[::-1]  # of two that then have one name, the later keeps it
        return {name: self._fields[source_name] for name, source_name in zip(ours, theirs, strict=True)}

    def _schema(self) -> Schema:
        declared = {self._find("column_types", name): wanted for name, wanted in self.settings.column_types.items()}
        for name, wanted in declared.items():
            found = self._fields[name].type
            # Parsing would lose the text as it was delivered, and has settings that only Silver takes.
            if found.kind == "text" and wanted.kind != "text":
                raise DeclarationError(
                    f"`column_types` makes {name} {wanted}, but it is {found} in the source, and Bronze keeps "
                    "text as it is. Give it that type in Silver's `columns`."
                )
        return {name: declared.get(name) or self._type_in_bronze(name, field) for name, field in self.columns.items()}

    def _type_in_bronze(self, name: str, field: Field) -> Type:
        if not self.remote:
            return field.type
        carried = field.carried_as or field.type
        if carried.kind == "other":
            raise DeclarationError(
                f"Column {name} is {carried}, which cannot be carried to another system. "
                "Cast it to text in `query`, or leave it out of `columns`."
            )
        if carried == NUMBER and not self.db.dialect.has_number:
            return WIDEST_DECIMAL
        cannot_be_joined = carried.large or (carried.kind == "binary" and not self.db.dialect.matches_binary)
        return TEXT if cannot_be_joined and name in self.key else carried
