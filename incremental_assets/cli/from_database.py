"""A proposal for a table in PostgreSQL or Oracle."""

import re
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from incremental_assets.cli import roles
from incremental_assets.cli.proposal import Line, Proposal, table_name
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import TEXT, Schema
from incremental_assets.declaration import Env, Oracle, Postgres
from incremental_assets.declaration.base import TABLE_NAME
from incremental_assets.engines import Reader, connect_reader

_ORACLE = re.compile("oracle://(?P<user>[^:/@]+)(?:[:/](?P<password>.*))?@(?P<dsn>[^@]+)", re.DOTALL)
_ORACLE_PASSWORD = "ORACLE_PASSWORD"


def is_database(source: str) -> bool:
    """Whether a source is the URL of a database, and not a place of files."""
    return source.startswith(("postgresql://", "postgres://", "oracle://"))


def propose(url: str, table: str, key: list[str], cursor: list[str]) -> Proposal:
    """Look at a table through a read-only session. `key` and `cursor` are proposed if empty."""
    proposal = Proposal()
    settings, proposal.connections["source"] = (_oracle if url.startswith("oracle") else _postgres)(url, proposal)
    with closing(connect_reader(settings, Path.cwd())) as db:
        name, extraction = _extraction(db, table, key, cursor)
    proposal.bronze[name] = {"database": {"connection": "source", "table": table, **extraction}}
    proposal.silver[name] = {
        "source": Line(name, "without `columns`, Silver keeps the source's columns and types"),
        "key": extraction["key"],
    }
    proposal.warnings.append(f"{name}: cursor {', '.join(extraction['cursor'].value)} ({extraction['cursor'].comment})")
    return proposal


def _postgres(url: str, proposal: Proposal) -> tuple[Postgres, dict[str, Any]]:
    return Postgres(url=url), {"type": "postgres", "url": proposal.without_secret(url, "SOURCE_URL")}


def _oracle(url: str, proposal: Proposal) -> tuple[Oracle, dict[str, Any]]:
    found = _ORACLE.fullmatch(url)
    if not found:
        raise DeclarationError("Write an Oracle URL as oracle://user@host:1521/service.")
    if found["password"]:
        proposal.warnings.append(f"The password was not written down. Set {_ORACLE_PASSWORD} to it.")
    public = {"type": "oracle", "dsn": found["dsn"], "user": unquote(found["user"])}
    password = unquote(found["password"] or "") or Env(_ORACLE_PASSWORD)
    return Oracle(**public, password=password), public | {"password": Line({"env": _ORACLE_PASSWORD})}


def _extraction(db: Reader, table: str, key: list[str], cursor: list[str]) -> tuple[str, dict[str, Any]]:
    """The table's name in the pipeline, and the settings that depend on its columns."""
    if not re.fullmatch(TABLE_NAME, table):
        raise DeclarationError(f"{table!r} is not a table name. Write schema.table, with double quotes if needed.")
    relation = db.dialect.parse_table(table)
    name, fields = table_name(relation.parts[-1]), db.describe(relation)
    carried = {column: field.carried_as or field.type for column, field in fields.items()}
    schema = {column: type for column, type in carried.items() if type.kind != "other"}
    cursors = _cursor(schema, cursor)
    if key:
        keys = Line(roles.resolve("--key", key, schema), "as given")
    else:
        # A database cannot group by a LOB or by JSON.
        comparable = {c: t for c, t in schema.items() if not t.large or fields[c].type == TEXT}
        proposed = roles.propose_key(
            name,
            {column: type for column, type in comparable.items() if column not in cursors.value},
            lambda columns: roles.identifies(db, str(relation), [fields[column].sql for column in columns]),
        )
        keys = Line(proposed, f"unique in the table's {db.count(relation):,} rows")

    settings = {"key": keys, "cursor": cursors}
    if any(schema[column].kind != "timestamptz" for column in cursors.value):
        settings["timezone"] = Line("UTC", "the cursor has no zone: if it holds local time, name the zone")
    if left_out := [column for column in fields if column not in schema]:
        settings["columns"] = Line(list(schema), f"without {', '.join(left_out)}, which `query` can cast to text")
    settings["reconcile"] = Line({"repair": True, "deletes": True}, "the reconcile job follows deletes", active=False)
    return name, settings


def _cursor(schema: Schema, given: list[str]) -> Line:
    moments = [name for name, type in schema.items() if type.kind in roles.MOMENTS]
    if given:
        columns = roles.resolve("--cursor", given, schema)
        if wrong := [name for name in columns if name not in moments]:
            raise DeclarationError(f"--cursor names {wrong[0]}, which is {schema[wrong[0]]}. Use a date or timestamp.")
        return Line(columns, "as given")
    changed, created = roles.moments(schema, roles.CHANGED), roles.moments(schema, roles.CREATED)
    if changed:  # in many tables it is NULL until the first update
        return Line(list(dict.fromkeys([changed[0], *created[:1]])), "every insert and update must set one")
    if created:
        return Line(created[:1], "this finds new rows only; the reconcile job finds updates")
    raise DeclarationError(
        "No column's name says that it holds when a row changed. "
        + (f"Name one with --cursor, among {', '.join(moments)}." if moments else "Add a timestamp that does.")
    )
