"""Tables and state as DataFrames or Arrow tables, for `Pipeline.read`, `read_arrow`, `status` and `runs`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError, MissingObject
from incremental_assets.core.keys import TableKey
from incremental_assets.core.types import BOOLEAN, DOUBLE, TEXT, TIMESTAMP, TIMESTAMPTZ, Schema, Type
from incremental_assets.declaration.clocks import TIMES
from incremental_assets.pipeline import overview
from incremental_assets.silver.history.layout import HISTORY
from incremental_assets.silver.rejects.stored import REJECTS
from incremental_assets.silver.state import Signature, SilverDetails
from incremental_assets.sql.dialect import Dialect, Field
from incremental_assets.sql.expressions import readable
from incremental_assets.state.session import Session
from incremental_assets.state.tables import COUNTS, JOB_STATE, RUNS

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_DTYPES = {
    "integer": "Int64",
    "bigint": "Int64",
    "boolean": "boolean",
    "double": "float64",
    "timestamp": "datetime64[us]",
    "timestamptz": "datetime64[us, UTC]",
}
_STATUS_COLUMNS = (
    "table_name",
    "status",
    "watermark",
    "row_count",
    "last_started_at",
    "last_finished_at",
    "last_error",
    "owner",
    "synced_until",
)


@dataclass(frozen=True)
class Contents:
    """Rows as a driver gave them, and the types of their columns."""

    schema: Schema
    rows: Sequence[Iterable[Any]]

    def frame(self) -> pd.DataFrame:
        """Return the rows as a DataFrame, in which decimals keep every digit."""
        import pandas as pd

        columns = {}
        for name, column_type, values in self._columns():
            columns[name] = pd.Series(values, dtype=_DTYPES.get(column_type.kind, object))
        return pd.DataFrame(columns)

    def arrow(self) -> pa.Table:
        """Return the rows as an Arrow table. No column may be of the kind `other`."""
        import pyarrow as pa

        return pa.table({name: _array(column_type, values) for name, column_type, values in self._columns()})

    def _columns(self) -> Iterator[tuple[str, Type, Sequence[Any]]]:
        """Yield each column's name and type, and its values as that type's own."""
        columns = zip(*self.rows, strict=True) if self.rows else [() for _ in self.schema]
        for (name, column_type), values in zip(self.schema.items(), columns, strict=True):
            first = next((value for value in values if value is not None), None)
            # Converting is slow, and only among decimals does a driver mix types.
            if column_type.kind == "decimal" or repr(column_type.python(first)) != repr(first):
                yield name, column_type, [column_type.python(value) for value in values]
            else:
                yield name, column_type, values


@dataclass(frozen=True)
class ArrowContents:
    """Rows that an engine gave as Arrow. They read as `Contents` do, in a fraction of the time."""

    schema: Schema
    table: pa.Table

    def frame(self) -> pd.DataFrame:
        """Return the rows as a DataFrame, in which decimals keep every digit."""
        import pandas as pd

        columns = {}
        for (name, column_type), values in zip(self.schema.items(), self.arrow().columns, strict=True):
            if column_type.kind in _DTYPES:
                columns[name] = values.to_pandas(types_mapper=pd.ArrowDtype).astype(_DTYPES[column_type.kind])
            else:
                columns[name] = pd.Series(values.to_numpy().astype(object), dtype=object)
        return pd.DataFrame(columns)

    def arrow(self) -> pa.Table:
        """Return the rows as an Arrow table."""
        import pyarrow as pa

        schema = pa.schema({name: column_type.arrow() for name, column_type in self.schema.items()})
        return self.table.rename_columns(schema.names).cast(schema)


def _array(column_type: Type, values: Sequence[Any]) -> pa.Array:
    """Return a column in Arrow. A decimal without a precision takes the one that its values need."""
    import pyarrow as pa

    if column_type.kind != "decimal":
        return pa.array(values, column_type.arrow())
    numbers = [value for value in values if value is not None]
    if all(number.is_finite() for number in numbers):
        if column_type.precision:
            return pa.array(values, column_type.arrow())
        with suppress(pa.ArrowInvalid):
            return pa.array(values, None if numbers else pa.decimal128(38))
    # No decimal of Arrow's holds NaN, infinity or more than 76 digits.
    return pa.array([None if value is None else f"{value:f}" for value in values], pa.string())


# Tables


def read(
    session: Session, key: TableKey, suffix: str, *, as_of: object, others_as_text: bool
) -> Contents | ArrowContents:
    """Return a whole table, or its companion of a suffix. Silver and its history come in key order.

    With `as_of`, return the declared columns of the history's versions that were valid then. With `others_as_text`, a
    column whose type is none of ours comes as the warehouse prints it, and not as whatever its driver makes of it.
    """
    db = session.db
    dialect = db.dialect
    table = session.table(key)
    signature = session.store.state(table).load(SilverDetails).signature  # a Bronze has none
    where = ""
    if as_of is not None:
        where = f" WHERE {_valid_at(dialect, key, signature, moment=as_of)}"
        suffix = HISTORY
    if suffix:
        table = dialect.companion(table, suffix)
    fields = db.find(table)
    if fields is None:
        raise MissingObject(f"{table.label} does not exist yet. Run the pipeline first.")
    if signature and as_of is not None:
        fields = {name: fields[name] for name in signature.types}

    declared, order = _declared_types_and_order(signature, suffix)
    schema = {}
    values = []
    for name, field in fields.items():
        # A field that is carried as short text, such as an interval, is one that the driver may not read.
        if field.type.kind == "other" and (others_as_text or field.carried_as == TEXT):
            schema[name] = TEXT
            values.append(dialect.to_text(field.sql, field.type))
            continue
        # A wider column, of an adopted table or an older feed, may hold values that the declared type would cut.
        fits_declared = name in declared and dialect.stored(declared[name]).holds(field.type)
        schema[name] = declared[name] if fits_declared else field.type
        values.append(readable(dialect, dialect.value(field), field.type))

    select = f"SELECT {', '.join(values)} FROM {table} t{where}"
    if order:
        select += f" ORDER BY {dialect.listed(order, 't')}"
    is_typed = all(column_type.kind != "other" for column_type in schema.values())
    as_arrow = db.arrow(select) if is_typed else None
    if as_arrow is None:
        return Contents(schema, db.rows(select))
    return ArrowContents(schema, as_arrow)


def _valid_at(dialect: Dialect, key: TableKey, signature: Signature | None, *, moment: object) -> str:
    """Return the condition of the versions that were valid at a value of the history's `valid_from`."""
    if not signature or not signature.clock:
        raise MissingObject(f"{key} has no history yet. Run the pipeline first.")
    time_type = signature.types.get(signature.clock, TIMESTAMP)
    is_time = time_type.kind in TIMES
    try:
        value = TIMESTAMPTZ.read(str(moment)) if is_time else time_type.read(str(moment))
    except (ValueError, ZeroDivisionError):
        example = "; write it like 2026-10-01T09:30" if is_time else ""
        raise DeclarationError(f"`as_of`: {moment!r} is no {time_type}, as {signature.clock} is{example}.") from None
    at = dialect.bound(value, Field("", time_type)) if is_time else dialect.literal(value)
    start = dialect.ordered(dialect.quote(names.VALID_FROM), time_type)
    end = dialect.ordered(dialect.quote(names.VALID_TO), time_type)
    return f"{start} <= {at} AND ({end} IS NULL OR {end} > {at})"


def _declared_types_and_order(signature: Signature | None, suffix: str) -> tuple[Schema, list[str]]:
    """Return the types that a Silver's declaration gives to it or a companion, and the columns that order its rows.

    Not every engine has a boolean or a pure date, so the table's own types do not say enough.
    """
    declared: Schema = {names.IS_CURRENT: BOOLEAN}
    order: list[str] = []
    if signature and suffix != REJECTS:
        declared |= signature.types
    if signature and not suffix:
        order = signature.identity.key
    elif signature and signature.clock and suffix == HISTORY:
        declared |= dict.fromkeys((names.VALID_FROM, names.VALID_TO), signature.types.get(signature.clock, TIMESTAMP))
        order = [*signature.identity.key, names.VALID_FROM]
    return declared, order


# State


def runs(session: Session) -> pd.DataFrame:
    """Return this pipeline's runs, oldest first."""
    store = session.store
    keys = _keys_by_identity(session)
    rows = []
    for run in store.read(store.runs, RUNS, "1 = 1", order=session.db.dialect.listed(["finished_at", "batch_id"])):
        key = keys.get(store.identity(run["table_name"]))
        if key:
            run["table_name"] = session.table(key).label
            rows.append((str(key), *run.values()))
    return Contents({"asset": TEXT} | _zoned(RUNS), rows).frame()


def status(session: Session) -> pd.DataFrame:
    """Return each table's state, with the counts of the last run that committed."""
    schema = {"asset": TEXT}
    schema |= {name: JOB_STATE[name] for name in _STATUS_COLUMNS}
    schema |= {"lag_seconds": DOUBLE}
    schema |= {name: RUNS[name] for name in COUNTS}
    rows = []
    for table in overview.read(session):
        result = table.result
        row = table.last_counts | asdict(table.state)
        row |= {"asset": str(table.key), "table_name": result.table_name, "synced_until": result.synced_until}
        if result.synced_until:
            row["lag_seconds"] = result.lag_seconds
        rows.append([row.get(name) for name in schema])
    return Contents(_zoned(schema), rows).frame()


def _keys_by_identity(session: Session) -> dict[str, TableKey]:
    return {session.db.dialect.identity(session.table(key)): key for key in session.declaration.tables}


def _zoned(schema: Schema) -> Schema:
    """Return a schema in which the timestamps say that they are in UTC."""
    return {name: TIMESTAMPTZ if column_type == TIMESTAMP else column_type for name, column_type in schema.items()}
