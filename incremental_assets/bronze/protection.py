"""Applying `protect` to the rows on their way to a Bronze table, and holding those that it might miss.

A protected column can only be known by its name. So where a delivery lacks one, and brings a column that has not been
seen before, that may be the same values under another name. The same holds for the fields inside JSON.
"""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from incremental_assets.bronze.batch import ArrowRows, Rows
from incremental_assets.core import arrays, names
from incremental_assets.core.digests import digest
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import TEXT, Schema
from incremental_assets.declaration import Declaration
from incremental_assets.declaration.protection import Action, Place, places, spelling
from incremental_assets.state.model import Details, State
from incremental_assets.state.run import Run

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_FIELDS = 1000  # that are remembered beside one entry. An object with more has data for its names.
_FIELD_DIGITS = 8


class ProtectionDetails(Details):
    """How the rows of a Bronze table have been protected."""

    protected: dict[str, Action] = {}  # by `Place.name`
    key_check: str | None = None  # of the key, once anything has been hashed with it
    # By each entry that has been found, or passed with `confirm`: digests of the fields that were seen beside it
    found_entries: dict[str, list[str]] = {}


class Protection:
    """A Bronze table's `protect`, for the length of one commit. The table has the `known` columns."""

    def __init__(self, run: Run, known: Collection[str]) -> None:
        declaration = run.session.declaration
        self._run = run
        self._known = known
        self.declared = declaration.bronze[run.key.name].protect
        self._key = declaration.hash_key_for(run.key.name)
        self._null_values = declaration.null_values_of(run.key.name) if self.declared else set()
        self._before = run.state.load(ProtectionDetails)
        self._found = {entry: set(beside) for entry, beside in self._before.found_entries.items()}

    def schema(self, delivered: Schema) -> Schema:
        """Return the types of some columns once they are protected."""
        return protected_schema(self.declared, delivered)

    def reads_json(self, columns: Iterable[str]) -> bool:
        """Return whether a field is protected inside any of some columns."""
        return any(place.path for place in places(self.declared, columns))

    def details(self, columns: Iterable[str]) -> ProtectionDetails | None:
        """Return what to remember once the table has some columns, or None if there is nothing."""
        if not (self.declared or self._before.protected or self._before.found_entries):
            return None
        protected = {place.name: place.action for place in places(self.declared, columns)}
        found = {
            entry: sorted(beside)[:_MOST_FIELDS] for entry, beside in self._found.items() if entry in self.declared
        }
        key_check = self._key.check if self._key and "hash" in protected.values() else None
        return ProtectionDetails(protected=protected, key_check=key_check, found_entries=found)

    # Holding what might be missed

    def check(self, deliveries: Sequence[Collection[str]], *, unread: Collection[str] = ()) -> None:
        """Stop if one of some deliveries, which are given as their columns, may have a protected one by another name.

        The `unread` columns are in each of them too, and are not taken.
        """
        distinct = [columns for columns in dict.fromkeys(map(tuple, deliveries)) if columns]
        for entry, action in self.declared.items():
            found = {columns: places({entry: action}, [*columns, *unread]) for columns in distinct}
            having = [columns for columns in distinct if found[columns]]
            if any(not place.path for columns in having for place in found[columns]):
                self._found.setdefault(entry, set())  # a field is found only once the JSON is read
            # A column that has come together with the protected one is not that one renamed.
            others = set(self._known).union(*having)
            for columns in distinct:
                if not found[columns]:
                    self._check_lacking(entry, columns, others=others, is_spelled_right=bool(having))

    def _check_lacking(
        self, entry: str, columns: Sequence[str], *, others: Collection[str], is_spelled_right: bool
    ) -> None:
        """Stop at a delivery that lacks an entry, unless that was found before and all its columns are `others`."""
        covered = {place.column for place in places(self.declared, columns) if not place.path}
        clear = [name for name in columns if name not in covered and not name.startswith(names.AUDIT)]
        new = [name for name in clear if name not in others]
        if not (is_spelled_right or entry in self._found):
            near = difflib.get_close_matches(names.snake(entry), clear, n=1)
            hint = f" Did you mean {near[0]}?" if near else ""
            self._hold(entry, f"no delivery has had it.{hint}", new=new)
        elif new:
            # The first row of a file without a header is data, which no message may show.
            shown = ", ".join(new) if len(new) < len(clear) else "only new columns"
            self._hold(entry, f"a delivery lacks it, and brings {shown}, which may be its new name.", new=new)

    def _hold(self, entry: str, cause: str, *, new: Collection[str]) -> None:
        """Stop for an entry. Once that is confirmed, the entry counts as found."""
        self._run.stop(
            f"unprotected: {entry} {digest(str(sorted(new)))}",
            f"`protect` names {entry}, but {cause} Nothing was loaded. Give the right name in `protect`. Only if these "
            "values are nowhere in the delivery, run with `confirm: true`.",
            may_preview=False,
        )
        self._found.setdefault(entry, set())

    def _check_headers(self, headers: Mapping[str, str]) -> None:
        """Raise for a protected header that has become another column: a second of its name, or a flattened part."""
        covered = {place.column for place in places(self.declared, headers)}
        for column, header in headers.items():
            parts = header.split(".")
            starts = {spelling(".".join(parts[:length])) for length in range(1, len(parts) + 1)}
            for entry in self.declared:
                if column not in covered and spelling(entry) in starts:
                    raise DeclarationError(
                        f"`protect` names {entry}, whose values a delivery has in the column {column}. Nothing was "
                        "loaded. Add that column to `protect`."
                    )

    # Protecting

    def rows(self, given: Sequence[Rows], schema: Schema) -> list[Rows]:
        """Return the rows of a batch, protected. A SELECT is of rows that have been `masked` already."""
        parts = [part for part in given if isinstance(part, ArrowRows)]
        if not (self.declared and (parts or not given)):
            return list(given)
        for part in parts:
            self._check_headers(part.headers)
        # Columns can come without a row, and must not pass for known when their rows follow.
        self.check([*(part.headers or schema for part in parts), schema] if parts else [schema])
        return [self._masked_part(part, schema) if isinstance(part, ArrowRows) else part for part in given]

    def _masked_part(self, part: ArrowRows, schema: Schema) -> ArrowRows:
        return replace(part, batches=lambda: self.masked(part.batches(), schema))

    def masked(
        self, batches: Iterable[pa.RecordBatch], schema: Schema, *, spilled: Mapping[str, str] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Yield batches with their values protected. `spilled` gives a column that has some of another's as text."""
        if not self.declared:
            yield from batches
            return
        from incremental_assets.bronze import masking

        for batch in filter(len, batches):
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            found = places(self.declared, columns)
            for column in dict.fromkeys(place.column for place in found):
                of_column = [place for place in found if place.column == column]
                if of_column[0].drops_column:
                    del columns[column]
                elif of_column[0].path:
                    columns[column] = self._with_fields_masked(columns[column], of_column, schema)
                else:
                    contents = masking.contents_of(columns[column], is_text=schema[column].kind == "text")
                    if spilled and column in spilled:
                        texts = masking.contents_of(columns[spilled[column]], is_text=True)
                        contents = [text or content for text, content in zip(texts, contents, strict=True)]
                        columns[spilled[column]] = arrays.repeated_text(None, len(batch))
                    assert self._key
                    columns[column] = masking.hashed(contents, self._key, null_values=self._null_values)
            yield arrays.record_batch(columns)

    def _with_fields_masked(self, texts: pa.Array, nested: Sequence[Place], schema: Schema) -> pa.Array:
        import pyarrow as pa

        from incremental_assets.bronze import masking

        column = nested[0].column
        if schema[column].kind != "text":
            raise DeclarationError(
                f"`protect` names {nested[0].entry}, but {column} is {schema[column]}, and no JSON. Protect the column."
            )
        mask = masking.FieldMask(nested, self._key)
        contents = mask.applied(masking.contents_of(texts, is_text=True))
        covered = {place.path[-1] for place in nested}
        for place in nested:
            beside = {digest(field, _FIELD_DIGITS) for field in mask.beside[place] - covered}
            known = self._found.get(place.entry)
            if place not in mask.found and beside:
                if known is None:
                    self._hold(place.entry, f"no value of {column} has had that field.", new=beside)
                elif not beside <= known and len(known) < _MOST_FIELDS:
                    cause = f"some values of {column} lack that field, and bring another, which may be its new name."
                    self._hold(place.entry, cause, new=beside - known)
            if place in mask.found or beside:
                self._found.setdefault(place.entry, set()).update(beside)
        return pa.array(contents, pa.binary()).cast(texts.type)


def check_hash_key(declaration: Declaration, bronze: str, state: State) -> None:
    """Raise if a Bronze table, which has some state, was hashed with another key."""
    key = declaration.hash_key_for(bronze)
    if key and state.load(ProtectionDetails).key_check not in (None, key.check):
        raise DeclarationError(
            f"bronze/{bronze} was hashed with another `hash_key`, so equal values would no longer match. Nothing was "
            "written. Give the key that it had."
        )


def protected_schema(protect: Mapping[str, Action], delivered: Schema) -> Schema:
    """Return some columns without the dropped ones, and with the hashed ones as text."""
    schema = dict(delivered)
    for place in places(protect, delivered):
        if place.drops_column:
            del schema[place.column]
        elif not place.path:
            schema[place.column] = TEXT
    return schema
