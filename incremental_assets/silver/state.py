"""What a Silver table remembers between runs: the declaration that built it, its progress, and its last findings.

All of this is stored, so each part is spelled out: a field that a class elsewhere gains must not look like an edit.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from datetime import datetime
from typing import Any

from incremental_assets.core import names
from incremental_assets.core.digests import digest
from incremental_assets.core.types import Schema, Type
from incremental_assets.declaration import DeletedWhen, Silver, TruncatedWhen
from incremental_assets.silver.columns import TIMESTAMPS
from incremental_assets.silver.inputs import Upstream, has_delivered_columns
from incremental_assets.silver.plan import Plan
from incremental_assets.sql.casts import Cast
from incremental_assets.sql.dialect import Dialect, Fields
from incremental_assets.state.model import Details

_TypeParts = tuple[Any, int | None, int, bool, str]  # the fields of a Type


class Definition(Details):
    """What decides which row of Bronze is which key's newest. A change to any of it rebuilds the table."""

    source: str  # the identities of the Bronze tables, between commas. One more is no change.
    key: list[str]
    order_by: list[str]
    sql: str | None  # a digest
    deleted_when: list[str] | None  # the column, then the values
    truncated_when: list[str] | None = None  # likewise
    replace_by: list[str] = []
    unnest: str | None = None
    record_fields: list[str] = []  # `Plan.record_fields`, each with its type
    snapshot: bool | str
    timestamps: dict[str, list[str]]  # by a Bronze table's identity, the columns that serve as its audit timestamps
    protect: list[str] = []  # what has been protected in the table since it was built. A plan has nothing here.


class Signature(Details):
    """The declaration that built the table."""

    declared: str  # `declaration_digest`
    identity: Definition
    columns: dict[str, _TypeParts]
    bronze_columns: dict[str, dict[str, _TypeParts]] = {}  # of each Bronze that follows its source's types, by name
    hashed: list[str]
    changes: bool
    skipped: list[str]
    casts: dict[str, str]  # a digest of how each column is read
    source_columns: dict[str, list[str]]  # as they are declared
    on_bad_value: str
    when_absent: str | None = None
    trim: bool | None  # None leaves it to each file's format, which the digest of a cast does not tell from True
    clock: str | None  # the column that gives history's `valid_from`, if the table keeps history
    rules: dict[str, str]  # a digest of each

    @property
    def types(self) -> Schema:
        """The declared columns."""
        return {name: Type(*parts) for name, parts in self.columns.items()}

    def retyped_in_bronze(self, before: Signature) -> list[str]:
        """Return Bronze's columns whose stored values have been cast to another type since an earlier signature."""
        retyped = []
        for bronze, columns in self.bronze_columns.items():
            old = before.bronze_columns.get(bronze, {})
            retyped += [name for name in columns if name in old and not Type(*columns[name]).holds(Type(*old[name]))]
        return retyped

    def rejects_by(self, rule: str) -> bool:
        """Return whether the table has a rule of this name that keeps rows out."""
        return rule in self.rules and not self.rules[rule].endswith(" warn")


class MergePosition(Details):
    """How far one source has been merged."""

    watermark: datetime | None = None
    token: str | None = None  # the change token of a Bronze that has a change tracker


class LastPlan(Details):
    """What a merge with nothing to do reports of its plan, so that `work.idle_result` needs none."""

    inputs: str | None = None  # `inputs_digest`, or None if the last merge found no input
    warnings: tuple[str, ...] = ()
    lineage: dict[str, list[str]] = {}
    lineage_by_source: dict[str, dict[str, list[str]]] = {}  # only of a table with several sources
    merged_until: datetime | None = None  # the time up to which the rows of every input have been merged
    layouts: dict[str, str | None] = {}  # the `Layout.mark` of each source that has one


class SilverDetails(Details):
    """A Silver table's own part of its state."""

    signature: Signature | None = None
    last_plan: LastPlan | None = None
    irregular: list[str] = []  # the columns that have shown a value which the fast cast does not take
    adopted: bool = False  # someone else defined the table's columns
    token: str | None = None  # `MergePosition.token` of the only source
    positions: dict[str, MergePosition] = {}  # of several sources, by Bronze's identity. The watermark is the latest.
    incomplete: list[str] = []  # the snapshots that decide nothing, since Bronze had lost rows of them
    confirmed: list[str] = []  # the snapshots that decide in spite of their malformed rows
    open_reasons: dict[str, int] | None = None  # the open rejects, by reason. None until a merge has judged them.
    history_outdated: bool = False  # the table was rebuilt while it kept no history, so any old one is not its own
    has_patches: bool = False  # some record has left a column as it was, so a late one may bear on newer rows
    lacks_keys: bool = False  # an erasure has removed keys of which Bronze has other people's rows too
    failing_rows: dict[str, int] = {}  # of Silver, by the rule that warns of them
    # The most that were found since all the keys were last looked at
    repeated_keys: int = 0
    invalid_history_keys: int = 0

    def position(self, bronze: str, *, watermark: datetime | None, several: bool) -> MergePosition:
        """Return how far a Bronze table, given by its identity, has been merged. `watermark` is the Silver's."""
        if bronze in self.positions:
            return self.positions[bronze]
        was_only_source = self.signature is not None and self.signature.identity.source == bronze
        if was_only_source or not several:
            return MergePosition(watermark=watermark, token=self.token)
        return MergePosition()


def signature_of(plan: Plan) -> Signature:
    """Return the signature of a table that is built by a plan."""
    silver = plan.silver
    return Signature(
        declared=declaration_digest(silver),
        identity=_definition_of(plan),
        columns={name: astuple(target) for name, target in plan.shown.items()},
        bronze_columns={
            each.name: {name: astuple(field.type) for name, field in each.bronze_fields.items()}
            for each in plan.inputs
            if each.bronze.layout
        },
        hashed=list(plan.hashed),
        changes=silver.changes,
        skipped=sorted(silver.skip_snapshots),
        casts={name: _cast_digest(cast) for name, cast in plan.casts.items()},
        source_columns={
            name: [names.snake(source) for source in column.source_column or [name]]
            for name, column in silver.columns.items()
        },
        on_bad_value=silver.on_bad_value,
        when_absent=silver.when_absent,
        trim=silver.trim,
        clock=silver.clock,
        rules={name: f"{_sql_digest(rule.check, plan.engine)} {rule.on_fail}" for name, rule in silver.rules.items()},
    )


def _definition_of(plan: Plan) -> Definition:
    silver = plan.silver
    identity = plan.dialect.identity
    return Definition(
        source=", ".join(sorted(identity(bronze.table) for bronze in plan.bronzes)),
        key=list(plan.key),
        order_by=list(silver.order_by),
        sql=_sql_digest(silver.sql, plan.engine) if silver.sql else None,
        deleted_when=_marker_of(silver.deleted_when),
        truncated_when=_marker_of(silver.truncated_when),
        replace_by=sorted(silver.replace_by),
        unnest=names.snake(silver.unnest) if silver.unnest else None,
        record_fields=[f"{name} {plan.fields[name].type}" for name in plan.record_fields],
        snapshot=plan.snapshot_source.source.bronze.source.gives_snapshots(),
        timestamps={
            identity(each.bronze.table): [each.bronze_fields[name].sql for name in TIMESTAMPS] for each in plan.inputs
        },
    )


def _marker_of(setting: DeletedWhen | TruncatedWhen | None) -> list[str] | None:
    return [names.fold(setting.column), *sorted(setting.values)] if setting else None


def last_plan_of(plan: Plan, *, merged_until: datetime | None) -> LastPlan:
    """Return what is remembered of a plan."""
    bronze_fields = {each.name: each.bronze_fields for each in plan.inputs}
    return LastPlan(
        inputs=inputs_digest(plan.dialect, plan.bronzes, bronze_fields),
        warnings=plan.warnings,
        lineage=plan.lineage(),
        lineage_by_source=plan.lineage_by_source() if plan.several else {},
        merged_until=merged_until,
        layouts={bronze.name: bronze.layout.mark for bronze in plan.bronzes if bronze.layout},
    )


def _sql_digest(sql: str, engine: str) -> str:
    from incremental_assets.declaration import queries

    return queries.sql_digest(sql, engine)


def _cast_digest(cast: Cast) -> str:
    settings: list[object] = [cast.formats, cast.null_values, cast.decimal_separator, cast.trim]
    if cast.default is not None:
        settings.append(cast.default)
    return digest(json.dumps(settings))


def declaration_digest(silver: Silver) -> str:
    """Return a digest of a declaration, by which an edit is seen without a plan."""
    return digest(silver.model_dump_json(exclude_defaults=True))


def inputs_digest(dialect: Dialect, bronzes: Sequence[Upstream], bronze_fields: Mapping[str, Fields | None]) -> str:
    """Return a digest of what a plan takes from the Bronze tables. `bronze_fields` are their columns, by name."""
    described = []
    for bronze in bronzes:
        fields = bronze_fields.get(bronze.name) or {}
        if not has_delivered_columns(fields):
            fields = {}
        columns = [(field.sql, str(field.type), field.type.large) for field in fields.values()]
        snapshots = bronze.source.bronze.source.gives_snapshots()
        described.append((dialect.identity(bronze.table), snapshots, bronze.source.traits.parsed_text, columns))
    return digest(json.dumps(described))
