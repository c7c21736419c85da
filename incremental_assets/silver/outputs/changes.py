"""<table>__changes: the change feed, with one row for each change, so that replaying it gives Silver.

In the SQL, `t` is Silver's row, and `f` the feed's last row of the same key.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property

from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, TEXT, TIMESTAMP, Schema
from incremental_assets.declaration import Bronze, Silver
from incremental_assets.declaration.silver import IDEMPOTENCY_KEY
from incremental_assets.silver.columns import ACTION
from incremental_assets.silver.outputs.base import Judged, Output
from incremental_assets.silver.scope import Reads
from incremental_assets.silver.steps import count
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Fields, Table
from incremental_assets.sql.expressions import any_null, same_key, select_as
from incremental_assets.sql.script import Script
from incremental_assets.state.run import TICK, Run

OPERATION = "audit__operation"  # insert, update or delete
_NUMBER = "audit__number"


class ChangesOutput(Output):
    """Appends the merge's changes, after any that the feed has missed."""

    suffix = "__changes"

    @staticmethod
    def is_declared(silver: Silver, bronze: Bronze) -> bool:
        return silver.changes

    @cached_property
    def _values(self) -> Schema:
        """The columns that the feed shows of a row."""
        return self.plan.schema | self.plan.order | {names.ROW_HASH: TEXT}

    @cached_property
    def _schema(self) -> Schema:
        return self._values | {OPERATION: TEXT, names.BATCH: TEXT, names.CHANGED: TIMESTAMP, IDEMPOTENCY_KEY: TEXT}

    def script(self, batch: Judged) -> Script:
        statements = []
        old_key = self._old_key(batch)
        owed = self._owed(batch, old_key)
        if owed:
            statements.append(self._insert_owed(batch, owed, old_key))
        if any(batch.counts.actions[action] for action in count.CHANGES):
            statements.append(self._insert_changes(batch))
        return Script(ddl.conform(self.plan.dialect, self.table, fields=self.fields, schema=self._schema), statements)

    def _insert_changes(self, batch: Judged) -> str:
        plan = self.plan
        dialect = plan.dialect
        # Only a repeated merge can apply one version twice, so only then does the run tell changes apart.
        reads_again = batch.scope.full or batch.scope.reads is Reads.RANGE or batch.reranked
        author = self._this_run(batch) if reads_again and batch.change.fields else plan.table.label
        operation = f"SUBSTR({dialect.quote(ACTION)}, 1, 6)"  # insert for inserted, and so on
        version = [dialect.to_text(dialect.quote(name), column_type) for name, column_type in plan.version.items()]
        return self._insert(
            batch,
            f"{batch.decided} x WHERE {count.is_change(plan)}",
            operation=operation,
            identity=[dialect.literal(author), operation, *version],
            time=batch.now,
        )

    def _insert_owed(self, batch: Judged, owed: str, old_key: Iterable[str]) -> str:
        dialect = self.plan.dialect
        quote = dialect.quote
        number = dialect.to_text(f"ROW_NUMBER() OVER (ORDER BY {quote(names.ROW_HASH)})", BIGINT)
        return self._insert(
            batch,
            f"(SELECT o.*, {number} AS {quote(_NUMBER)} FROM {self.db.work('old', owed)} o) o",
            operation=quote(OPERATION),
            identity=[dialect.literal(self._this_run(batch)), quote(OPERATION), quote(_NUMBER)],
            time=batch.now - TICK,
            more=list(old_key),
        )

    def _this_run(self, batch: Judged) -> str:
        return f"{self.plan.table.label} {batch.revision}"

    def _insert(
        self, batch: Judged, rows: str, *, operation: str, identity: list[str], time: datetime, more: Sequence[str] = ()
    ) -> str:
        """Return the INSERT of a FROM clause's rows. `identity` are the texts that the idempotency key is made of."""
        dialect = self.plan.dialect
        idempotency_key = f"{dialect.literal(self.plan.table.label + ':')} || {dialect.digest(identity)}"
        values = [
            dialect.listed(self._values),
            operation,
            dialect.literal(batch.batch_id),
            dialect.literal(time),
            idempotency_key,
            *map(dialect.quote, more),
        ]
        return dialect.insert(self.table, [*self._schema, *more], f"SELECT {', '.join(values)} FROM {rows}")

    # What the feed owes from before this run

    def _old_key(self, batch: Judged) -> dict[str, str]:
        """Return the columns of a replaced key that are gone or retyped: Silver's SQL, by their name in the feed."""
        change = batch.change
        fields = self.fields or {}
        if not change.rekeys or not change.before:
            return {}
        aside = ddl.set_aside(self.plan.dialect, fields, self._schema)
        return {
            aside.get(name, name): change.fields[name].sql
            for name in change.before.identity.key
            if name in fields and name in change.fields and (name in aside or name not in self._values)
        }

    def _owed(self, batch: Judged, old_key: Mapping[str, str]) -> str | None:
        """Return a SELECT of the changes that must precede this run's, for the feed to give Silver."""
        dialect = self.plan.dialect
        change = batch.change
        if not batch.scope.full:
            return None
        if not self.fields:  # a new feed starts with the rows that Silver has and keeps
            if change.rekeys or not batch.current:
                return None
            return f"{self._select_as('t', dialect.literal('insert'))} FROM ({batch.current}) t"
        if change.rekeys:  # all the old rows go
            old_rows = batch.current
            if old_key:
                old_rows = select_as(dialect, self.plan.table, fields=change.fields, schema=self._values, more=old_key)
            return f"{self._select_as('t', dialect.literal('delete'), old_key)} FROM ({old_rows}) t"
        if change.before and change.before.changes and not batch.edited:
            return None
        return self._missed(batch, self.fields)

    def _missed(self, batch: Judged, fields: Fields) -> str:
        """Return a SELECT of the changes that the feed missed while it was off, or as Silver was dropped or edited."""
        dialect = self.plan.dialect
        quote = dialect.quote
        live = self._live_rows(fields)
        on = same_key(dialect, self.plan.key, left="f", right="t")
        first_key = quote(self.plan.key[0])
        silver = batch.current or batch.select(self._values, batch.written(deletes=False))
        deletes = (
            f"{self._select_as('f', dialect.literal('delete'))} FROM ({live}) f "
            f"LEFT JOIN ({silver}) t ON {on} WHERE t.{first_key} IS NULL"
        )
        if not batch.current:
            return deletes
        operation = f"CASE WHEN f.{first_key} IS NULL THEN 'insert' ELSE 'update' END"
        differs = dialect.differs(f"f.{quote(names.ROW_HASH)}", f"t.{quote(names.ROW_HASH)}", TEXT)
        upserts = (
            f"{self._select_as('t', operation)} FROM ({batch.current}) t "
            f"LEFT JOIN ({live}) f ON {on} WHERE f.{first_key} IS NULL OR {differs}"
        )
        return f"{deletes} UNION ALL {upserts}"

    def _live_rows(self, fields: Fields) -> str:
        """Return a SELECT of the feed's last row for each key that it has not deleted."""
        dialect = self.plan.dialect
        quote = dialect.quote
        schema = self._values | {OPERATION: TEXT, names.CHANGED: TIMESTAMP}
        feed = select_as(dialect, self.table, fields=fields, schema=schema)
        number = (
            f"ROW_NUMBER() OVER (PARTITION BY {dialect.listed(self.plan.key)} ORDER BY {quote(names.CHANGED)} DESC)"
        )
        has_key = " AND ".join(f"{quote(name)} IS NOT NULL" for name in self.plan.key)
        numbered = f"SELECT a.*, {number} AS {quote(_NUMBER)} FROM ({feed}) a WHERE {has_key}"
        return f"SELECT * FROM ({numbered}) b WHERE {quote(_NUMBER)} = 1 AND {quote(OPERATION)} <> 'delete'"

    def _select_as(self, alias: str, operation: str, more: Iterable[str] = ()) -> str:
        """Return the SELECT clause that makes a change of the row under an alias."""
        dialect = self.plan.dialect
        values = dialect.listed([*self._values, *more], alias)
        return f"SELECT {values}, {dialect.cast(operation, TEXT)} AS {dialect.quote(OPERATION)}"


def former_columns(feed: Fields, *, present: Collection[str]) -> list[str]:
    """Return the columns in which a feed's older rows have values that are not among the `present` columns."""
    delivered = [name for name in feed if not name.startswith(names.AUDIT) or name.startswith(ddl.former(""))]
    return [name for name in delivered if name not in present and name != IDEMPOTENCY_KEY]


def erasing(run: Run, feed: Table, condition: str, *, key: Sequence[str]) -> tuple[int, list[str]]:
    """Return how many of a feed's rows meet a condition, and what puts a delete with only the `key` in their place."""
    db = run.db
    dialect = db.dialect
    quote = dialect.quote
    is_erasure = f"{quote(OPERATION)} = 'delete' AND {quote(names.UPDATED)} IS NULL AND {quote(names.ROW_HASH)} IS NULL"
    erased = f"{feed} WHERE ({condition}) AND NOT ({is_erasure})"
    rows = db.count(erased)
    if not rows:
        return 0, []
    # Also for a key that was deleted before, since a reader may have yet to hear of that.
    keys = db.work("fed", f"SELECT DISTINCT {dialect.listed(key)} FROM {erased} AND NOT ({any_null(dialect, key)})")
    number = dialect.to_text(f"ROW_NUMBER() OVER (ORDER BY {dialect.listed(key)})", BIGINT)
    deletes = {
        **{name: quote(name) for name in key},
        OPERATION: "'delete'",
        names.BATCH: dialect.literal(run.batch_id),
        names.CHANGED: dialect.literal(run.write_time()),
        IDEMPOTENCY_KEY: f"{dialect.literal(f'{run.table.label}:{run.batch_id}-')} || {number}",
    }
    insert = dialect.insert(feed, deletes, f"SELECT {', '.join(deletes.values())} FROM {keys} k")
    return rows, [f"DELETE FROM {erased}", insert]
