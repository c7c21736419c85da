"""Rows with a value that the warehouse cannot hold. Each is a reject of Bronze's, once, until it is repaired."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from incremental_assets.bronze.batch import SelectRows
from incremental_assets.bronze.rejects import CONTENT, SUFFIX
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core import names
from incremental_assets.core.types import Schema, Type
from incremental_assets.engines import Warehouse
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.state import DatabaseDetails
from incremental_assets.sql.dialect import Dialect, Table
from incremental_assets.sql.expressions import select_list

if TYPE_CHECKING:
    import pyarrow as pa

FLAW = "audit__flaw"  # of a row whose text was replaced on its way: a position in `TextScreen.flaws`
_SHOWN = 200  # characters of a value that a reject keeps


class TextScreen:
    """Looks at rows on their way, for texts that would fail the upload of all.

    It replaces each such text by its harmless start, and marks its row.
    """

    def __init__(self, db: Warehouse, schema: Schema, watched: Iterable[str]) -> None:
        self._db = db
        self._watched = list(watched)
        self._texts = {name: column_type for name, column_type in schema.items() if column_type.kind == "text"}
        self.flaws: list[tuple[str, str]] = []  # each a column, and what it has had
        self.filled: set[str] = set()  # the watched columns that have had any value

    def passed(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Yield the batches, with FLAW as their last column."""
        import pyarrow as pa
        from pyarrow import compute

        for batch in batches:
            self.filled.update(name for name in self._watched if batch[name].null_count < batch.num_rows)
            marks = pa.nulls(batch.num_rows, pa.int32())
            for name, column_type in self._texts.items():
                texts, flawed_by_cause = self._examine(batch[name], column_type)
                for flaw, flawed in flawed_by_cause.items():
                    if not flawed.true_count:
                        continue
                    if (name, flaw) not in self.flaws:
                        self.flaws.append((name, flaw))
                    flawed = flawed.fill_null(False)
                    start = compute.replace_substring(compute.utf8_slice_codeunits(texts, 0, _SHOWN), "\0", "\ufffd")
                    texts = compute.if_else(flawed, start, texts)
                    marks = compute.if_else(flawed, pa.scalar(self.flaws.index((name, flaw)), pa.int32()), marks)
                batch = batch.set_column(batch.schema.get_field_index(name), name, texts)
            yield batch.append_column(FLAW, marks)

    def _examine(self, column: pa.Array, column_type: Type) -> tuple[pa.Array, dict[str, pa.Array]]:
        """Return a column as texts, and for each possible flaw which of them have it."""
        import pyarrow as pa
        from pyarrow import compute

        dialect = self._db.dialect
        limit = self._db.max_field_bytes
        texts = column
        flawed = {}
        if column.type == pa.binary():  # as a reader gives text that is not all UTF-8
            decoded = [None if raw is None else raw.decode(errors="replace") for raw in column.to_pylist()]
            texts = pa.array(decoded, pa.string())
            flawed["text that is not valid Unicode"] = compute.not_equal(texts.cast(pa.binary()), column)
        if not dialect.holds_nul:
            flawed["the character U+0000, which the warehouse cannot hold"] = compute.match_substring(texts, "\0")
        if limit and not dialect.stored(column_type).large:
            too_long = compute.greater(compute.binary_length(texts), limit)
            flawed[f"more than {limit} bytes, which the warehouse cannot hold"] = too_long
        return texts, flawed


@dataclass(frozen=True, kw_only=True)
class Fault:
    """A way in which a column's value may be invalid."""

    column: str
    condition: str  # SQL, true of the rows that have the fault
    text: str  # SQL for the value as text
    reason: str

    @property
    def message(self) -> str:
        """The reason as a reject has it."""
        return f"{self.column} has {self.reason}"


def reject_columns(extract: Extract, values: Mapping[str, str], faults: Sequence[Fault]) -> dict[str, str]:
    """Return SQL for a reject's origin, content and reason, which are NULL for a valid row."""
    dialect = extract.db.dialect

    def first(cases: Iterable[tuple[str, str]], otherwise: str = "NULL") -> str:
        whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in cases)
        return f"CASE {whens} ELSE {otherwise} END" if whens else otherwise

    key = {}
    for name in extract.naming_columns:
        own_faults = [(fault.condition, fault.text) for fault in faults if fault.column == name]
        key[name] = first(own_faults, dialect.to_text(values[name], extract.schema[name]))
    any_fault = " OR ".join(f"({fault.condition})" for fault in faults)
    return {
        names.SOURCE_FILE: first([(any_fault, _origin(dialect, key))]),
        CONTENT: first((fault.condition, fault.text) for fault in faults),
        names.REASON: first((fault.condition, dialect.literal(fault.message)) for fault in faults),
    }


def _origin(dialect: Dialect, key: Mapping[str, str]) -> str:
    """Return SQL for how a reject names its row, as in `id = 5`, from SQL for the text of each part of the key."""
    parts = [
        f"{dialect.literal(f'{name} = ')} || COALESCE(SUBSTR({text}, 1, {_SHOWN}), 'NULL')"
        for name, text in key.items()
    ]
    return " || ', ' || ".join(parts)


@dataclass(frozen=True, kw_only=True)
class StagedRead:
    """The rows of one read, in work tables."""

    with_erased: Table
    all_rows: Table  # but for the erased ones
    valid: Table  # those that Bronze can take
    invalid: str | None = None  # a SELECT of the others, as their origin, content and reason
    erased_rows: int = 0


class RejectChanges(NamedTuple):
    """What a batch does to Bronze's rejects."""

    added: Sequence[SelectRows] = ()
    added_rows: int = 0
    repaired: str | None = None  # the condition of the earlier ones that are closed


def reject_changes(
    extract: Extract, table: BronzeTable, staged: StagedRead, *, written_at: datetime, complete: bool
) -> RejectChanges:
    """Return the rejects that are new, and those that are repaired.

    `complete` says that the source has no invalid rows but those that are staged.
    """
    db = extract.db
    dialect = db.dialect
    origin = dialect.quote(names.SOURCE_FILE)
    reason = dialect.quote(names.REASON)
    repaired = None
    if table.state.load(DatabaseDetails).has_invalid_rows:
        if not complete:
            key = {name: dialect.to_text(dialect.quote(name), extract.schema[name]) for name in extract.naming_columns}
            repaired = f"{origin} IN (SELECT {_origin(dialect, key)} FROM {staged.valid})"
        elif staged.invalid:
            repaired = f"{origin} NOT IN (SELECT {origin} FROM ({staged.invalid}) u)"
        else:
            repaired = "1 = 1"
    if not staged.invalid:
        return RejectChanges(repaired=repaired)

    new = f"({staged.invalid}) u"
    rejects = dialect.companion(table.name, SUFFIX)
    if db.find(rejects):  # later runs read the row again
        same = f"r.{origin} = u.{origin} AND r.{reason} = u.{reason}"
        new += f" WHERE NOT EXISTS (SELECT 1 FROM {rejects} r WHERE {same})"
    count = db.count(new)
    if not count:
        return RejectChanges(repaired=repaired)
    columns = {name: dialect.quote(name) for name in (names.SOURCE_FILE, CONTENT, names.REASON)}
    columns |= {names.BATCH: dialect.literal(table.batch_id), names.UPDATED: dialect.literal(written_at)}
    rows = SelectRows(list(columns), f"SELECT {select_list(dialect, columns)} FROM {new}")
    return RejectChanges([rows], count, repaired)
