"""The declaration of a Silver table."""

import re
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from incremental_assets.core import dates, names
from incremental_assets.declaration.base import Model, Select, Strings
from incremental_assets.declaration.rules import Rules
from incremental_assets.declaration.table import ColumnName, ColumnNames, DeclaredType, TableOptions

IDEMPOTENCY_KEY = "idempotency_key"
_TRUE_FLAGS = ("true", "t", "yes", "y", "1")


def _texts(value: Any) -> Any:
    """Return values as the texts that they are compared as. YAML reads `[1, true]` as a number and a boolean."""
    items = value if isinstance(value, list | tuple) else [value]
    if None in items:
        raise ValueError('YAML reads a bare NULL or ~ as nothing; put it in quotes: "NULL"')
    return [str(item).lower() if isinstance(item, bool) else str(item) for item in items]


def _text(value: Any) -> Any:
    return _texts([value])[0]


def _formats(formats: tuple[str, ...]) -> tuple[str, ...]:
    if set(formats) & set(dates.NUMBER_FORMATS):
        if len(formats) > 1:
            raise ValueError("a number has only one format; keep one")
        return formats
    serials = [text for text in formats if text in dates.SERIALS]
    if len(serials) > 1:
        raise ValueError(f"a number could be in either of {' and '.join(serials)}; keep one")
    for text in set(formats) - set(serials):
        if serials and re.fullmatch("(%-?[YymdHIMSf])+", text):
            raise ValueError(f"a number could be in either of {text} and {serials[0]}; keep one")
        dates.compile_format(text)
    return formats


Texts = Annotated[tuple[str, ...], BeforeValidator(_texts, list[str | int | bool] | str | int | bool)]
Text = Annotated[str, BeforeValidator(_text, str | int | float | bool)]


class Column(Model):
    """A typed column. A bare type, such as `bigint`, is short for `{type: bigint}`."""

    type: DeclaredType
    """One of `text`, `integer`, `bigint`, `decimal(p,s)`, `double`, `boolean`, `date`, `timestamp`, `timestamptz` and
    `binary`."""
    source_column: Strings = ()
    """The column's names in Bronze, of which the first that has a value is taken. `audit__ingest_timestamp` gives the
    capture time and `audit__source_file` the path; list such a column in `ignore_changes`, or each re-send is an
    update. Default: its own name, in any word style."""
    format: Annotated[Strings, AfterValidator(_formats)] = ()
    """How a date or timestamp is written: strptime formats, and at most one of `epoch_s`, `epoch_ms`, `epoch_us`,
    `epoch_days` and `excel`. For a number: `base64_decimal`, as Kafka Connect writes it, at the scale of the type, or
    `trailing_number`, for the digits that end a text."""
    default: Text | None = None
    """The value to take for NULL, and for a record that lacks the field, unless `when_absent` keeps an earlier one."""
    optional: bool = False
    """A file may lack the column. `when_absent` or the `default` says what its rows then have. A part of the key
    needs this and a `default` for as long as no file has had it."""
    null_values: Texts | None = None
    """The spellings of NULL in this column. Default: the table's."""
    decimal_separator: Literal[".", ","] | None = None
    """The decimal separator in this column. Default: the table's."""

    @model_validator(mode="after")
    def _format_fits(self) -> Self:
        if dates.BASE64_DECIMAL in self.format:
            if self.type.kind != "decimal" or not self.type.precision:
                raise ValueError("`base64_decimal` takes its scale from the type; use one such as decimal(10,2)")
        elif dates.TRAILING_NUMBER in self.format:
            if not self.type.exact:
                raise ValueError(f"`trailing_number` is for whole numbers, not for {self.type}; use bigint")
        elif self.format and self.type.kind not in ("date", "timestamp", "timestamptz"):
            raise ValueError(f"`format` is for dates and timestamps, not for {self.type}; remove it")
        return self

    @model_validator(mode="after")
    def _default_fits(self) -> Self:
        if self.default is None:
            return self
        try:
            self.type.read(self.default)
        except (ValueError, ZeroDivisionError):
            plainly = "write it plainly, as in -1.5, true, 2026-10-01 or 2026-10-01 09:30:00"
            raise ValueError(f"`default` {self.default!r} does not fit {self.type}; {plainly}") from None
        return self

    @property
    def may_be_absent(self) -> bool:
        """Whether a file may lack this column."""
        return self.optional or self.default is not None

    @property
    def reads_numbers(self) -> bool:
        """Whether the decimal separator matters to this column."""
        return self.type.is_number or any(name in dates.SERIALS for name in self.format)


class DeletedWhen(Model):
    """The Bronze column and values that make a row a delete."""

    column: str
    """The column of Bronze that marks a delete."""
    values: Texts = Field(default=_TRUE_FLAGS, min_length=1)
    """The values that mark one, in any case. `1` also matches `1.0`. Without this setting a time marks one too, and a
    value that is neither a flag nor a time rejects its row."""
    optional: bool = False
    """A file may lack the column."""

    @property
    def lists_deletes(self) -> bool:
        """Whether `values` are the user's own, so that no other value is a delete."""
        return set(self.values) != set(_TRUE_FLAGS)


class TruncatedWhen(Model):
    """The Bronze column and values that make a row a truncate, which deletes all that is ordered before it."""

    column: str
    """The column of Bronze that marks a truncate."""
    values: Texts = Field(min_length=1)
    """The values that mark one, in any case."""


class History(Model):
    """How the versions of each key are dated. `history: true` is short for the default."""

    valid_from: ColumnName | None = None
    """The column that says from when a row holds. Default: the first of `order_by`, or else the capture time."""


def _history(value: Any) -> Any:
    if isinstance(value, bool):
        return {} if value else None
    return value


def _column(value: Any) -> Any:
    if isinstance(value, str):
        return {"type": value}
    if isinstance(value, dict):
        return _with_type_rejoined(value)
    return value


def _with_type_rejoined(column: dict[Any, Any]) -> dict[Any, Any]:
    """Undo what YAML does inside braces, where it splits decimal(18,2) at the comma, and reads "2)" as a key."""
    head = str(column.get("type"))
    if head.count("(") <= head.count(")"):
        return column
    tail = next((key for key in column if str(key).endswith(")")), "")
    others = {key: value for key, value in column.items() if key != tail}
    return others | {"type": f"{head},{tail}"}


class Silver(TableOptions):
    """One typed row per live key, merged from one or more Bronze tables."""

    source: str | Annotated[tuple[str, ...], Field(min_length=1)]
    """The name of the Bronze table to merge, or a list of several."""
    key: ColumnNames
    """The columns that identify a row. Silver has one row for each key. With `[]` every record is kept, equal ones
    too, and a rewritten file replaces its earlier rows."""
    order_by: ColumnNames = ()
    """The columns that say which version of a key is newer. Without them, and in a tie, the capture time decides."""
    columns: dict[ColumnName, Annotated[Column, BeforeValidator(_column, Column | str)]] = {}
    """Each column's type, or a block of its settings, under its name. Default: the source's columns, with their
    types."""
    sql: Select | None = None
    """A SELECT from Bronze, which is merged in its place. It must work row by row, and return the two audit
    timestamps."""
    on_bad_value: Literal["reject", "set_null"] = "reject"
    """Whether a value that does not fit its type rejects the row, or becomes NULL and is counted."""
    when_absent: Literal["keep", "clear"] | None = None
    """Whether a field that a record lacks keeps its value, as in a PATCH, or becomes NULL. Default: the table stops
    the first time that an absent field would erase a value."""
    max_reject_ratio: float = Field(default=0.5, ge=0, le=1)
    """If a larger share of the rows read is rejected, the check `rejected_rows` fails the job. The good rows stay
    merged."""
    ignore_changes: ColumnNames = ()
    """Columns that are stored, but whose changes do not count as updates."""
    deleted_when: DeletedWhen | None = None
    """Which rows of Bronze are deletes."""
    truncated_when: TruncatedWhen | None = None
    """Which rows of Bronze are truncates."""
    replace_by: ColumnNames = ()
    """The newest file or call that holds a value of these columns is the whole truth for that value. Its other rows
    are deleted. With `unnest`, the newest record is."""
    unnest: str | None = None
    """A column of Bronze that holds a JSON list, of which each element becomes a row. For `lines`, an element's fields
    are `lines_<field>`, a bare element is `lines`, and its position from 1 is `audit__index`. With `replace_by` this
    is a child table, which has the elements of each parent's newest record."""
    max_delete_ratio: float = Field(default=0.5, ge=0, le=1)
    """A run that would remove a larger share of the rows needs `confirm`. This guards snapshots, `replace_by`,
    truncates, tables without a cursor, rebuilds, and the rejects of a new column."""
    skip_snapshots: Strings = ()
    """Snapshots to pass over, each as `path`, or as `path@batch_id` for one load of that path. With `replace_by` or
    without a key, any delivery can be named."""
    changes: bool = False
    """Keep a feed of the inserts, updates and deletes in `<table>__changes`."""
    history: Annotated[History | None, BeforeValidator(_history, History | bool | None)] = None
    """Keep every version of each key in `<table>__history`."""
    rules: Rules = {}
    """Conditions that each row should meet, each under its name."""
    guessed: bool = False
    """Its key or types came from a sample, as `init` proposes them. Data that contradicts the sample is then held.
    Remove it once you have checked them."""
    adopt: bool = False
    """Take over a target table that exists already."""
    null_values: Texts = ()
    """Further spellings of NULL, in every column."""
    decimal_separator: Literal[".", ","] | None = None
    """The decimal separator of numbers in text. It settles whether `1,234` is more than a thousand."""
    trim: bool | None = None
    """Remove the white space around text. Default: only in the rows of CSV files and workbooks."""

    @property
    def sources(self) -> tuple[str, ...]:
        """The names of the Bronze tables that are merged."""
        return (self.source,) if isinstance(self.source, str) else tuple(dict.fromkeys(self.source))

    def is_keyed_by(self, columns: Collection[str]) -> bool:
        """Return whether the key is taken from all of these columns of its source."""
        taken = set()
        for name in self.key:
            column = self.columns.get(name)
            source_names = column.source_column if column and column.source_column else (name,)
            taken.add(names.find(source_names[0], map(names.fold, columns)))
        return taken >= set(map(names.fold, columns))

    @property
    def follows_columns(self) -> bool:
        """Whether the table has the columns that its sources have."""
        return not (self.columns or self.sql)

    @property
    def adds_up(self) -> bool:
        """Whether a record that its source gives a second time would be a second row, unless that is a snapshot."""
        return not self.key and not self.replace_by

    @property
    def is_child(self) -> bool:
        """Whether each record of the source is the whole truth for the rows of its parent."""
        return bool(self.unnest and self.replace_by)

    @property
    def element_fields(self) -> dict[str, str]:
        """The names that are read from the elements of `unnest`, each with the name of that field in an element."""
        if not self.unnest:
            return {}
        of_parent = (*self.replace_by, *self.order_by, self.clock) if self.is_child else ()
        sources = [self.deleted_when.column] if self.deleted_when and not self.is_child else []
        for name, column in self.columns.items():
            if name not in of_parent:
                sources += column.source_column or [name]
        prefixes = (f"{self.unnest}_", f"{names.snake(self.unnest)}_")
        return {
            source: source[len(prefix) :]
            for source in sources
            for prefix in prefixes
            if source.lower().startswith(prefix.lower())
        }

    @property
    def clock(self) -> str | None:
        """The column by which history dates its versions, if it keeps any."""
        if self.history is None:
            return None
        if self.history.valid_from:
            return self.history.valid_from
        return self.order_by[0] if self.order_by else names.INGESTED

    @field_validator("columns", mode="wrap")
    @classmethod
    def _no_column_twice(cls, given: Any, handler: Any) -> Any:
        columns = handler(given)
        written: dict[str, str] = {}
        for name in given:
            first = written.setdefault(names.fold(name), name)
            if first != name:
                raise ValueError(f"{first!r} and {name!r} differ only in case or word style; rename one")
        return columns

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        self._check_freshness()
        self._check_roles()
        self._check_unnest()
        self._check_shape()
        self._check_kept_columns()
        self._check_columns()
        self._check_valid_from()
        if self.changes and IDEMPOTENCY_KEY in self.columns:
            raise ValueError(f"the change feed has its own {IDEMPOTENCY_KEY}; rename yours with `source_column`")
        return self

    def _check_roles(self) -> None:
        """Refuse a column of `key`, `order_by` or `ignore_changes` that is not declared, or is in two of them."""
        roles = {"key": self.key, "order_by": self.order_by, "ignore_changes": self.ignore_changes}
        seen: dict[str, str] = {}
        for role, columns in roles.items():
            for name in columns:
                if self.columns and name not in self.columns:
                    raise ValueError(f"`{role}` names {name!r}, which is not in `columns`; declare it there")
                if seen.setdefault(name, role) != role:
                    raise ValueError(f"{name!r} is in both `{seen[name]}` and `{role}`; keep it in one")

    def _check_shape(self) -> None:
        """Refuse the settings that cannot work without a key, or with `replace_by` or `truncated_when`."""
        if not self.key:
            for setting in ("order_by", "deleted_when", "truncated_when", "adopt"):
                if getattr(self, setting):
                    raise ValueError(f"`{setting}` needs a key; name one in `key`, or remove `{setting}`")
        for setting in ("order_by", "truncated_when"):
            if self.replace_by and not self.unnest and getattr(self, setting):
                raise ValueError(f"with `replace_by` the newest delivery decides, not `{setting}`; remove one of them")
        if self.when_absent == "keep" and not self.is_child and (self.replace_by or self.unnest or not self.key):
            raise ValueError(
                "`when_absent: keep` patches the row of a key; it needs one, and no `replace_by` or `unnest` alone"
            )
        for name in self.replace_by:
            if self.columns and name not in self.columns:
                raise ValueError(f"`replace_by` names {name!r}, which is not in `columns`; declare it there")
            if name in self.ignore_changes:
                raise ValueError(f"{name!r} is in both `replace_by` and `ignore_changes`; keep it in one")
        if len(self.sources) > 1 and (self.replace_by or self.truncated_when or not self.key):
            raise ValueError(
                "`replace_by`, `truncated_when` and `key: []` take one source; give each source a Silver of its own"
            )

    def _check_unnest(self) -> None:
        """Refuse the settings that cannot work with `unnest`."""
        if not self.unnest:
            return
        if not self.columns or not self.key:
            raise ValueError("`unnest` needs `columns` and a `key`, such as the parent's id and audit__index")
        if self.truncated_when or len(self.sources) > 1:
            raise ValueError("`unnest` takes one source, and no `truncated_when`")
        for name in self.replace_by:
            if name not in self.key:
                raise ValueError(f"a child belongs to one parent, so add {name!r} of `replace_by` to `key`")
        of_element = {names.INDEX, names.fold(self.unnest)}
        for name in (*self.replace_by, *self.order_by) if self.is_child else ():
            sources = self.columns[name].source_column if name in self.columns else ()
            if of_element.intersection(map(names.fold, sources or [name])):
                raise ValueError(f"in a child table `replace_by` and `order_by` are the parent's, so remove {name!r}")

    def _check_kept_columns(self) -> None:
        """Refuse a parent's column in a child table of patches. A new child would have no value to keep."""
        if not self.unnest or self.when_absent != "keep":
            return
        of_element = {*self.element_fields, self.unnest}
        for name, column in self.columns.items():
            sources = column.source_column or [name]
            is_own = all(source in of_element or source.startswith(names.AUDIT) for source in sources)
            if not is_own and name not in (*self.key, *self.order_by):
                raise ValueError(f"`when_absent: keep` keeps a parent's list, but not its {name!r}; join the parent")

    def _check_columns(self) -> None:
        for name, column in self.columns.items():
            if name.startswith(names.AUDIT):
                raise ValueError(f"{name!r}: names that start with {names.AUDIT} are taken; rename it")
            if column.optional and column.default is None and name in self.key:
                raise ValueError(f"the key column {name!r} cannot be optional; remove `optional`, or give a `default`")
            if column.default == "" and name in self.key:
                raise ValueError(f"empty text is no key, so it cannot be the `default` of {name!r}; use one such as -")

    def _check_valid_from(self) -> None:
        if self.columns and self.clock not in (None, names.INGESTED, *self.columns):
            raise ValueError(f"`valid_from` names {self.clock!r}, which is not in `columns`; declare it there")
        if self.clock in self.key:
            raise ValueError(f"{self.clock!r} is a part of the key, so it cannot date a key's versions; use another")
