"""Upgrading the details that formats 1 and 2 stored for a Silver table.

Format 1 had a smaller signature, named the source as it was spelled, and took a digest of `sql` with its comments. It
closed no reject, and so stored no count of the open ones, which leaves them to be judged by the next merge.

Format 2 kept its lasting warnings in `standing` and `recast`. The rows that had stopped a merge were counted only in
the text of its error.
"""

import re
from typing import Any

from incremental_assets.core.digests import digest
from incremental_assets.declaration import Silver
from incremental_assets.engines import Warehouse
from incremental_assets.sql.dialect import Table
from incremental_assets.state.notices import Notice, Remedy

_RULE = "the rule "  # before a rule's name in `recast`, which also holds the names of columns
_UNAPPLIED = (
    "changed, and applies to new rows only. Use mode replay_rejects for the rejected rows, and rebuild for all. "
    "To keep it as it is, run with `confirm: true`."
)
# What ends a warning of `standing`, other than `confirm`, by its topic
_REMEDIES: dict[str, tuple[Remedy, ...]] = {
    "edited": ("rebuild",),
    "lost": ("reload",),
    "withdrawn": ("full_merge",),
    "parts": (),
    "skipped": (),
}
_REMEDIES_OF_COMPANIONS: tuple[Remedy, ...] = ("full_merge",)  # their topics are `edited` and the table's suffix


def upgrade(details: dict[str, Any], silver: Silver, *, db: Warehouse, last_error: str | None) -> dict[str, Any]:
    """Return the details as the present format has them. `db` is asked only for its dialect and its name."""
    upgraded = dict(details)
    if upgraded.get("signature"):
        upgraded["signature"] = _signature(upgraded["signature"], silver, db)
    notices = _unapplied_edits(upgraded.pop("recast", [])) + _standing_warnings(upgraded.pop("standing", {}))
    upgraded["notices"] = [notice.model_dump(mode="json") for notice in notices]
    failures = re.findall(r"(\d+) rows fail the rule (\w+)", last_error or "")
    upgraded["failed_rules"] = {rule: int(rows) for rows, rule in failures}
    return upgraded


def _signature(signature: dict[str, Any], silver: Silver, db: Warehouse) -> dict[str, Any]:
    """Return a signature with the parts that format 1 lacked, in such a way that none of them passes for an edit."""
    definition = {"timestamps": {}} | signature["identity"]
    sources = [Table(tuple(name.split("."))) for name in definition["source"].split(", ")]
    definition["source"] = ", ".join(sorted(map(db.dialect.identity, sources)))
    if silver.sql and definition["sql"] == _sql_digest_of_format_1(silver.sql):
        from incremental_assets.declaration import queries

        definition["sql"] = queries.sql_digest(silver.sql, db.name)
    absent: dict[str, Any] = {
        "skipped": [],
        "source_columns": {},
        "on_bad_value": silver.on_bad_value,
        "clock": None,
        "rules": {},
    }
    return absent | signature | {"identity": definition}


def _sql_digest_of_format_1(sql: str) -> str:
    """Return the digest of a query in which each run of white space outside a literal is one space."""
    return digest(re.sub(r"('[^']*')|\s+", lambda found: found[1] or " ", sql.strip()))


def _unapplied_edits(recast: list[str]) -> list[Notice]:
    columns = tuple(name for name in recast if not name.startswith(_RULE))
    rules = [name.removeprefix(_RULE) for name in recast if name.startswith(_RULE)]
    remedies: tuple[Remedy, ...] = ("confirm", "rebuild")
    notices = []
    if columns:
        message = f"The way to read {', '.join(columns)} {_UNAPPLIED}"
        notices.append(Notice(code="recast", message=message, cleared_by=remedies, subjects=columns))
    for rule in rules:
        message = f"The rule {rule} {_UNAPPLIED}"
        notices.append(Notice(code=f"rule:{rule}", message=message, cleared_by=remedies, subjects=(rule,)))
    return notices


def _standing_warnings(standing: dict[str, str]) -> list[Notice]:
    return [
        Notice(code=topic, message=message, cleared_by=("confirm", *_REMEDIES.get(topic, _REMEDIES_OF_COMPANIONS)))
        for topic, message in standing.items()
    ]
