"""A source table or query: its columns, their types in Bronze, and its cursors."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from zoneinfo import ZoneInfo

from incremental_assets.bronze.protection import protected_schema
from incremental_assets.core import names
from incremental_assets.core.digests import digest
from incremental_assets.core.errors import AccessDenied, DeclarationError, MissingObject
from incremental_assets.core.hashing import HashKey
from incremental_assets.core.types import BIGINT, NUMBER, TEXT, Schema, Type
from incremental_assets.declaration import Database
from incremental_assets.declaration.protection import Action, places
from incremental_assets.engines import Reader, Warehouse
from incremental_assets.sql.dialect import MOMENTS, Field, Fields

# For a number of any size, in a warehouse that has no such type. It holds every bigint.
WIDEST_DECIMAL = Type("decimal", 38, 18)
# Earlier times are treated as this one. Some sources write the year 1 for "never", and subtracting a day or a zone's
# offset from that would leave Python's calendar.
EARLIEST = datetime(100, 1, 1, tzinfo=UTC)


class TooNarrow(Exception):
    """Some values do not fit their columns in Bronze. The read starts again, with the types that are `wider`."""

    def __init__(self, wider: Schema) -> None:
        super().__init__(", ".join(wider))
        self.wider = wider


class Extract:
    """A source table or query, as one run reads it. Making it checks the declaration against the source.

    `known_names` and `wider_types` are what earlier runs have settled, as `DatabaseDetails` describes them.
    `protect` is the Bronze table's, with the `hash_key` if it needs that.
    """

    def __init__(
        self,
        source: Reader,
        db: Warehouse,
        settings: Database,
        *,
        known_names: Mapping[str, str] | None = None,
        wider_types: Mapping[str, str] | None = None,
        protect: Mapping[str, Action] | None = None,
        hash_key: HashKey | None = None,
    ) -> None:
        self._protect = protect or {}
        self._hash_key = hash_key
        self.source = source
        self.db = db
        self.settings = settings
        self.remote = source is not db
        self.table = source.dialect.parse_table(settings.table) if settings.table else None
        # The line breaks end any comment in the user's SQL.
        self.relation = str(self.table or f"({settings.query}\n)")
        self.where = f"({settings.where}\n)" if settings.where else "1 = 1"
        self.zone = ZoneInfo(settings.timezone or "UTC")  # `zones` allows for the source's own
        self._fields = _under_lasting_names(self._describe(), known_names or {})
        self.names = {field.sql: name for name, field in self._fields.items()}
        self._wider_types = wider_types or {}

        self.own_key = [self._find("key", name) for name in settings.key]  # which the source may lack
        self.key = self.own_key or list(settings.key_in_bronze)
        cursors = [self._find("cursor", name) for name in settings.cursor]
        self.integer_cursor = self._integer_cursor(cursors)
        self.time_cursors = [] if self.integer_cursor else [self._fields[name] for name in cursors]
        self.has_no_cursor = " AND ".join(f"{self._fields[name].sql} IS NULL" for name in cursors)  # a condition
        self.start = self._start()
        self.columns = self._columns(cursors)  # the source's field for each column of Bronze
        self.order = [name for name in cursors if name in self.columns]
        self.declared_types = {self._find("column_types", name): each for name, each in settings.column_types.items()}
        self.clear_schema = self._schema()  # before `protect` has hashed any column
        self.schema = protected_schema(self._protect, self.clear_schema)
        self.protected = places(self._protect, self.columns)
        self.unread = [name for name in self._fields if name not in self.columns]
        if not self.own_key:
            self.schema |= {names.RECORD_ORIGIN: TEXT, names.RECORD_NUMBER: BIGINT}

    def _describe(self) -> Fields:
        """Return the source's columns. This is where a run first meets a lock on it, or a missing grant."""
        try:
            with self.source.impatient():
                return self.source.describe_table(self.table) if self.table else self.source.describe(self.relation)
        except (AccessDenied, MissingObject) as error:  # not every database tells these apart
            cause = str(error).splitlines()[0].rstrip(".")
            grant = self.source.grant_to_read(self.settings.table or "<each table of the query>")
            remedy = "Have" if isinstance(error, AccessDenied) else "Check the name. If the table exists, have"
            raise type(error)(f"{cause}. {remedy} its owner run: {grant}") from None

    def rows(self, condition: str = "1 = 1") -> str:
        """Return a FROM clause, with its WHERE, of the source's rows that meet a condition."""
        return f"{self.relation} s WHERE {self.where} AND ({condition})"

    def select(self, columns: str, condition: str = "1 = 1") -> str:
        """Return a query on the source's rows."""
        return f"SELECT {columns} FROM {self.rows(condition)}"

    def has_any(self, condition: str) -> bool:
        """Return whether any of the source's rows meets a condition."""
        return bool(self.source.rows(self.source.dialect.limit(self.select("1", condition), 1)))

    def checksum(self, values: Sequence[tuple[str, Type]]) -> str:
        """Return the source's SQL for a checksum that may be stored: it gives no protected value away."""
        dialect = self.source.dialect
        plain = dialect.checksum(values)
        if not self._hash_key:
            return plain
        salted = f"CONCAT({dialect.literal(self._hash_key.salt)}, {dialect.cast(plain, TEXT)})"
        return dialect.checksum([(dialect.sha256(salted), TEXT)])

    @cached_property
    def key_class(self) -> str | None:
        """SQL for `names.KEY_CLASS`, where a key can change its spelling and no cursor would show the old one gone."""
        if not (self.settings.cursor and self.settings.delete_key()):
            return None
        fields = [self.columns[name] for name in self.own_key]
        collated = [self.source.collation_key(self.relation, field) for field in fields]
        if not any(collated):
            return None
        values = [found or (field.sql, field.type) for field, found in zip(fields, collated, strict=True)]
        return f"MOD({self.checksum(values)}, {2**62})"

    @property
    def naming_columns(self) -> list[str]:
        """The columns by which a reject names its row."""
        return self.own_key or list(self.columns)[:3]

    @property
    def layout(self) -> str:
        """A digest of the columns, with their names and types in the source and in Bronze."""
        columns = [(name, field.sql, str(field.type), str(self.schema[name])) for name, field in self.columns.items()]
        return digest(str(sorted(columns)) + "".join(place.name for place in self.protected))

    def is_widened(self, name: str) -> bool:
        """Return whether a column has a wider type in Bronze than its own gives, for the sake of some value."""
        return self._column_and_type(name) in self._wider_types

    def wider_types(self, wider: Schema | None = None) -> dict[str, str]:
        """Return the `wider_types` that still hold, with some more columns made `wider`."""
        types = {name: self.schema[name] for name in self.columns if self.is_widened(name)} | (wider or {})
        return {self._column_and_type(name): str(column_type) for name, column_type in types.items()}

    def _column_and_type(self, name: str) -> str:
        return f"{name} {self.columns[name].type}"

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
        dropped = {place.column for place in places(self._protect, chosen) if place.drops_column}  # never even read
        chosen = [name for name in chosen if name not in dropped]
        theirs = dict.fromkeys([*chosen, *self.own_key, *cursors])
        # A source may be a Silver table of ours, whose audit columns must not pass for this table's.
        ours = [f"source_{name}" if name.startswith(names.AUDIT) else name for name in theirs]
        ours = names.distinct(reversed(ours))[::-1]  # of two that then have one name, the later keeps it
        return {name: self._fields[source_name] for name, source_name in zip(ours, theirs, strict=True)}

    def _schema(self) -> Schema:
        declared = self.declared_types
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
        if self.is_widened(name):
            return Type.parse(self._wider_types[self._column_and_type(name)])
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


def check_no_rows_hidden(source: Reader, table: str) -> None:
    """Raise if a source may show only some rows of a table, which is named as it is declared."""
    cause = source.hides_rows(source.dialect.parse_table(table))
    if cause:
        raise DeclarationError(
            f"This user may see only some rows of {table}, and the others would pass for deleted: {cause}. To copy "
            "the rows that it sees, select them in `query`, in place of `table`."
        )


def _under_lasting_names(described: Fields, known: Mapping[str, str]) -> dict[str, Field]:
    """Return a source's columns under the names that they are `known` by, and the new ones under free names.

    `price $` and `price €` are price and price_2 by their order, which must not change when one of them is dropped.
    """
    old = [field for field in described.values() if field.sql in known]
    new = {name: field for name, field in described.items() if field.sql not in known}
    given = names.distinct([*(known[field.sql] for field in old), *new])
    by_field = dict(zip([*old, *new.values()], given, strict=True))
    return {by_field[field]: field for field in described.values()}
