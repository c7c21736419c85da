"""`incremental-assets init --update`: add tables, or another database, to a pipeline's file, and change nothing else.

A table is known by its connection and its name in the source, whatever its line is called. A line that is commented
out keeps its table out. `_PipelineFile` chooses the block that the environment reads, and checks the result before it
replaces the file.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from incremental_assets.cli import catalogue, from_database, table_lines
from incremental_assets.cli.from_database import Request
from incremental_assets.cli.log_proposal import LogProposal
from incremental_assets.cli.proposal import (
    Document,
    Keys,
    Line,
    Proposal,
    as_loaded,
    block_lines,
    describe_line,
    printable,
    table_name,
)
from incremental_assets.core.errors import DeclarationError
from incremental_assets.declaration import Replicate, environments, yaml_file
from incremental_assets.declaration.databases import SourceDatabase
from incremental_assets.engines import Reader, connect_reader
from incremental_assets.engines.catalogue import Listed
from incremental_assets.pipeline import Pipeline
from incremental_assets.sources.database import slots

_LONGEST_CONNECTION_NAME = 20  # it may become a prefix


def update(path: Path, environment: str | None, request: Request | None) -> str:
    """Add the tables that the `replicate` blocks lack, or those of one database, and return what to tell the user."""
    file = _PipelineFile(path, environment)
    if request:
        _add_database(file, request)
    elif not file.pipeline.replicate:
        remedy = ["Add a database with `init URL --update`.", *file.other_environments()]
        raise DeclarationError(f"{path} has no `replicate` block to add tables to. {' '.join(remedy)}")
    else:
        for connection in file.pipeline.replicate:
            with file.connect(file.pipeline.connections[connection]) as db:
                _add_lacking_tables(file, connection, db)
    heading = f"Added to {path}:" if file.save() else f"{path} lacks no table that can be added."
    notes = [*file.notes, *file.other_environments()]
    return "\n".join([heading, *(f"  {printable(note)}" for note in notes)])


# What to add


def _add_database(file: "_PipelineFile", request: Request) -> None:
    """Add a URL's tables to the blocks that copy its schema. If none does, add a block, and a connection if need be."""
    name = request.connection or file.free_connection_name(request.database)
    known = from_database.connections_to(request, file.pipeline.connections, new_name=name)
    has_block = False
    for connection, settings in known.items():
        if connection not in file.pipeline.replicate:
            continue
        with file.connect(settings) as db:
            if not _is_for_block(request, connection, file.pipeline.replicate[connection], db=db):
                continue
            has_block = True
            if not request.named:
                _add_lacking_tables(file, connection, db, choices=request.choices())
                continue
            tables = request.tables(db, file.pipeline.replicate[connection].schema_)
            tables = catalogue.unread(file.pipeline, known, db, tables=tables)
            file.add_lines(connection, _lines(file, connection, db, tables=tables, choices=request.choices()))
            return
    if not has_block:
        _add_block(file, request, name, known=known)


def _add_block(file: "_PipelineFile", request: Request, name: str, *, known: Mapping[str, SourceDatabase]) -> None:
    """Add a `replicate` block: for a `known` connection to its database that has none, or else for a new one."""
    proposal = Proposal()
    unused = [connection for connection in known if connection not in file.pipeline.replicate]
    connection = None
    if unused:
        name = unused[0]
        settings = known[name]
    elif name in file.pipeline.connections:
        raise DeclarationError(f"replicate.{name} copies another schema. Give --connection a name that is free.")
    else:
        if known and request.schema:  # a second schema of one database
            name = file.free_connection_name(request.schema)
        connection = from_database.connection_of(request, file.free_variables(name, request), proposal)
        settings = connection.settings
    with file.connect(settings) as db:
        tables = catalogue.unread(file.pipeline, known, db, tables=request.tables(db))
        if not tables:
            return
        taken = file.taken_names()
        prefix = request.prefix or ""
        if not prefix and any(table_name(table.name) in taken for table in tables):
            prefix = f"{table_name(name[:_LONGEST_CONNECTION_NAME])}_"
            proposal.notes.append(f"Their names start with the `prefix` {prefix}, since some are taken without it.")
        block = from_database.replicate_block(db, request, tables, proposal=proposal, prefix=prefix, taken=taken)
    if connection:
        file.add_connection(name, connection)
    file.add_block(name, block)
    file.notes.extend(proposal.notes)


def _is_for_block(request: Request, connection: str, block: Replicate, *, db: Reader) -> bool:
    """Return whether a request's tables belong in a block of the same database, which may copy another schema."""
    if request.schema and catalogue.schema_of(db, request.schema) != catalogue.schema_of(db, block.schema_):
        return False
    if request.log and not block.follows_log:
        raise DeclarationError(f"replicate.{connection} copies this database already. Add `log: true` to it.")
    if request.prefix and request.prefix != block.prefix:
        raise DeclarationError(
            f"replicate.{connection} copies this database already, and another prefix would rename its tables, "
            "which are then copied afresh. Leave --prefix out, or edit `prefix` in the file."
        )
    return True


def _add_lacking_tables(
    file: "_PipelineFile", connection: str, db: Reader, *, choices: table_lines.Choices | None = None
) -> None:
    """Add a line for each table of a block's schema that no Bronze reads, and that is not kept out."""
    schema = catalogue.schema_of(db, file.pipeline.replicate[connection].schema_)
    switched_off = set()
    waiting = set()
    for commented in file.commented_lines(connection):
        place = catalogue.place_of(db, commented.table, schema)
        if commented.is_waiting:
            waiting.add(place)
        else:
            switched_off.add(place)

    tables = []
    for table in catalogue.lacking_tables(file.pipeline, connection, db):
        if (table.schema, table.name) in switched_off:
            file.notes.append(f"{connection}: {table.name} stays out, since its line is commented out")
        else:
            tables.append(table)
    lines = {}
    for name, line in _lines(file, connection, db, tables=tables, choices=choices).items():
        if line.active or catalogue.place_of(db, line.value.get("table", name), schema) not in waiting:
            lines[name] = line
    file.add_lines(connection, lines)


def _lines(
    file: "_PipelineFile", connection: str, db: Reader, *, tables: Sequence[Listed], choices: table_lines.Choices | None
) -> dict[str, Line]:
    block = file.pipeline.replicate[connection]
    schema = catalogue.schema_of(db, block.schema_)
    log = LogProposal(db, slots.log_names(file.pipeline, connection)) if block.follows_log else None
    shared = table_lines.Shared(prefix=block.prefix or "", cursor=block.shared_cursor(), log=log)
    lines = table_lines.lines(db, tables, schema, taken=file.taken_names(), shared=shared, choices=choices)
    if log and lines:
        file.notes.extend(log.notes())
    return lines


# Where to add it


class _PipelineFile:
    """A pipeline's file, as one of its environments reads it, with what has been added but not yet saved."""

    def __init__(self, path: Path, environment: str | None) -> None:
        self._path = path
        content = yaml_file.read(path)
        self.pipeline = Pipeline.from_content(content, path.absolute().parent, str(path), environment=environment)
        self._environment = environments.chosen(content, environment, str(path))
        self._environments = [None, *environments.declared(content, str(path))]  # None stands for the top alone
        self._pipelines: dict[str | None, Pipeline] = {}
        for name in self._environments:
            with suppress(DeclarationError):  # it may need a variable that is only set where it runs
                self._pipelines[name] = self._load(content, name)
        self._original = Document.read(path)
        self._document = self._original
        self._prefixes = {connection: block.prefix or "" for connection, block in self.pipeline.replicate.items()}
        self._by_hand: dict[str, Any] = {}
        self.added: dict[str, dict[str, Line]] = {}  # by connection and name
        self.notes: list[str] = []

    def connect(self, settings: SourceDatabase) -> closing[Reader]:
        """Connect to a source, for a `with` statement."""
        return closing(connect_reader(settings, self.pipeline.root))

    def commented_lines(self, connection: str) -> Iterator[table_lines.CommentedLine]:
        """Yield the lines of a connection's block that are commented out."""
        for comment in self._document.comments((*self._keys("replicate", self._environment), connection)):
            yield from table_lines.commented_lines(comment)

    def taken_names(self) -> set[str]:
        """Return the names that a new table cannot have. A line that is commented out may have run, and may again."""
        taken: set[str] = set()
        for environment in self._sharing_environments():
            if environment in self._pipelines:
                taken.update(key.name for key in self._pipelines[environment].tables)
        for connection, prefix in self._prefixes.items():
            taken.update(prefix + name for name in self.added.get(connection, ()))
            taken.update(prefix + line.name for line in self.commented_lines(connection) if not line.is_waiting)
        return taken

    def free_connection_name(self, wanted: str) -> str:
        """Return a name for a new connection, as close to `wanted` as the others allow."""
        taken = {name for pipeline in self._pipelines.values() for name in pipeline.connections}
        return table_name(wanted[:_LONGEST_CONNECTION_NAME], taken)

    def other_environments(self) -> list[str]:
        """Return a note for each environment whose `replicate` is another block than the one that is edited."""
        sharing = self._sharing_environments()
        return [
            f"The environment {name} has its own `replicate`. To update that, give --environment {name}."
            for name in self._environments
            if name not in sharing and self._keys("replicate", name) != ("replicate",)
        ]

    def free_variables(self, connection: str, request: Request) -> from_database.Variables:
        """Return variables for a new connection's secrets that nothing else in the file relies on."""
        engines = {self.pipeline.warehouse.type, *(settings.type for settings in self.pipeline.connections.values())}
        variables = from_database.Variables(self._free_variable(connection, "url"), request.usual_password_variable)
        if request.engine in engines or variables.password in self._document.text:
            return variables._replace(password=self._free_variable(connection, "password"))
        return variables

    def add_connection(self, name: str, connection: from_database.Connection) -> None:
        """Add a connection, for every environment that is to get its tables."""
        self._add("connections", {name: connection.block})
        self.notes.append(f"the connection {name}")

        # Where an environment has connections of its own, the database may well be another.
        address = "url" if "url" in connection.block else "dsn"
        block = connection.block | {address: Line({"env": connection.url_variable})}
        for environment in self._sharing_environments():
            keys = self._keys("connections", environment)
            if not self._document.find((*keys, name)):
                self._document = self._document.with_entries(keys, {name: block})
                self.notes.append(f"{'.'.join(keys)} has it too, with its `{address}` in {connection.url_variable}")

    def add_block(self, connection: str, block: Mapping[str, Any]) -> None:
        """Add a `replicate` block."""
        self._add("replicate", {connection: block})
        self.added[connection] = block["tables"]
        self.notes.append(f"the block replicate.{connection}")

    def add_lines(self, connection: str, lines: dict[str, Line]) -> None:
        """Add lines to a connection's `tables`."""
        if not lines:
            return
        keys = (*self._keys("replicate", self._environment), connection, "tables")
        # Blocks that share their `tables` through an anchor each ask for a new line.
        unwritten = {name: line for name, line in lines.items() if not self._document.find((*keys, name))}
        self._document = self._document.with_entries(keys, unwritten)
        self._by_hand.setdefault("replicate", {})[connection] = {"tables": lines}
        self.added[connection] = lines
        self.notes.extend(describe_line(self._prefixes[connection] + name, line) for name, line in lines.items())

    def save(self) -> bool:
        """Replace the file at one stroke, and only with one that says what was meant. Return whether it has changed."""
        if self._document.text == self._original.text:
            return False
        target = self._path.resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            draft.touch(0o600)  # it may hold a password
            with draft.open("wb") as file:
                file.write(self._document.text.encode())
                file.flush()
                os.fsync(file.fileno())
            self._check(yaml_file.read(draft))
            if target.read_bytes() != self._original.text.encode():
                raise DeclarationError("it was edited in the meantime")
            shutil.copymode(target, draft)
            draft.replace(target)
        except DeclarationError as error:
            lines = "\n".join(block_lines(self._by_hand))
            raise DeclarationError(f"{self._path} was left as it is: {error}\nAdd these by hand:\n{lines}") from None
        finally:
            draft.unlink(missing_ok=True)
        return True

    def _check(self, content: Any) -> None:
        """Raise unless every environment still loads, and each block has gained its own lines and no others."""
        pipelines = {environment: self._load(content, environment) for environment in self._pipelines}
        for connection, block in pipelines[self._environment].replicate.items():
            before = self.pipeline.replicate.get(connection)
            gained = {name: line for name, line in block.tables.items() if not before or name not in before.tables}
            if gained != as_loaded(self.added.get(connection, {})):
                raise DeclarationError(
                    f"replicate.{connection} shares its `tables` through an anchor, but not the new tables."
                )

    def _load(self, content: Any, environment: str | None) -> Pipeline:
        origin = f"environment {environment}" if environment else "with the new lines"
        blocks = environments.blocks_of(content, environment, origin)
        return Pipeline.from_content(blocks, self._path.absolute().parent, origin)

    def _add(self, block: str, entries: dict[str, Any]) -> None:
        self._document = self._document.with_entries(self._keys(block, self._environment), entries)
        self._by_hand[block] = entries

    def _keys(self, block: str, environment: str | None) -> Keys:
        """Return where an environment takes a block from: from itself, or else from the top."""
        if environment and self._document.find(("environments", environment, block)):
            return ("environments", environment, block)
        return (block,)

    def _sharing_environments(self) -> list[str | None]:
        """Return the environments that read the `replicate` that is edited."""
        edited = self._document.find(self._keys("replicate", self._environment))
        return [name for name in self._environments if self._document.find(self._keys("replicate", name)) is edited]

    def _free_variable(self, connection: str, setting: str) -> str:
        taken = set(re.findall(r"\w+", self._document.text))
        variable = f"{table_name(connection)}_{setting}".upper()
        while variable in taken:
            variable += "_2"
        return variable
