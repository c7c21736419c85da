"""The declaration of a landing folder."""

import codecs
import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from incremental_assets.declaration.base import Duration, Strings, as_text
from incremental_assets.declaration.source import SourceSettings


class Files(SourceSettings):
    """A Bronze table that is loaded from the files in a folder."""

    path: Annotated[str, BeforeValidator(as_text, str | int)]
    """The landing folder, or an fsspec URL such as s3://bucket/orders."""
    pattern: Strings = ()
    """Globs that choose the files. Default: every supported file, in subfolders too."""
    exclude: Strings = ()
    """Globs of files and folders to pass over, such as archive/**."""
    captured_at: str | None = None
    """A strptime pattern that reads the capture time, in UTC, from the path. Default: modification time."""
    snapshot: bool | Literal["folder"] = False
    """Each file, or with `folder` each folder's files, are the whole table, so a key that they lack is deleted."""
    growing: bool = False
    """Files are appended to, so a last line without a line end waits."""
    settle: Duration = timedelta(seconds=5)
    """How long a file must stay unchanged before the sensor starts a run for it."""
    format: Literal["csv", "jsonl", "json", "parquet"] | None = None
    """Default: by extension."""
    encoding: str | None = None
    """A Python codec name. Default: Unicode, or with a warning a guess at cp1252 or a Japanese encoding."""
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    """Default: detected among comma, semicolon, tab and pipe."""
    skip_rows: int | None = Field(default=None, ge=0)
    """The lines above the header. Default: detected."""
    binary_as: Literal["hex", "text"] | None = None
    """Whether Parquet's bare binary is hex or UTF-8 text. Default: hex, with a warning if it looks like text."""
    storage_options: dict[str, Any] = Field(default={}, repr=False)
    """Passed to fsspec. Values may be {env: NAME}."""

    def gives_snapshots(self) -> bool | str:
        return self.snapshot

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        """A URL may hold a password or a signature."""
        for name, value in super().__repr_args__():
            yield name, re.sub(r"(?<=://).*(?=@)|(?<=\?).*=.*", "***", value) if name == "path" else value

    @model_validator(mode="after")
    def _snapshots_do_not_grow(self) -> Self:
        if self.snapshot and self.growing:
            raise ValueError(
                "a snapshot that is still growing would delete the keys that are yet to come; remove `growing`"
            )
        return self

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")  # the registry also holds codecs that are not for text, such as hex
            return name and codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding; try utf-8, cp932 or cp1252") from None

    @field_validator("delimiter")
    @classmethod
    def _usable_delimiter(cls, delimiter: str | None) -> str | None:
        if delimiter and delimiter in '"\r\n\0':
            raise ValueError(f"{delimiter!r} cannot be a delimiter; try a comma, semicolon, tab or pipe")
        return delimiter
