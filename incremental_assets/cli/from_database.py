"""A proposal for the tables of a database."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from incremental_assets.cli import table_lines
from incremental_assets.cli.catalogue import as_written, schema_of
from incremental_assets.cli.proposal import Line, Proposal, describe_line
from incremental_assets.core.errors import DeclarationError
from incremental_assets.declaration import Env, MySQL, Oracle, Postgres
from incremental_assets.declaration.base import TABLE_NAME
from incremental_assets.declaration.databases import SourceDatabase
from incremental_assets.engines import Reader, connect_reader
from incremental_assets.engines.catalogue import Listed

_ORACLE = re.compile("oracle://(?P<user>[^:/@]+)(?:[:/](?P<password>.*))?@(?P<dsn>[^@]+)", re.DOTALL)
_ORACLE_PASSWORD, _MYSQL_PASSWORD = "ORACLE_PASSWORD", "MYSQL_PWD"


def is_database(source: str) -> bool:
    """Whether a source is the URL of a database, and not a place of files."""
    return source.startswith(tuple(f"{scheme}://" for scheme in _CONNECTIONS))


def propose(url: str, schema: str | None, named: Sequence[str], key: list[str], cursor: list[str]) -> Proposal:
    """Look at a schema, or at the `named` tables, through a read-only session. `key` and `cursor` may be empty."""
    if (key or cursor) and len(named) != 1:
        raise DeclarationError("--key and --cursor go with one --table. For several, edit their lines afterwards.")
    if wrong := [text for text in (*named, schema) if text and not re.fullmatch(TABLE_NAME, text)]:
        raise DeclarationError(f"{wrong[0]!r} is not a table name. Write schema.table, with double quotes if needed.")
    proposal = Proposal()
    settings, proposal.connections["source"] = _CONNECTIONS[url.partition(":")[0]](url, proposal)
    with closing(connect_reader(settings, Path.cwd())) as db:
        tables = _named_tables(db, named, schema) if named else db.tables(schema_of(db, schema))
        if not tables:
            raise DeclarationError(
                f"The schema {schema_of(db, schema)} has no table that this user can see. Name another with --schema."
            )
        home = tables[0].schema
        lines = table_lines.lines(db, tables, home, (), table_lines.Choices(bool(named), key, cursor))
        proposal.replicate["source"] = {"schema": as_written(db, home), "tables": lines}
    notes = [describe_line(name, line) for name, line in lines.items() if line.comment or named]
    if not (copied := sum(line.active for line in lines.values())):
        raise DeclarationError("\n  ".join(["No table can be copied as it is. Name one with --table.", *notes]))
    proposal.warnings[:0] = [f"{copied} of {len(lines)} tables are copied", *notes]
    return proposal


def _named_tables(db: Reader, named: Sequence[str], schema: str | None) -> list[Listed]:
    """A view is in no catalogue of tables, and so has no keys."""
    parts = [db.dialect.parse_table(text).parts for text in named]
    places = dict.fromkeys((part[-2] if len(part) > 1 else schema_of(db, schema), part[-1]) for part in parts)
    known = {(table.schema, table.name): table for home in {home for home, _ in places} for table in db.tables(home)}
    return [known.get(place) or Listed(*place) for place in places]


def _postgres(url: str, proposal: Proposal) -> tuple[Postgres, dict[str, Any]]:
    return Postgres(url=url), {"type": "postgres", "url": proposal.without_secret(url, "SOURCE_URL")}


def _mysql(url: str, proposal: Proposal) -> tuple[MySQL, dict[str, Any]]:
    public = {"type": "mysql", "url": proposal.without_secret(url, "SOURCE_URL")}
    if _MYSQL_PASSWORD not in os.environ or re.search("://[^/]*:.*@", url):
        return MySQL(url=url), public
    return MySQL(url=url, password=Env(_MYSQL_PASSWORD)), public | {"password": Line({"env": _MYSQL_PASSWORD})}


def _oracle(url: str, proposal: Proposal) -> tuple[Oracle, dict[str, Any]]:
    found = _ORACLE.fullmatch(url)
    if not found:
        raise DeclarationError("Write an Oracle URL as oracle://user@host:1521/service.")
    if found["password"]:
        proposal.warnings.append(f"The password was not written down. Set {_ORACLE_PASSWORD} to it.")
    public = {"type": "oracle", "dsn": found["dsn"], "user": unquote(found["user"])}
    password = unquote(found["password"] or "") or Env(_ORACLE_PASSWORD)
    return Oracle(**public, password=password), public | {"password": Line({"env": _ORACLE_PASSWORD})}


_CONNECTIONS: dict[str, Callable[[str, Proposal], tuple[SourceDatabase, dict[str, Any]]]] = {
    "postgresql": _postgres,
    "postgres": _postgres,
    "mysql": _mysql,
    "mariadb": _mysql,
    "oracle": _oracle,
}
