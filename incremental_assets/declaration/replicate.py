"""`replicate`: many tables of one database, a line each. A line is short for a Bronze table and a Silver table."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from incremental_assets.declaration.base import Model, Name, Strings, check_keys, without_own_keys
from incremental_assets.declaration.bronze import Bronze, Database
from incremental_assets.declaration.silver import Silver
from incremental_assets.declaration.yaml_file import explain

M = TypeVar("M", bound=Model)

# The settings that a line takes, by the block that gets them. Some go to two.
SETTINGS: dict[type[Model], list[str]] = {
    Database: [name for name in Database.model_fields if name != "connection"],
    Bronze: ["description", "schedule", "freshness", "poll_interval", "retention", "protect"],
    Silver: [name for name in Silver.model_fields if name not in ("source", "schedule")],
}
OF_ONE_TABLE = ("table", "query", "target_table", "protect")
_LONGEST_NAME = 48  # of a `Name`
_ONE_NAME = r'"[^"]+"|[\w$#]+'
LINE_SETTINGS = list(dict.fromkeys(name for names in SETTINGS.values() for name in names))


def _schema(value: str) -> str:
    if not re.fullmatch(_ONE_NAME, value):
        raise ValueError(f"{value!r} is not a schema's name; put it in double quotes if it needs them")
    return value


def check_prefix(value: str) -> str:
    """Return a text that can start a table's name, or raise ValueError."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,31}", value) or "__" in value:
        raise ValueError(f"{value!r} cannot start a name; use up to 32 of a-z, 0-9 and single underscores, as in shop_")
    return value


def _line(value: Any) -> Any:
    if not isinstance(value, dict | None):
        raise ValueError("write the table's settings here, as in {key: id}")
    settings = without_own_keys(value or {})
    check_keys(settings, LINE_SETTINGS)
    return settings


class Replicate(Model):
    """Tables of one connection. Any other setting of `database`, of a Bronze or of a Silver holds for all of them."""

    model_config = ConfigDict(extra="allow")

    schema_: Annotated[str, AfterValidator(_schema)] | None = Field(default=None, alias="schema")
    """The source's schema that holds the tables. Default: the connection's."""
    prefix: Annotated[str, AfterValidator(check_prefix)] | None = None
    """A text, such as `shop_`, that starts the names of these Bronze and Silver tables. With another, they are other
    tables: they are copied afresh, and the earlier ones stay in the warehouse as they are."""
    tables: dict[Name, Annotated[dict[str, Any], BeforeValidator(_line)]] = Field(min_length=1)
    """Each table's settings, under its name in the pipeline, without the `prefix`. That is its name in the source
    too, unless it has a `table`."""
    exclude: Strings = ()
    """Globs of the source's tables that are left out on purpose, so that `init --update` does not add them."""

    @model_validator(mode="after")
    def _shared_settings_are_known(self) -> Self:
        shared = self.model_extra or {}
        check_keys(shared, ["schema", "prefix", "tables", "exclude", *LINE_SETTINGS])
        for name in OF_ONE_TABLE:
            if name in shared:
                raise ValueError(f"`{name}` cannot hold for every table; move it to a line of `tables`")
        return self

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        for name in self.tables:
            if self.prefix and len(self.prefix + name) > _LONGEST_NAME:
                raise ValueError(
                    f"{self.prefix + name!r} is longer than {_LONGEST_NAME} characters; shorten `prefix`, or give the "
                    "line a shorter name and a `table`"
                )
        return self

    @property
    def follows_log(self) -> bool:
        """Whether `log` holds for every line that does not say otherwise."""
        return (self.model_extra or {}).get("log") not in (None, False)

    def shared_cursor(self) -> list[str]:
        """Return the columns of the `cursor` that holds for every line without one of its own."""
        cursor = (self.model_extra or {}).get("cursor") or []
        return [cursor] if isinstance(cursor, str) else list(cursor)

    def expand(self, connection: str) -> Iterator[tuple[str, Bronze, Silver]]:
        """Yield the two tables that each line stands for, after their name: the line's, behind the `prefix`."""
        for name, line in self.tables.items():
            prefixed = (self.prefix or "") + name
            merged = (self.model_extra or {}) | line
            given = {key: value for key, value in merged.items() if value is not None}  # null takes a shared one back
            database = _settings_of(Database, given) | {"connection": connection}
            bronze = _settings_of(Bronze, given)
            silver = _settings_of(Silver, given) | {"source": prefixed}
            # With types, `columns` declares Silver's. As a list, it chooses among the source's.
            if isinstance(given.get("columns"), dict):
                del database["columns"]
            else:
                silver.pop("columns", None)
            if "query" not in database:
                database.setdefault("table", name)
            place = f"replicate.{connection}.tables.{name}"
            bronze["database"] = self._in_schema(_build(Database, database, place))
            yield prefixed, _build(Bronze, bronze, place), _build(Silver, silver, place)

    def _in_schema(self, source: Database) -> Database:
        """Return a source whose table has this block's schema, unless it names one of its own."""
        if self.schema_ and source.table and re.fullmatch(_ONE_NAME, source.table):
            return source.model_copy(update={"table": f"{self.schema_}.{source.table}"})
        return source


def _settings_of(model: type[Model], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of a line that go to one block."""
    return {name: given[name] for name in SETTINGS[model] if name in given}


def _build(model: type[M], settings: Mapping[str, Any], place: str) -> M:
    """Make a block from its settings. An error names the line's `place` in the file."""
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        raise ValueError(explain(error.errors()[0], within=place)) from None
