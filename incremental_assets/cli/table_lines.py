"""Proposing the lines of a `replicate` block: each table's key, and for a large table its cursor.

A key comes from the catalogue. A table that cannot be copied gets a line that is commented out, and says why. Such
lines, and those that the user has commented out, are read back for `init --update`.
"""

import dataclasses
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ruamel.yaml import events
from ruamel.yaml.error import YAMLError

from incremental_assets.cli import personal, roles
from incremental_assets.cli.catalogue import as_written
from incremental_assets.cli.log_proposal import LogProposal
from incremental_assets.cli.proposal import Line, one_or_list, table_name, yaml_parser
from incremental_assets.cli.questions import Questions
from incremental_assets.core import names
from incremental_assets.core.errors import AccessDenied, DeclarationError, MissingObject
from incremental_assets.core.types import TEXT
from incremental_assets.declaration.replicate import LINE_SETTINGS
from incremental_assets.engines import Reader
from incremental_assets.engines.catalogue import Listed
from incremental_assets.engines.change_log import LoggedTable

LARGE = 1_000_000  # rows. Up to here, the source's scan for a run without a cursor takes seconds.
_NO_KEY: dict[str, Any] = {"key": []}  # the settings of a line that is left as a comment
_KEYLESS = "it has no key"
# Those settings, with the reason. A keyless table's line has them too, and only the user comments that out.
_WAITING = re.compile(rf"\{{key: \[\].*\}} +# (?!{_KEYLESS})")
_COMMENTED_LINE = re.compile(r""" *(['"]?)(?P<name>[a-z][a-z0-9_]*)\1 *: *(?P<settings>(?:[{&*#~]|null\b).*)?""")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user has said of a table."""

    named: bool = False  # it was asked for by name, so it is an error if it cannot be copied
    questions: Questions = dataclasses.field(default_factory=lambda: Questions({}))
    cursor: Sequence[str] = ()


class Shared(NamedTuple):
    """The settings of a block that bear on its new lines."""

    prefix: str = ""
    cursor: Sequence[str] = ()
    log: LogProposal | None = None  # if the block follows the log


def lines(
    db: Reader,
    tables: Sequence[Listed],
    schema: str,
    *,
    taken: Collection[str] = (),
    shared: Shared | None = None,
    choices: Choices | None = None,
) -> dict[str, Line]:
    """Return a line for each table, in a block for `schema`, under a name that with the prefix is not `taken`."""
    shared = shared or Shared()
    choices = choices or Choices()

    def is_renamed(table: Listed) -> bool:
        return table_name(table.name) != as_written(db, table.name)

    found: dict[str, Line] = {}
    in_use = list(taken)
    for table in sorted(tables, key=is_renamed):  # of Events and events, the one whose name needs no change keeps it
        name = table_name(table.name, in_use, shared.prefix)
        in_use.append(shared.prefix + name)
        try:
            line = _SourceTable(db, table, name).line(choices, shared)
        except (AccessDenied, MissingObject, DeclarationError) as error:
            if choices.named:
                raise
            reason = str(error).partition("\n")[0]
            line = Line(_NO_KEY, reason, active=False)
        written = as_written(db, table.name)
        if table.schema != schema:
            written = f"{as_written(db, table.schema)}.{written}"
        if written != name:
            line = dataclasses.replace(line, value=line.value | {"table": written})
        found[name] = line
    choices.questions.check_subjects()
    return dict(sorted(found.items()))


class _Key(NamedTuple):
    columns: list[str]
    comment: str
    is_guessed: bool = False


class _SourceTable:
    """A table of the source, which will have `name` in the pipeline."""

    def __init__(self, db: Reader, listed: Listed, name: str) -> None:
        if '"' in listed.name:
            raise DeclarationError("its name has a double quote; read it through a view")
        self._db = db
        self._listed = listed
        self._name = name
        table = db.dialect.parse_table(f'"{listed.schema}"."{listed.name}"')
        self._table = table
        self._relation = str(table)
        self._fields = db.describe_table(table)
        self._schema = {column: field.carried_as or field.type for column, field in self._fields.items()}

    def line(self, choices: Choices, shared: Shared) -> Line:
        """Return the table's settings, with a comment on whatever the user should check."""
        key = self._key(choices)
        has_shared_cursor = bool(shared.cursor) and all(names.fold(name) in self._schema for name in shared.cursor)
        logged = LoggedTable(table=self._table, columns=self._fields, key=key.columns)
        obstacle = shared.log.add(self._name, logged) if shared.log else None
        if choices.cursor:
            cursor = self._given_cursor(choices.cursor)
        elif has_shared_cursor or (shared.log and not obstacle):
            cursor = Line([])
        else:
            cursor = self._proposed_cursor(key.columns)
        settings: dict[str, Any] = {"key": one_or_list(key.columns)}
        if key.is_guessed:
            settings["guessed"] = True
        notes = [comment for comment in (key.comment, cursor.comment) if comment]
        if cursor.value:
            settings["cursor"] = one_or_list(cursor.value)
        elif shared.cursor and not has_shared_cursor:
            settings["cursor"] = None
            notes.append("it lacks the block's cursor")
        if obstacle:
            settings["log"] = False
            notes.append(f"the log cannot serve it. {obstacle} Then remove `log: false`")
        if found := personal.by_name(self._fields):
            notes.append(f"looks personal, so consider `protect`: {', '.join(found)}")
        return Line(settings, "; ".join(notes))

    def _key(self, choices: Choices) -> _Key:
        if given := choices.questions.given(roles.KEY_OPTION, self._name):
            return self._given_key(given)
        if declared := self._declared_key():
            return declared
        if not choices.named:
            return _Key([], f"{_KEYLESS}, so a changed row is deleted and inserted")
        return self._key_from_rows(choices)

    def _given_key(self, given: str) -> _Key:
        if given == roles.NO_KEY:
            return _Key([], f"{_KEYLESS}, as given")
        return _Key(roles.resolve(roles.KEY_OPTION, given.split(","), self._schema), "the key is as given")

    def _declared_key(self) -> _Key | None:
        """Return the first key in the catalogue that is certain, or that the rows bear out."""
        our_names = {_unquoted(field.sql): name for name, field in self._fields.items()}
        for key in self._listed.keys:
            if not all(column in our_names for column in key.columns):  # this user may not read one of them
                continue
            columns = [our_names[column] for column in key.columns]
            if key.certain:
                return _Key(columns, "" if key.primary else "the key is a unique index")
            if self._identifies(columns):
                return _Key(columns, "the key is unique and not NULL so far")
        return None

    def _key_from_rows(self, choices: Choices) -> _Key:
        """Return the key that the names and the rows make evident, or else ask for one."""
        changing = {*choices.cursor, *roles.time_columns(self._schema, roles.CHANGED)}
        eligible = {}
        for column, column_type in self._schema.items():
            # A database cannot group by a LOB or by JSON.
            is_comparable = not column_type.large or self._fields[column].type == TEXT
            if is_comparable and column not in changing:
                eligible[column] = column_type
        if key := roles.evident_key(self._name, eligible, self._identifies):
            return _Key(
                key, f"the key is a guess, unique in its {self._db.count(self._relation):,} rows", is_guessed=True
            )
        possible = roles.possible_keys(self._name, eligible, self._identifies)
        offered = {",".join(key): "unique so far" for key in possible} | {roles.NO_KEY: "copy every row as it is"}
        question = roles.key_question(self._name, offered, self._schema)
        return self._given_key(choices.questions.ask(question))

    def _identifies(self, columns: list[str]) -> bool:
        return roles.identifies(self._db, self._relation, [self._fields[column].sql for column in columns])

    def _given_cursor(self, given: Sequence[str]) -> Line:
        columns = roles.resolve("--cursor", given, self._schema)
        if self._is_one_integer(columns):
            return Line(columns)
        for column in columns:
            if not roles.is_time(self._schema[column]):
                raise DeclarationError(
                    f"--cursor names {column}, which is {self._schema[column]}. "
                    "Use dates and timestamps, or one integer."
                )
        return Line(columns)

    def _proposed_cursor(self, key: list[str]) -> Line:
        if not self._is_large():
            return Line([])
        changed = roles.time_columns(self._schema, roles.CHANGED)
        created = roles.time_columns(self._schema, roles.CREATED)
        if changed and key:  # with the time of creation, since in many tables it is NULL until the first update
            columns = list(dict.fromkeys([changed[0], *created[:1]]))
            return Line(columns, "large: deletes wait for the daily comparison")
        finds_only_inserts = "large: updates and deletes wait for the daily comparison"
        if self._is_one_integer(key) and roles.is_own_id(key[0], self._name):
            return Line(key, finds_only_inserts)
        if created and not changed:
            return Line(created[:1], finds_only_inserts)
        return Line([], "large, and without a cursor: the source scans it for each run")

    def _is_one_integer(self, columns: Sequence[str]) -> bool:
        return len(columns) == 1 and roles.is_whole_number(self._schema[columns[0]])

    def _is_large(self) -> bool:
        first_rows = self._db.dialect.limit(f"SELECT 1 AS one FROM {self._relation}", LARGE + 1)
        return self._db.count(f"({first_rows}) c") > LARGE


def _unquoted(identifier: str) -> str:
    quote = identifier[0]
    return identifier[1:-1].replace(quote + quote, quote)


# Lines that are commented out


class CommentedLine(NamedTuple):
    """A line of `tables` that is commented out."""

    name: str
    table: str  # as it is written
    is_waiting: bool  # `init` wrote it for a table that could not be read, so it keeps nothing out


def commented_lines(comment: str) -> Iterator[CommentedLine]:
    """Yield the lines of `tables` in a run of comments, whether they are in braces or spread over several lines."""
    rows = [re.sub(r"^[\s#]*", lambda margin: " " * len(margin[0]), row).rstrip() for row in comment.splitlines()]
    for number, row in enumerate(rows):
        if row.strip() == "tables:":  # of another block, which is commented out as a whole
            return
        found = _COMMENTED_LINE.fullmatch(row)
        if not found:
            continue
        settings = _settings_in(_first_entry(rows[number:]))
        if settings and settings.keys().isdisjoint(["<<", *LINE_SETTINGS]):  # such as a line's `rules`
            continue
        is_waiting = bool(_WAITING.match(found["settings"] or ""))
        yield CommentedLine(found["name"], settings.get("table") or found["name"], is_waiting)


def _first_entry(rows: Sequence[str]) -> str:
    """Return the first row, with the rows below it that are indented further."""
    first, *others = rows
    deeper = " " * (len(first) - len(first.lstrip()) + 1)
    entry = [first]
    for row in others:
        if row and not row.startswith(deeper):
            break
        entry.append(row)
    return "\n".join(entry)


def _settings_in(line: str) -> dict[str, str]:
    """Return a line's settings as far as it is valid YAML, with an empty text for each value that is not a scalar."""
    items = []
    depth = 0
    with suppress(YAMLError):
        for event in yaml_parser().parse(re.sub(r"(?<=\}) [^{}]*\Z", "", line)):  # without a remark after the braces
            if isinstance(event, events.NodeEvent) and depth == 2:
                items.append(getattr(event, "value", ""))
            if isinstance(event, events.CollectionStartEvent):
                depth += 1
            elif isinstance(event, events.CollectionEndEvent):
                depth -= 1
    return dict(zip(items[::2], items[1::2], strict=False))
