"""<table>__changes: the change feed, with one row for each change, so that replaying it gives Silver."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property

from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, TEXT, TIMESTAMP, Schema
from incremental_assets.declaration import Bronze, Silver
from incremental_assets.declaration.silver import IDEMPOTENCY_KEY
from incremental_assets.silver.columns import (
    ACTION,
)
from incremental_assets.silver.outputs.base import Judged, Output
from incremental_assets.silver.scope import Reads
from incremental_assets.silver.steps import count
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Fields
from incremental_assets.sql.expressions import same_key, select_as
from incremental_assets.sql.script import Script
from incremental_assets.state.run import TICK

OPERATION = "audit__operation"  # insert, update or delete
_NUMBER = "audit__number"


class Changes(Output):
    suffix = "__changes"

    @staticmethod
    def is_declared(silver: Silver, bronze: Bronze) -> bool:
        return silver.changes

    @cached_property
    def _values(self) -> Schema:
        """What the feed shows of a row."""
        return self.plan.schema | self.plan.order | {names.ROW_HASH: TEXT}

    @cached_property
    def _schema(self) -> Schema:
        return self._values | {OPERATION: TEXT, names.BATCH: TEXT, names.CHANGED: TIMESTAMP, IDEMPOTENCY_KEY: TEXT}

    def script(self, batch: Judged) -> Script:
        plan, d, q = self.plan, self.plan.dialect, self.plan.dialect.quote
        this_run, statements = f"{plan.table.label} {batch.revision}", []
        old_key = self._old_key(batch)
        if owed := self._owed(batch, old_key):
            number = d.to_text(f"ROW_NUMBER() OVER (ORDER BY {q(names.ROW_HASH)})", BIGINT)
            rows = f"(SELECT o.*, {number} AS {q(_NUMBER)} FROM {self.db.work('old', owed)} o) o"
            identity = [d.literal(this_run), q(OPERATION), q(_NUMBER)]
            statements.append(self._insert(batch, rows, q(OPERATION), identity, batch.now - TICK, list(old_key)))
        if any(batch.counts.actions[action] for action in count.CHANGES):
            # Only a repeated merge can apply one version twice, so only then does the run tell changes apart.
            repeated = batch.change.fields and (batch.scope.whole or batch.scope.reads is Reads.RANGE)
            operation = f"SUBSTR({q(ACTION)}, 1, 6)"
            version = [d.to_text(q(name), type) for name, type in plan.version.items()]
            identity = [d.literal(this_run if repeated else plan.table.label), operation, *version]
            rows = f"{batch.decided} x WHERE {count.changes(plan)}"
            statements.append(self._insert(batch, rows, operation, identity, batch.now))
        return Script(ddl.conform(d, self.table, self.fields, self._schema), statements)

    def _insert(
        self, batch: Judged, rows: str, operation: str, identity: list[str], time: datetime, more: Sequence[str] = ()
    ) -> str:
        """Feed some rows. `identity` are the texts that the idempotency key is made of."""
        d = self.plan.dialect
        key = f"{d.literal(self.plan.table.label + ':')} || {d.digest(identity)}"
        values = [
            d.listed(self._values),
            operation,
            d.literal(batch.batch_id),
            d.literal(time),
            key,
            *map(d.quote, more),
        ]
        return d.insert(self.table, [*self._schema, *more], f"SELECT {', '.join(values)} FROM {rows}")

    def _old_key(self, batch: Judged) -> dict[str, str]:
        """The columns of a replaced key that are gone or have another type: Silver's SQL, by their name in the feed."""
        change, fields = batch.change, self.fields or {}
        if not (change.rekeys and change.before):
            return {}
        aside = ddl.set_aside(self.plan.dialect, fields, self._schema)
        return {
            aside.get(name, name): change.fields[name].sql
            for name in change.before.identity.key
            if name in fields and name in change.fields and (name in aside or name not in self._values)
        }

    def _owed(self, batch: Judged, old_key: Mapping[str, str]) -> str | None:
        """A SELECT of the changes that must precede this run's, for the feed to give Silver."""
        d, change, current = self.plan.dialect, batch.change, batch.current
        if not batch.scope.whole:
            return None
        if change.rekeys:  # all the old rows go
            current = select_as(d, self.plan.table, change.fields, self._values, old_key) if old_key else current
            return f"{self._row('t', d.literal('delete'), old_key)} FROM ({current}) t" if self.fields else None
        if not self.fields:  # a new feed starts with the rows that Silver has
            return current and f"{self._row('t', d.literal('insert'))} FROM ({current}) t"
        return (
            None if change.before and change.before.changes and not batch.edited else self._missed(batch, self.fields)
        )

    def _missed(self, batch: Judged, fields: Fields) -> str:
        """Compare Silver with the feed's last row for each key, after it was off or Silver was dropped or edited."""
        key, d, q, current = self.plan.key, self.plan.dialect, self.plan.dialect.quote, batch.current
        fed = select_as(d, self.table, fields, self._values | {OPERATION: TEXT, names.CHANGED: TIMESTAMP})
        number = f"ROW_NUMBER() OVER (PARTITION BY {d.listed(key)} ORDER BY {q(names.CHANGED)} DESC)"
        keyed = " AND ".join(f"{q(name)} IS NOT NULL" for name in key)
        live = (
            f"(SELECT * FROM (SELECT a.*, {number} AS {q(_NUMBER)} FROM ({fed}) a WHERE {keyed}) b "
            f"WHERE {q(_NUMBER)} = 1 AND {q(OPERATION)} <> 'delete') f"
        )
        silver = current or batch.select(self._values, batch.written(deletes=False))
        on, first = same_key(d, key, "f", "t"), q(key[0])
        gone = (
            f"{self._row('f', d.literal('delete'))} FROM {live} LEFT JOIN ({silver}) t ON {on} WHERE t.{first} IS NULL"
        )
        if not current:
            return gone
        operation = f"CASE WHEN f.{first} IS NULL THEN 'insert' ELSE 'update' END"
        missed = f"f.{first} IS NULL OR {d.differs(f'f.{q(names.ROW_HASH)}', f't.{q(names.ROW_HASH)}', TEXT)}"
        return (
            f"{gone} UNION ALL {self._row('t', operation)} FROM ({current}) t LEFT JOIN {live} ON {on} WHERE {missed}"
        )

    def _row(self, alias: str, operation: str, more: Iterable[str] = ()) -> str:
        d = self.plan.dialect
        return f"SELECT {d.listed([*self._values, *more], alias)}, {d.cast(operation, TEXT)} AS {d.quote(OPERATION)}"
