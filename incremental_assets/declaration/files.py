"""The declaration of a landing folder."""

import codecs
import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_serializer, field_validator, model_validator

from incremental_assets.core.secrets import without_secrets
from incremental_assets.declaration.base import DriverOptions, Duration, Strings, as_text
from incremental_assets.declaration.source import SourceSettings

Names = Annotated[tuple[str, ...], Field(min_length=1)]
SheetName = Annotated[str, BeforeValidator(as_text, str | int)]

NO_QUOTE = "none"
# The settings that say how a file is parsed, and the formats that each applies to.
PARSING = {
    "encoding": ("csv", "jsonl", "json"),
    "delimiter": ("csv",),
    "skip_rows": ("csv", "xlsx"),
    "column_names": ("csv", "xlsx"),
    "quote": ("csv",),
    "escape": ("csv",),
    "records": ("jsonl", "json"),
    "flatten": ("jsonl", "json", "parquet"),
    "debezium": ("jsonl", "json"),
    "sheet": ("xlsx",),
    "binary_as": ("parquet",),
}


def _check_glob(glob: str) -> None:
    """Refuse a `**` that is only a part of a name, where it would mean no more than `*`."""
    if any("**" in part and part != "**" for part in glob.split("/")):
        raise ValueError(
            f"{glob!r} has ** within a name; make it a whole part of the path, as in **/*.csv or archive/**"
        )


def _check_column_names(names: Any) -> None:
    is_list = isinstance(names, list | tuple) and len(names) > 0
    if not (is_list and all(isinstance(name, str) and name for name in names)):
        raise ValueError("give a list of names, such as [id, name], with quotes around one like 2026 or no")
    if len(set(names)) < len(names):
        raise ValueError("a name is there twice; give each column its own")


class Files(SourceSettings):
    """A Bronze table that is loaded from the files in a folder."""

    path: Annotated[str, BeforeValidator(as_text, str | int)]
    """The landing folder, or an fsspec URL such as `s3://bucket/orders`."""
    pattern: Strings = ()
    """Globs that choose the files. Default: every supported file, in subfolders too."""
    exclude: Strings = ()
    """Globs of files and folders to pass over, such as `archive/**`."""
    captured_at: str | Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """A strptime pattern, or several, that reads the capture time from the path. Default: the modification time."""
    full_load: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_.*-]+$")
    """The names of the files that hold the whole table, such as `LOAD*`, where the others hold changes and are dated by
    `captured_at`. When they are written again, they replace all that came before."""
    snapshot: bool | Literal["folder"] = False
    """Each file is the whole table, so a key that it lacks is deleted. With `folder`, each folder's files together
    are."""
    growing: bool = False
    """Files are appended to, so a last line without a line end waits."""
    settle: Duration = timedelta(seconds=5)
    """How long a file must stay unchanged before the sensor starts a run for it."""
    format: Literal["csv", "jsonl", "json", "parquet", "xlsx"] | None = None
    """The format of every file. Default: by each file's extension."""
    encoding: str | None = None
    """The name of a Python codec, such as `cp1252`. Nothing is guessed, and a file that does not decode is held.
    Default: UTF-8, with or without a BOM."""
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    """The one character between fields. A tab is written `"\\t"`. Default: detected among comma, semicolon, tab and
    pipe."""
    skip_rows: int | None = Field(default=None, ge=0)
    """The number of lines above the header. Default: detected."""
    column_names: Names | dict[str, Names] | None = None
    """The columns of files that have no header. Where files differ, give a list for each glob. Default: the
    header's."""
    quote: str | None = None
    """The character around a field, or `none` if quotes are plain text. Default: the double quote."""
    escape: str | None = Field(default=None, min_length=1, max_length=1)
    """The character before a quote that is text, such as a backslash. Default: such a quote is doubled."""
    partitions: bool = True
    """Folders with names like `region=eu` give columns."""
    records: str | None = Field(default=None, pattern=r"^[^.]+(\.[^.]+)*$")
    """Where in a JSON document the records are, such as `data.items`. Default: at the top."""
    flatten: bool = False
    """Nested objects of JSON and Parquet become columns, so that `after.id` is `after_id`. Lists stay JSON text."""
    debezium: Literal[True] | Strings | None = None
    """The JSON records are Debezium's events of this table, named as `db.schema.table`, or of any with `true`. Another
    table's are rejected. Of an event with a schema the payload is kept, with its decimals, dates and times decoded."""
    sheet: SheetName | Annotated[tuple[SheetName, ...], Field(min_length=1)] | None = None
    """The sheet to read in a workbook, or a list of those that one table is spread over. Default: the one that holds
    the table."""
    binary_as: Literal["hex", "text"] | None = None
    """Whether Parquet's bare binary is stored as hex or read as UTF-8 text. Default: hex, but a file in which it looks
    like text is held."""
    storage_options: DriverOptions = Field(default={}, repr=False)
    """Options for fsspec, such as credentials. Each may be `{env: NAME}`."""

    def gives_snapshots(self) -> bool | str:
        return self.snapshot

    @property
    def full_load_paths(self) -> str | None:
        """The POSIX pattern of the paths that `full_load` names."""
        if self.full_load is None:
            return None
        return "(.*/)?" + self.full_load.replace(".", "[.]").replace("*", "[^/]*")

    def is_full_load(self, path: str) -> bool:
        """Return whether a file is a part of a full load."""
        return bool(self.full_load_paths and re.fullmatch(self.full_load_paths, path))

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        """Show the path without the password or the signature that a URL may hold."""
        for name, value in super().__repr_args__():
            yield name, without_secrets(value) if name == "path" else value

    @field_serializer("path")
    def _masked_path(self, path: str) -> str:
        return without_secrets(path)

    @model_validator(mode="after")
    def _snapshots_do_not_grow(self) -> Self:
        if self.snapshot and self.growing:
            raise ValueError(
                "a snapshot that is still growing would delete the keys that are yet to come; remove `growing`"
            )
        return self

    @model_validator(mode="after")
    def _full_load_is_among_changes(self) -> Self:
        if self.full_load and (self.snapshot or self.growing or not self.captured_at):
            raise ValueError(
                "`full_load` is placed among change files by the times in their names; "
                "set `captured_at`, and neither `snapshot` nor `growing`"
            )
        return self

    @model_validator(mode="after")
    def _settings_fit_the_format(self) -> Self:
        for name in ("column_names", "quote", "escape", "records", "flatten", "debezium", "sheet"):
            if self.format and getattr(self, name) and self.format not in PARSING[name]:
                raise ValueError(f"`{name}` is for {' and '.join(PARSING[name])}, not for {self.format}; remove it")
        if self.delimiter and self.delimiter in (self.quote, self.escape):
            raise ValueError(f"{self.delimiter!r} is the delimiter, so it cannot be `quote` or `escape` too")
        return self

    @field_validator("pattern", "exclude")
    @classmethod
    def _usable_globs(cls, globs: tuple[str, ...]) -> tuple[str, ...]:
        for glob in globs:
            _check_glob(glob)
        return globs

    @field_validator("column_names", mode="before")
    @classmethod
    def _listed_names(cls, given: Any) -> Any:
        if isinstance(given, dict) and given:
            for glob, names in given.items():
                _check_glob(str(glob))
                _check_column_names(names)
        elif given is not None:
            _check_column_names(given)
        return given

    @field_validator("quote", "escape")
    @classmethod
    def _usable_mark(cls, mark: str | None) -> str | None:
        if mark is not None and mark != NO_QUOTE and not re.fullmatch(r"[^\w\s\0]|þ", mark):
            raise ValueError(f"{mark!r} will not do; give one sign such as ' or \\, or for `quote` the word none")
        return mark

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        if not name:
            return name
        try:
            "".encode(name)  # the registry also holds codecs that are not for text, such as hex
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding; try utf-8, cp932 or cp1252") from None

    @field_validator("delimiter")
    @classmethod
    def _usable_delimiter(cls, delimiter: str | None) -> str | None:
        if delimiter and delimiter in '"\r\n\0':
            raise ValueError(f"{delimiter!r} cannot be a delimiter; try a comma, semicolon, tab or pipe")
        return delimiter
