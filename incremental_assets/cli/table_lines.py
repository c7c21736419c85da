"""The lines of a `replicate` block: each table's key, and for a large one its cursor."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from incremental_assets.cli import roles
from incremental_assets.cli.catalogue import as_written
from incremental_assets.cli.proposal import Line, table_name
from incremental_assets.core.errors import AccessDenied, DeclarationError, MissingObject
from incremental_assets.core.types import NUMBER, TEXT
from incremental_assets.engines import Reader
from incremental_assets.engines.catalogue import Listed
from incremental_assets.sources.database.extract import WIDEST_DECIMAL
from incremental_assets.sql.expressions import flag

LARGE = 1_000_000  # rows. Up to here, the source's scan for a run without a cursor takes seconds.
NO_KEY: dict[str, Any] = {"key": []}  # the settings of a line that is left as a comment
_NIGHTLY = {"schedule": "0 3 * * *", "repair": True, "deletes": True}


@dataclass(frozen=True)
class Choices:
    """What the user has said of a table."""

    named: bool = False  # it was asked for by name, so it is an error if it cannot be copied
    key: Sequence[str] = ()
    cursor: Sequence[str] = ()


def lines(
    db: Reader, tables: Sequence[Listed], schema: str, taken: Collection[str], choices: Choices
) -> dict[str, Line]:
    """A line for each table, in a block for `schema`, under a name that is not `taken`."""
    found: dict[str, Line] = {}
    # Of Events and events, the one whose name needs no change keeps it.
    for table in sorted(tables, key=lambda table: table_name(table.name) != as_written(db, table.name)):
        name, written = table_name(table.name, [*taken, *found]), as_written(db, table.name)
        place = written if table.schema == schema else f"{as_written(db, table.schema)}.{written}"
        try:
            line = _Table(db, table, name).line(choices)
        except (AccessDenied, MissingObject, DeclarationError) as error:
            if choices.named:
                raise
            found[name] = Line(NO_KEY, str(error).partition("\n")[0], active=False)
        else:
            found[name] = Line(line.value | ({} if place == name else {"table": place}), line.comment)
    return dict(sorted(found.items()))


class _Table:
    def __init__(self, db: Reader, listed: Listed, name: str) -> None:
        if '"' in listed.name:
            raise DeclarationError("its name has a double quote; read it through a view")
        self._db, self._listed, self._name = db, listed, name
        self._relation = str(db.dialect.parse_table(f'"{listed.schema}"."{listed.name}"'))
        self._fields = db.describe(self._relation)
        self._schema = {column: field.carried_as or field.type for column, field in self._fields.items()}

    def line(self, choices: Choices) -> Line:
        key = self._key(choices)
        cursor = self._cursor(choices, key.value)
        settings: dict[str, Any] = {"key": _short(key.value)}
        notes = [key.comment, cursor.comment]
        if cursor.value:
            settings |= {"cursor": _short(cursor.value), "reconcile": dict(_NIGHTLY)}
        if any(self._schema[column].kind in ("date", "timestamp") for column in cursor.value):
            notes.append("if the cursor holds local time, add its `timezone`")
        if wide := self._too_wide():
            settings["column_types"] = dict.fromkeys(wide, "text")
            notes.append(f"{WIDEST_DECIMAL} would not hold every value")
        return Line(settings, "; ".join(filter(None, notes)))

    def _key(self, choices: Choices) -> Line:
        if choices.key:
            return Line(roles.resolve("--key", choices.key, self._schema), "the key is as given")
        columns = {_unquoted(field.sql): name for name, field in self._fields.items()}
        for key in self._listed.keys:
            names = [columns.get(column, "") for column in key.columns]  # MySQL can hide a column from SELECT *
            if all(names) and (key.certain or self._identifies(names)):
                source = "" if key.primary else "the key is a unique index"
                return Line(names, source if key.certain else "the key is unique and not NULL so far")
        if not choices.named:
            raise DeclarationError("it has no primary key, and no unique index without NULLs; name a key")
        # A database cannot group by a LOB or by JSON.
        comparable = {c: t for c, t in self._schema.items() if not t.large or self._fields[c].type == TEXT}
        stamps = {*choices.cursor, *roles.moments(comparable, roles.CHANGED)}
        proposed = roles.propose_key(
            self._name, {c: t for c, t in comparable.items() if c not in stamps}, self._identifies
        )
        return Line(proposed, f"the key is a guess, unique in its {self._db.count(self._relation):,} rows")

    def _identifies(self, columns: list[str]) -> bool:
        return roles.identifies(self._db, self._relation, [self._fields[column].sql for column in columns])

    def _cursor(self, choices: Choices, key: list[str]) -> Line:
        schema = self._schema
        integers = [name for name, type in schema.items() if type.exact and not type.scale]
        if choices.cursor:
            given = roles.resolve("--cursor", choices.cursor, schema)
            wrong = [name for name in given if schema[name].kind not in roles.MOMENTS]
            if wrong and not (len(given) == 1 and given[0] in integers):
                raise DeclarationError(
                    f"--cursor names {wrong[0]}, which is {schema[wrong[0]]}. Use dates and timestamps, or one integer."
                )
            return Line(given)
        if (
            self._db.count(f"({self._db.dialect.limit(f'SELECT 1 AS one FROM {self._relation}', LARGE + 1)}) c")
            <= LARGE
        ):
            return Line([])
        changed, created = roles.moments(schema, roles.CHANGED), roles.moments(schema, roles.CREATED)
        if changed:  # in many tables it is NULL until the first update
            return Line(
                list(dict.fromkeys([changed[0], *created[:1]])), "large: deletes wait for the night's reconcile"
            )
        numbered = key if len(key) == 1 and key[0] in integers and roles.is_own_id(key[0], self._name) else []
        if inserts := numbered or created[:1]:
            return Line(inserts, "large: updates and deletes wait for the night's reconcile")
        return Line([], "large, and without a cursor: the source scans it for each run")

    def _too_wide(self) -> list[str]:
        """The numbers without a precision whose rows would be rejected by a warehouse that has no such type."""
        if not (numbers := {name: field.sql for name, field in self._fields.items() if field.type == NUMBER}):
            return []
        limit, scale = 10**WIDEST_DECIMAL.whole_digits, WIDEST_DECIMAL.scale
        tests = (f"MAX({flag(f'ABS({sql}) >= {limit} OR ROUND({sql}, {scale}) <> {sql}')})" for sql in numbers.values())
        found = self._db.row(f"SELECT {', '.join(tests)} FROM {self._relation} s")
        return [name for name, wide in zip(numbers, found, strict=True) if wide]


def _short(columns: list[str]) -> str | list[str]:
    return columns[0] if len(columns) == 1 else columns


def _unquoted(identifier: str) -> str:
    return identifier[1:-1].replace(identifier[0] * 2, identifier[0])
