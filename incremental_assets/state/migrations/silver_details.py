"""Upgrading the details that formats 1 and 2 stored for a Silver table.

Format 1 had a smaller signature, named the source as it was spelled, and took a digest of `sql` with its comments. It
closed no reject, and so stored no count of the open ones, which leaves them to be judged by the next merge.

Format 2 kept its lasting warnings in `standing`. Each says that the table may be wrong, and so becomes a notice, at
which a merge stops. It applied an edit of a column or a rule to new rows only, and listed it in `recast`. It rejected
the rows that had no value for history's `valid_from`, and showed no gap where a key was missed and came back unchanged.
The signature is made to differ in those columns and rules, so that the next merge applies them to the whole table. The
rows that had stopped a merge were counted only in the text of its error.
"""

import re
from typing import Any

from incremental_assets.core import names
from incremental_assets.core.digests import digest
from incremental_assets.declaration import Silver
from incremental_assets.engines import Warehouse
from incremental_assets.sql.dialect import Table
from incremental_assets.state.notices import Notice, Remedy

_RULE = "the rule "  # before a rule's name in `recast`, which also holds the names of columns
_UNDATED = "it is empty, and history is dated by it"  # a reject's reason
_UNKNOWN = ""  # a digest that no cast or rule has
# What ends a warning of `standing`, by its topic
_REMEDIES: dict[str, tuple[Remedy, ...]] = {
    "edited": ("rebuild",),
    "lost": ("reload",),
    "withdrawn": ("reload", "rebuild"),
    "parts": ("rebuild",),
    "skipped": ("reload",),
}
_REMEDIES_OF_COMPANIONS: tuple[Remedy, ...] = ("full_merge",)  # their topics are `edited` and the table's suffix


def upgrade(details: dict[str, Any], silver: Silver, *, db: Warehouse, last_error: str | None) -> dict[str, Any]:
    """Return the details as the present format has them. `db` is asked only for its dialect and its name."""
    upgraded = dict(details)
    if upgraded.get("signature"):
        upgraded["signature"] = _with_unapplied_edits(_signature(upgraded["signature"], silver, db), details)
    upgraded.pop("recast", None)
    upgraded.pop("mixed", None)
    notices = _standing_warnings(upgraded.pop("standing", {}))
    upgraded["notices"] = [notice.model_dump(mode="json") for notice in notices]
    failures = re.findall(r"(\d+) rows fail the rule (\w+)", last_error or "")
    upgraded["failed_rules"] = {rule: int(rows) for rows, rule in failures}
    return upgraded


def _signature(signature: dict[str, Any], silver: Silver, db: Warehouse) -> dict[str, Any]:
    """Return a signature with the parts that its format lacked, in such a way that none of them passes for an edit."""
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
        "trim": silver.trim,
        "clock": None,
        "rules": {},
    }
    return absent | signature | {"identity": definition}


def _sql_digest_of_format_1(sql: str) -> str:
    """Return the digest of a query in which each run of white space outside a literal is one space."""
    return digest(re.sub(r"('[^']*')|\s+", lambda found: found[1] or " ", sql.strip()))


def _with_unapplied_edits(signature: dict[str, Any], details: dict[str, Any]) -> dict[str, Any]:
    """Return a signature that differs from any other in the columns and rules that not all rows were judged by."""
    recast = details.get("recast", [])
    columns = [name for name in recast if not name.startswith(_RULE)]
    rules = [name.removeprefix(_RULE) for name in recast if name.startswith(_RULE)]

    valid_from = signature["clock"]
    from_snapshots = bool(signature["identity"]["snapshot"])
    has_undated_rows = _UNDATED in (details.get("open_reasons") or {})
    may_lack_gaps = from_snapshots and valid_from != names.INGESTED
    # The user had accepted an edit for the new rows alone, while a late snapshot makes the history of all the rows.
    may_disagree = from_snapshots and details.get("mixed")
    if valid_from and (has_undated_rows or may_lack_gaps or may_disagree):
        columns += signature["casts"]
    return signature | {
        "casts": signature["casts"] | dict.fromkeys(columns, _UNKNOWN),
        "rules": signature["rules"] | dict.fromkeys(rules, _UNKNOWN),
    }


def _standing_warnings(standing: dict[str, str]) -> list[Notice]:
    return [
        Notice(code=topic, message=message, cleared_by=_REMEDIES.get(topic, _REMEDIES_OF_COMPANIONS))
        for topic, message in standing.items()
    ]
