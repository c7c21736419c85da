"""A proposal for the tables of a database: a connection from its URL, and a `replicate` block from its catalogue."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from incremental_assets.cli import roles, table_lines
from incremental_assets.cli.catalogue import as_written, schema_of
from incremental_assets.cli.log_proposal import LogProposal
from incremental_assets.cli.proposal import Line, Proposal, describe_line, table_name
from incremental_assets.cli.questions import Questions, bare_answer
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.secrets import without_secrets
from incremental_assets.declaration import Env, MySQL, Oracle, Postgres
from incremental_assets.declaration.base import TABLE_NAME
from incremental_assets.declaration.databases import SourceDatabase
from incremental_assets.declaration.project import WITHOUT_LOG
from incremental_assets.declaration.replicate import check_prefix
from incremental_assets.engines import Reader, connect_reader, tls
from incremental_assets.engines.catalogue import Listed

_ENGINES = {"postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql", "oracle": "oracle"}
_PASSWORD_VARIABLES = {"postgres": "PGPASSWORD", "mysql": "MYSQL_PWD", "oracle": "ORACLE_PASSWORD"}
_PORTS = {"postgres": 5432, "mysql": 3306, "oracle": 1521}
_ORACLE_URL = re.compile("oracle://(?P<user>[^:/@]+)(?:[:/](?P<password>.*))?@(?P<dsn>[^@]+)", re.DOTALL)


def is_database(source: str) -> bool:
    """Return whether a source is the URL of a database, and not a place of files."""
    return any(source.startswith(f"{scheme}://") for scheme in _ENGINES)


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the command line says of a database."""

    url: str = field(repr=False)
    schema: str | None
    named: Sequence[str]  # the values of --table
    key: Sequence[str]  # the values of --key
    cursor: Sequence[str]
    log: bool
    connection: str | None
    prefix: str | None

    def __post_init__(self) -> None:
        has_key_for_all = any(bare_answer(value) == value for value in self.key)
        if (has_key_for_all or self.cursor) and len(self.named) != 1:
            raise DeclarationError(
                "--key and --cursor go with one --table. "
                "For several, write --key TABLE=A,B, or edit the lines afterwards."
            )
        if self.log and self.cursor:
            raise DeclarationError("The log takes the place of a cursor. Give --log or --cursor.")
        if self.log and self.engine in WITHOUT_LOG:
            raise DeclarationError(f"--log: {WITHOUT_LOG[self.engine]}.")
        for text in (*self.named, self.schema):
            if text and not re.fullmatch(TABLE_NAME, text):
                raise DeclarationError(
                    f"{text!r} is not a table name. Write schema.table, with double quotes if needed."
                )
        if self.prefix:
            try:
                check_prefix(self.prefix)
            except ValueError as error:
                raise DeclarationError(f"--prefix: {error}.") from None

    @property
    def engine(self) -> str:
        """The `type` of the connection."""
        return _ENGINES[self.url.partition(":")[0]]

    @property
    def usual_password_variable(self) -> str:
        """The variable that holds the password, unless the URL does or another connection has that variable."""
        return _PASSWORD_VARIABLES[self.engine]

    @property
    def database(self) -> str:
        """The name of the database, or on Oracle of the user, to name a connection after."""
        address = _address(self.engine, self.url)
        if not address:
            return self.engine
        return address.user or address.database or self.schema or self.engine

    def choices(self) -> table_lines.Choices:
        """Return what the user has said of the tables."""
        questions = Questions({roles.KEY_OPTION: self.key})
        return table_lines.Choices(named=bool(self.named), questions=questions, cursor=self.cursor)

    def tables(self, db: Reader, default_schema: str | None = None) -> list[Listed]:
        """Return the named tables, or else all of the schema. A view is in no catalogue of tables, and has no keys."""
        written_schema = self.schema or default_schema
        if not self.named:
            schema = schema_of(db, written_schema)
            if tables := db.tables(schema):
                return tables
            raise DeclarationError(
                f"The schema {schema} has no table that this user can see. Name another with --schema."
            )
        places = []
        for text in self.named:
            *qualifiers, name = db.dialect.parse_table(text).parts
            schema = qualifiers[-1] if qualifiers else schema_of(db, written_schema)
            if (schema, name) not in places:
                places.append((schema, name))
        schemas = {schema for schema, _ in places}
        listed = {(table.schema, table.name): table for schema in schemas for table in db.tables(schema)}
        return [listed.get(place, Listed(*place)) for place in places]


def propose(request: Request) -> Proposal:
    """Look at a schema, or at the named tables, through a read-only session."""
    proposal = Proposal()
    name = request.connection or "source"
    variables = Variables(f"{table_name(name).upper()}_URL", request.usual_password_variable)
    connection = connection_of(request, variables, proposal)
    proposal.connections[name] = connection.block
    with closing(connect_reader(connection.settings, Path.cwd())) as db:
        tables = request.tables(db)
        proposal.replicate[name] = replicate_block(db, request, tables, proposal=proposal, prefix=request.prefix or "")
    return proposal


def replicate_block(
    db: Reader,
    request: Request,
    tables: Sequence[Listed],
    *,
    proposal: Proposal,
    prefix: str,
    taken: Collection[str] = (),
) -> dict[str, Any]:
    """Return a block that copies some tables under names that are not `taken`, and describe it in a proposal."""
    schema = tables[0].schema
    shared = table_lines.Shared(prefix=prefix, log=LogProposal(db) if request.log else None)
    lines = table_lines.lines(db, tables, schema, taken=taken, shared=shared, choices=request.choices())
    notes = [describe_line(prefix + name, line) for name, line in lines.items() if line.comment or request.named]
    copied = [name for name, line in lines.items() if line.active]
    if not copied:
        raise DeclarationError("\n  ".join(["No table can be copied as it is. Name one with --table.", *notes]))
    proposal.notes = [f"{len(copied)} of {len(lines)} tables are copied", *notes, *proposal.notes]

    block: dict[str, Any] = {"schema": as_written(db, schema)}
    if prefix:
        block["prefix"] = Line(prefix, "starts these tables' names; with another, they are copied afresh")
    if shared.log:
        block["log"] = Line(
            shared.log.choose_publication(), "`incremental-assets detach CONNECTION` removes what this makes there"
        )
        block["history"] = Line(True, "each Silver keeps every version in <table>__history")
        proposal.notes += shared.log.notes()
    return block | {"tables": lines}


# Connections


class Variables(NamedTuple):
    """The environment variables that a connection's secrets are to be in."""

    url: str
    password: str


class Connection(NamedTuple):
    """The connection that a URL stands for."""

    settings: SourceDatabase  # to connect with
    block: dict[str, Any]  # to write down, so without any secret
    url_variable: str  # that stands for its address, wherever that is not written down


def connection_of(request: Request, variables: Variables, proposal: Proposal) -> Connection:
    """Return the connection for a URL, and note in a proposal which variables the user must set."""
    url = request.url
    # For now the password may be in the usual variable, even if that belongs to another connection in the file.
    given = variables.password if variables.password in os.environ else request.usual_password_variable
    password_line = {"password": Line({"env": variables.password})}
    unwritten = f"The password was not written down. Set {variables.password} to it."

    if request.engine == "oracle":
        parts = _ORACLE_URL.fullmatch(url)
        if not parts:
            raise DeclarationError("Write an Oracle URL as oracle://user@host:1521/service.")
        if parts["password"] or given != variables.password:
            proposal.notes.append(unwritten)
        password = unquote(parts["password"]) if parts["password"] else Env(given)
        block: dict[str, Any] = {"type": "oracle", "dsn": parts["dsn"], "user": unquote(parts["user"])}
        return Connection(Oracle(**block, password=password), block | password_line, variables.url)

    model = Postgres if request.engine == "postgres" else MySQL
    block = {"type": request.engine, "url": proposal.without_secret(url, variables.url)}
    has_password = re.search("://[^/]*:.*@|[?&]password=", url)
    if has_password or given not in os.environ or variables.password == "PGPASSWORD":  # which libpq reads by itself
        return Connection(model(url=url), block, variables.url)
    if given != variables.password:
        proposal.notes.append(unwritten)
    return Connection(model(url=url, password=Env(given)), block | password_line, variables.url)


def connections_to(
    request: Request, connections: Mapping[str, SourceDatabase], *, new_name: str
) -> dict[str, SourceDatabase]:
    """Return those of a pipeline's connections that lead to a request's database, with the settings to connect with.

    None is tried, since the password at hand may be that of another server.
    """
    if request.connection:
        connections = {name: settings for name, settings in connections.items() if name == request.connection}
    wanted = _address(request.engine, request.url)
    same = {}
    unknown = []
    for name, settings in connections.items():
        if settings.type != request.engine:
            continue
        address = _declared_address(settings)
        if not (address and wanted):
            unknown.append(name)
        elif address == wanted:
            same[name] = settings
    if request.connection:
        same |= {name: connections[name] for name in unknown}
        if connections and not same:
            raise DeclarationError(f"The connection {request.connection} leads to another database. Give a free name.")
    elif unknown and not same:
        raise DeclarationError(
            f"The file does not show whether the connection {unknown[0]} leads to this database. Set its variables, "
            f"or give --connection {unknown[0]} if it does, or --connection {new_name} to add this one beside it."
        )
    return {name: _usable(settings, request) for name, settings in same.items()}


def _usable(settings: SourceDatabase, request: Request) -> SourceDatabase:
    """Return a connection as the pipeline has it, or else as the URL has it, if one of its variables is not set."""
    try:
        settings.resolved()
    except DeclarationError:
        variables = Variables("", request.usual_password_variable)
        return connection_of(request, variables, Proposal()).settings
    return settings


class _Address(NamedTuple):
    host: str
    port: str
    database: str
    user: str = ""  # only on Oracle, where it is the schema


def _declared_address(settings: SourceDatabase) -> _Address | None:
    """Return where a connection leads, or None if that takes a variable that is not set."""
    try:
        given = settings.model_copy(update={"password": None}).resolved()
    except DeclarationError:
        return None
    if settings.type == "oracle":
        return _oracle_address(given["user"], given["dsn"])
    return _address(settings.type, given["url"])


def _address(engine: str, url: str) -> _Address | None:
    """Return where a URL leads, however it spells that and whoever logs in, or None if it is no plain URL."""
    if engine != "oracle":
        return _url_address(without_secrets(url), _PORTS[engine])
    parts = _ORACLE_URL.fullmatch(url)
    return _oracle_address(unquote(parts["user"]), parts["dsn"]) if parts else None


def _oracle_address(user: str, dsn: str) -> _Address | None:
    host_and_service = dsn.rpartition("@")[2].rpartition("//")[2]
    address = _url_address(f"oracle://{host_and_service.lower()}", _PORTS["oracle"])
    if not address or not address.database:  # an alias or a descriptor
        return None
    return address._replace(user=user.lower())


def _url_address(url: str, default_port: int) -> _Address | None:
    try:
        parts = urlsplit(url)
        port = parts.port or default_port
    except ValueError:
        return None
    options = dict(parse_qsl(parts.query))
    if not parts.scheme or "service" in options:
        return None
    host = options.get("host") or parts.hostname or ""
    if tls.is_local(host):
        host = "localhost"
    database = options.get("dbname") or unquote(parts.path.lstrip("/"))
    return _Address(host, options.get("port") or str(port), database)
