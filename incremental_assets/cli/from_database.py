"""A proposal for the tables of a database: a connection from its URL, and a `replicate` block from its catalogue."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from incremental_assets.cli import roles, table_lines
from incremental_assets.cli.catalogue import as_written, schema_of
from incremental_assets.cli.proposal import Line, Proposal, describe_line
from incremental_assets.cli.questions import Questions, bare_answer
from incremental_assets.core.errors import DeclarationError
from incremental_assets.declaration import Env, MySQL, Oracle, Postgres
from incremental_assets.declaration.base import TABLE_NAME
from incremental_assets.declaration.databases import SourceDatabase
from incremental_assets.engines import Reader, connect_reader
from incremental_assets.engines.catalogue import Listed

_ORACLE_URL = re.compile("oracle://(?P<user>[^:/@]+)(?:[:/](?P<password>.*))?@(?P<dsn>[^@]+)", re.DOTALL)
_ORACLE_PASSWORD = "ORACLE_PASSWORD"
_MYSQL_PASSWORD = "MYSQL_PWD"


class _Connection(NamedTuple):
    settings: SourceDatabase  # to connect with
    block: dict[str, Any]  # to write down, so without any secret


def is_database(source: str) -> bool:
    """Return whether a source is the URL of a database, and not a place of files."""
    return any(source.startswith(f"{scheme}://") for scheme in _CONNECTIONS)


def propose(url: str, schema: str | None, named: Sequence[str], key: list[str], cursor: list[str]) -> Proposal:
    """Look at a schema, or at the `named` tables, through a read-only session.

    `key` has the values of `--key`, and `cursor` the columns of `--cursor`. Both may be empty.
    """
    has_key_for_all = any(bare_answer(value) == value for value in key)
    if (has_key_for_all or cursor) and len(named) != 1:
        raise DeclarationError(
            "--key and --cursor go with one --table. For several, write --key TABLE=A,B, or edit the lines afterwards."
        )
    for text in (*named, schema):
        if text and not re.fullmatch(TABLE_NAME, text):
            raise DeclarationError(f"{text!r} is not a table name. Write schema.table, with double quotes if needed.")

    proposal = Proposal()
    scheme = url.partition(":")[0]
    connection = _CONNECTIONS[scheme](url, proposal)
    proposal.connections["source"] = connection.block
    with closing(connect_reader(connection.settings, Path.cwd())) as db:
        tables = _named_tables(db, named, schema) if named else db.tables(schema_of(db, schema))
        if not tables:
            raise DeclarationError(
                f"The schema {schema_of(db, schema)} has no table that this user can see. Name another with --schema."
            )
        block_schema = tables[0].schema
        questions = Questions({roles.KEY_OPTION: key})
        choices = table_lines.Choices(named=bool(named), questions=questions, cursor=cursor)
        lines = table_lines.lines(db, tables, block_schema, choices=choices)
        questions.check_subjects()
        proposal.replicate["source"] = {"schema": as_written(db, block_schema), "tables": lines}

    notes = [describe_line(name, line) for name, line in lines.items() if line.comment or named]
    copied = [name for name, line in lines.items() if line.active]
    if not copied:
        raise DeclarationError("\n  ".join(["No table can be copied as it is. Name one with --table.", *notes]))
    proposal.notes = [f"{len(copied)} of {len(lines)} tables are copied", *notes, *proposal.notes]
    return proposal


def _named_tables(db: Reader, named: Sequence[str], default_schema: str | None) -> list[Listed]:
    """Look up tables by name. A view is in no catalogue of tables, and so has no keys."""
    places = []
    for text in named:
        *qualifiers, name = db.dialect.parse_table(text).parts
        schema = qualifiers[-1] if qualifiers else schema_of(db, default_schema)
        if (schema, name) not in places:
            places.append((schema, name))
    schemas = {schema for schema, _ in places}
    listed = {(table.schema, table.name): table for schema in schemas for table in db.tables(schema)}
    return [listed.get(place, Listed(*place)) for place in places]


def _postgres(url: str, proposal: Proposal) -> _Connection:
    return _Connection(Postgres(url=url), {"type": "postgres", "url": proposal.without_secret(url, "SOURCE_URL")})


def _mysql(url: str, proposal: Proposal) -> _Connection:
    block = {"type": "mysql", "url": proposal.without_secret(url, "SOURCE_URL")}
    has_password = re.search("://[^/]*:.*@", url)
    if has_password or _MYSQL_PASSWORD not in os.environ:
        return _Connection(MySQL(url=url), block)
    block["password"] = Line({"env": _MYSQL_PASSWORD})
    return _Connection(MySQL(url=url, password=Env(_MYSQL_PASSWORD)), block)


def _oracle(url: str, proposal: Proposal) -> _Connection:
    parts = _ORACLE_URL.fullmatch(url)
    if not parts:
        raise DeclarationError("Write an Oracle URL as oracle://user@host:1521/service.")
    password: str | Env = Env(_ORACLE_PASSWORD)
    if parts["password"]:
        password = unquote(parts["password"])
        proposal.notes.append(f"The password was not written down. Set {_ORACLE_PASSWORD} to it.")
    block: dict[str, Any] = {"type": "oracle", "dsn": parts["dsn"], "user": unquote(parts["user"])}
    return _Connection(Oracle(**block, password=password), block | {"password": Line({"env": _ORACLE_PASSWORD})})


_CONNECTIONS: dict[str, Callable[[str, Proposal], _Connection]] = {
    "postgresql": _postgres,
    "postgres": _postgres,
    "mysql": _mysql,
    "mariadb": _mysql,
    "oracle": _oracle,
}
