"""What a Silver table remembers between runs.

It is stored, so each part is spelled out: a field that a class elsewhere gains must not look like an edit.
"""

from __future__ import annotations

import json
import re
from datetime import datetime
from typing import Any

from incremental_assets.core import names
from incremental_assets.core.digests import digest
from incremental_assets.core.types import Schema, Type
from incremental_assets.declaration import Silver
from incremental_assets.silver.columns import TIMESTAMPS
from incremental_assets.silver.plan import Plan
from incremental_assets.sql.casts import Cast
from incremental_assets.sql.dialect import Table
from incremental_assets.state.model import Details

RULE = "the rule "  # before a rule's name, where it stands among those of columns


class Definition(Details):
    """What decides which row of Bronze is which key's newest. A change to any of it takes a rebuild."""

    source: str  # the identities of its Bronze tables, between commas. One more is no change.
    key: list[str]
    order_by: list[str]
    sql: str | None  # a digest
    deleted_when: list[str] | None  # the column, then the values
    snapshot: bool | str
    timestamps: dict[str, list[str]] = {}  # the columns that serve as each one's audit timestamps. Empty in format 1.


class Signature(Details):
    """The declaration that built the table."""

    declared: str
    identity: Definition
    columns: dict[str, tuple[Any, int | None, int, bool, str]]  # the fields of each Type
    hashed: list[str]
    changes: bool
    skipped: list[str] = []
    casts: dict[str, str]  # a digest of how each column is read
    source_columns: dict[str, list[str]] = {}  # as they are declared. Empty in format 1.
    on_bad_value: str | None = None
    clock: str | None = None  # of its history, if it keeps one
    rules: dict[str, str] = {}  # a digest of each

    @property
    def types(self) -> Schema:
        """The declared columns."""
        return {name: Type(*parts) for name, parts in self.columns.items()}


class Position(Details):
    """How far one source has been merged."""

    watermark: datetime | None = None
    token: str | None = None  # an external Bronze's change token


class SilverDetails(Details):
    signature: Signature | None = None
    irregular: list[str] = []  # the columns that have shown a value which the fast cast does not take
    adopted: bool = False  # someone else defined the table's columns
    token: str | None = None  # an external Bronze's change token, when it was last merged
    positions: dict[str, Position] = {}  # of several sources, by Bronze's identity; the watermark is then their latest
    standing: dict[str, str] = {}  # warnings that are repeated until their cause is gone, by topic
    recast: list[str] = []  # the columns whose older rows were read in another way
    incomplete: list[str] = []  # the snapshots that decide nothing, since Bronze had lost rows of them
    open_reasons: dict[str, int] | None = None  # the open rejects, by reason. None in format 1, which closed none.
    mixed: bool = False  # since all of Bronze was last merged, the way to judge a row has changed
    history_outdated: bool = False  # the table was rebuilt while it kept no history, so any old one is not its own
    failing_rows: dict[str, int] = {}  # of Silver, by the rule that warns of them
    # The most that were found since all the keys were last looked at
    repeated_keys: int = 0
    invalid_history_keys: int = 0


def signature(plan: Plan) -> Signature:
    """The signature of a table that is built by this plan."""
    silver = plan.silver

    def sql_digest(sql: str) -> str:
        from incremental_assets.declaration import queries

        return queries.sql_digest(sql, plan.engine)

    when, identity = silver.deleted_when, plan.dialect.identity
    return Signature(
        declared=declared(silver),
        identity=Definition(
            source=", ".join(sorted(identity(bronze.table) for bronze in plan.bronzes)),
            key=list(plan.key),
            order_by=list(silver.order_by),
            sql=sql_digest(silver.sql) if silver.sql else None,
            deleted_when=[names.fold(when.column), *sorted(when.values)] if when else None,
            snapshot=plan.snapshot_source.source.bronze.source.gives_snapshots(),
            timestamps={identity(f.bronze.table): [f.bronze_fields[n].sql for n in TIMESTAMPS] for f in plan.feeds},
        ),
        columns={name: (t.kind, t.precision, t.scale, t.large, t.native) for name, t in plan.schema.items()},
        hashed=list(plan.hashed),
        changes=silver.changes,
        skipped=sorted(silver.skip_snapshots),
        source_columns={name: list(map(names.snake, c.source_column or [name])) for name, c in silver.columns.items()},
        on_bad_value=silver.on_bad_value,
        clock=silver.clock,
        rules={name: f"{sql_digest(rule.check)} {rule.on_fail}" for name, rule in silver.rules.items()},
        casts={name: _digest(cast) for name, cast in plan.casts.items()},
    )


def _digest(cast: Cast) -> str:
    default = [] if cast.default is None else [cast.default]  # format 1 had none
    return digest(json.dumps([cast.formats, cast.null_values, cast.decimal_separator, cast.trim, *default]))


def declared(silver: Silver) -> str:
    """A digest of a declaration, by which a sensor sees that it was edited."""
    return digest(silver.model_dump_json(exclude_defaults=True))


def redefined(plan: Plan, old: Definition, new: Definition) -> list[str]:
    """The parts of the definition that have changed."""
    # Format 1 stored the source as it was spelled, and a digest of `sql` with its comments.
    sql = plan.silver.sql and re.sub(r"('[^']*')|\s+", lambda found: found[1] or " ", plan.silver.sql.strip())
    sources = {plan.dialect.identity(Table(tuple(name.split(".")))) for name in old.source.split(", ")}
    same = {
        "source": sources <= {*new.source.split(", ")},
        "sql": bool(sql and old.sql == digest(sql)),
        "timestamps": all(new.timestamps.get(name, then) == then for name, then in old.timestamps.items()),
    }
    return [part for part, value in new if value != getattr(old, part) and not same.get(part)]


def recast(old: Signature, new: Signature) -> list[str]:
    """The columns that are read in another way than they were."""
    changed = {name for name, cast in new.casts.items() if old.casts.get(name) != cast}
    changed |= {name for name, now in new.source_columns.items() if old.source_columns.get(name, now) != now}
    if old.on_bad_value not in (None, new.on_bad_value):
        changed |= {name for name, type in new.types.items() if type.kind != "text" and name not in new.identity.key}
    return [name for name in new.casts if name in changed and name in old.casts]


def edited_rules(old: Signature, new: Signature) -> list[str]:
    """The rules that were added, changed or removed, each as it stands in `SilverDetails.recast`."""
    return [f"{RULE}{name}" for name in old.rules | new.rules if old.rules.get(name) != new.rules.get(name)]
