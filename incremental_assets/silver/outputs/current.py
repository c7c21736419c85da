"""Step four of a merge: the statements that apply the decisions to Silver, its deletes and its change feed."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, TEXT, TIMESTAMP, Schema
from incremental_assets.declaration.silver import IDEMPOTENCY_KEY
from incremental_assets.engines import Field, Table
from incremental_assets.silver import change as shapes
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps import count as tally
from incremental_assets.silver.steps.decide import ACTION, INFERRED, WRITE
from incremental_assets.silver.steps.rank import IS_DELETE
from incremental_assets.sql import ddl as layout
from incremental_assets.state.run import TICK, Run

OPERATION = "audit__operation"  # insert, update or delete
_NUMBER = "audit__number"


def deleted_schema(plan: Plan) -> Schema:
    """The columns of <table>__deleted, which keeps a late older row from reviving a key."""
    return {name: plan.schema[name] for name in plan.key} | plan.order | {names.ROW_HASH: TEXT}


@dataclass
class Script:
    """What one merge writes: `ddl`, and then `statements` in one transaction."""

    run: Run
    plan: Plan
    shape: shapes.Shape
    decided: str
    counts: tally.Decided
    now: datetime
    ddl: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)

    def add(self, ddl: list[str], statements: list[str]) -> None:
        """Append another table's share."""
        self.ddl += ddl
        self.statements += statements

    @property
    def puts(self) -> str | None:
        """A SELECT of the rows that are written to Silver, if there are any."""
        schema = self.plan.schema | shapes.AUDIT_COLUMNS
        return self._select(schema, self._written(deletes=False)) if self.counts.puts else None

    def _select(self, columns: Schema, condition: str) -> str:
        return f"SELECT {self.plan.dialect.listed(columns)} FROM {self.decided} x WHERE {condition}"

    def _written(self, deletes: bool) -> str:
        q = self.plan.dialect.quote
        return f"{q(WRITE)} = 1 AND {q(IS_DELETE)} = {int(deletes)}"

    def silver(self) -> None:
        """Insert, update and delete. Comes last, so that where DDL commits, a replacement is the last DDL."""
        run, plan, shape, d = self.run, self.plan, self.shape, self.plan.dialect
        schema = plan.schema | shapes.AUDIT_COLUMNS
        puts = self._select(schema, self._written(deletes=False))
        if shape.replaced:
            self.ddl += d.drop_index(run.table, "key") + run.db.replace_table(run.table, schema, puts)
            self.ddl += d.create_index(run.table, "key", plan.key, unique=True)
            return
        self.ddl += shapes.ddl(run, plan, shape)
        if theirs := shape.fields:  # an adopted table keeps its own kinds of timestamp
            values = {n: d.assigned(d.quote(n), theirs[n]) if n in theirs else d.quote(n) for n in schema}
            puts = f"SELECT {layout.select_list(d, values)} FROM {self.decided} x WHERE {self._written(deletes=False)}"
        if self.counts.actions["deleted"]:
            self.statements.append(
                d.delete(run.table, plan.key, self._select(schema, f"{d.quote(ACTION)} = 'deleted'"))
            )
        if shape.fields is None:
            # In key order, so that a later change to recent keys reads only the table's end.
            self.statements.append(d.insert(run.table, schema, f"{puts} ORDER BY {d.listed(plan.key)}"))
        elif self.counts.puts:
            self.statements += d.upsert(run.table, plan.key, list(schema), puts, shape.fields.keys() <= schema.keys())
        if shape.remerge and shape.fields:  # the rows whose Bronze is gone keep their values, under the new hash
            row_hash, q = plan.row_hash(), d.quote
            stamps = "".join(
                f", {q(n)} = COALESCE({q(n)}, {d.literal(self.now)})" for n in (names.CREATED, names.CHANGED)
            )
            self.statements.append(
                f"UPDATE {run.table} SET {q(names.ROW_HASH)} = {row_hash}{stamps} "
                f"WHERE {d.differs(q(names.ROW_HASH), row_hash, TEXT)}"
            )

    def deletes(self, table: Table, fields: dict[str, Field] | None) -> None:
        """Remember the deletes, and forget those of keys that live again."""
        plan, d, schema = self.plan, self.plan.dialect, deleted_schema(self.plan)
        self.ddl += layout.conform(self.run.db, table, fields, schema, index=plan.key)
        if fields and self.shape.rekeyed:
            self.ddl += d.drop_index(table, "key") + d.create_index(table, "key", plan.key)
        # Any other rebuild keeps the deletes whose Bronze is gone, so that a late row still cannot revive them.
        if fields and (self.shape.redefined or self.shape.fields is None):
            self.statements.append(f"DELETE FROM {table}")
        elif fields and (self.counts.puts or self.counts.burials):
            self.statements.append(d.delete(table, plan.key, self._select(schema, f"{d.quote(WRITE)} = 1")))
        if self.counts.burials:
            buried = self._select(schema, f"{self._written(deletes=True)} AND {d.quote(INFERRED)} = 0")
            self.statements.append(d.insert(table, schema, buried))

    def feed(self, current: str | None) -> None:
        """One row per change, so that replaying the feed gives Silver. `current` selects Silver's rows."""
        plan, db, d, q = self.plan, self.run.db, self.plan.dialect, self.plan.dialect.quote
        table = d.beside(self.run.table, "__changes")
        kept = plan.schema | plan.order | {names.ROW_HASH: TEXT}
        schema = kept | {OPERATION: TEXT, names.BATCH: TEXT, names.CHANGED: TIMESTAMP, IDEMPOTENCY_KEY: TEXT}
        fields = db.find(table)
        self.ddl += layout.conform(db, table, fields, schema)
        # Only a repeated merge can apply one version twice, so only then does the run tell changes apart.
        repeated = self.shape.fields and (self.shape.remerge or self.run.options.mode == "backfill")
        this_run = f"{self.run.table.label} {self.run.state.revision}"

        def insert(relation: str, operation: str, identity: list[str], time: datetime, scope: str, *more: str) -> None:
            key = d.digest([d.literal(scope), operation, *identity])
            select = (
                f"SELECT {d.listed(kept)}, {operation}, {d.literal(self.run.batch_id)}, {d.literal(time)}, "
                f"{d.literal(self.run.table.label + ':')} || {key}{''.join(f', {q(n)}' for n in more)} FROM {relation}"
            )
            self.statements.append(d.insert(table, [*schema, *more], select))

        version = [d.to_text(q(name), type) for name, type in deleted_schema(plan).items()]
        fed = layout.viewed(d, table, fields, kept | {OPERATION: TEXT, names.CHANGED: TIMESTAMP}) if fields else None
        # An old key that is no column any more, or has another type, is given where the feed has it.
        aside, had = layout.set_aside(d, fields or {}, schema), self.shape.fields or {}
        lost = [n for n in self.shape.old_key if n in (fields or ()) and n in had and (n in aside or n not in kept)]
        old_key = {aside.get(name, name): had[name].sql for name in lost if self.shape.rekeyed}
        if current and old_key:
            current = layout.viewed(d, self.run.table, had, kept, old_key)
        if owed := self._owed(current, fed, kept, list(old_key)):
            number = d.to_text(f"ROW_NUMBER() OVER (ORDER BY {q(names.ROW_HASH)})", BIGINT)
            old = f"(SELECT o.*, {number} AS {q(_NUMBER)} FROM {db.work('old', owed)} o) o"
            insert(old, q(OPERATION), [q(_NUMBER)], self.now - TICK, this_run, *old_key)
        if any(self.counts.actions[action] for action in tally.CHANGES):
            changes, scope = f"{self.decided} x WHERE {tally.changes(plan)}", self.run.table.label
            insert(changes, f"SUBSTR({q(ACTION)}, 1, 6)", version, self.now, this_run if repeated else scope)

    def _owed(self, current: str | None, fed: str | None, kept: Schema, old_key: list[str]) -> str | None:
        """A SELECT of the changes that must precede this run's for the feed, which `fed` selects, to give Silver."""
        shape, key, d, q = self.shape, self.plan.key, self.plan.dialect, self.plan.dialect.quote

        def rows(alias: str, operation: str) -> str:
            return f"SELECT {d.listed([*kept, *old_key], alias)}, {d.cast(operation, TEXT)} AS {q(OPERATION)}"

        if not shape.remerge or (fed and shape.fed and not shape.rekeyed):
            return None
        if shape.rekeyed:  # all the old rows go
            return fed and f"{rows('t', d.literal('delete'))} FROM ({current}) t"
        if not fed:  # a new feed starts with the rows that Silver has
            return current and f"{rows('t', d.literal('insert'))} FROM ({current}) t"
        # The feed was switched off for a time, or Silver was dropped: compare with its last word on each key.
        number = f"ROW_NUMBER() OVER (PARTITION BY {d.listed(key)} ORDER BY {q(names.CHANGED)} DESC)"
        keyed = " AND ".join(f"{q(name)} IS NOT NULL" for name in key)
        live = (
            f"(SELECT * FROM (SELECT a.*, {number} AS {q(_NUMBER)} FROM ({fed}) a WHERE {keyed}) b "
            f"WHERE {q(_NUMBER)} = 1 AND {q(OPERATION)} <> 'delete') f"
        )
        silver = current or self._select(kept, self._written(deletes=False))
        on, first = layout.same_key(d, key, "f", "t"), q(key[0])
        gone = f"{rows('f', d.literal('delete'))} FROM {live} LEFT JOIN ({silver}) t ON {on} WHERE t.{first} IS NULL"
        if not current:
            return gone
        operation = f"CASE WHEN f.{first} IS NULL THEN 'insert' ELSE 'update' END"
        missed = f"f.{first} IS NULL OR {d.differs(f'f.{q(names.ROW_HASH)}', f't.{q(names.ROW_HASH)}', TEXT)}"
        return f"{gone} UNION ALL {rows('t', operation)} FROM ({current}) t LEFT JOIN {live} ON {on} WHERE {missed}"
