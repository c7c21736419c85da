"""The sizes of Silver and the tables beside it, before and after a merge, by which edits by hand are noticed."""

from collections import Counter
from collections.abc import Sequence

from incremental_assets.engines import Warehouse
from incremental_assets.silver.outputs import OUTPUTS, Output
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.script import Script
from incremental_assets.state.counts import Count, Recount, probes, recount
from incremental_assets.state.model import State


def before(db: Warehouse, table: Table, state: State, suffixes: Sequence[str]) -> dict[str, Recount]:
    """The sizes of Silver and of some outputs' tables, by suffix."""
    wanted = probes(db, table, state, companions=suffixes, uncounted=uncounted())
    return dict(zip(wanted, recount(db, list(wanted.values())), strict=True))


def uncounted() -> list[str]:
    """The suffixes of the tables that are only looked for."""
    return [kind.suffix for kind in OUTPUTS if kind.suffix and not kind.counted]


def after(output: Output, size: Count | None, script: Script, written: Sequence[int]) -> Count | None:
    """The size of a table beside Silver, once its script has `written` so many rows with each statement."""
    if size is None and not (script.ddl or script.statements):
        return None
    if not output.counted:
        return Count(rows=0)
    if size is None:
        return Count(rows=output.db.count(output.table))
    rows = Counter[str]()
    for statement, number in zip(script.statements, written, strict=True):
        rows[statement.split()[0]] += number
    return size.after(rows["INSERT"], rows["DELETE"])
