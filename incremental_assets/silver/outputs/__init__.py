"""The tables that a merge writes. Each output turns one judged batch into a script for one table."""

from collections.abc import Iterable

from incremental_assets.declaration import Declaration, Silver
from incremental_assets.engines import Warehouse
from incremental_assets.silver.outputs.base import Judged, Output
from incremental_assets.silver.outputs.changes import ChangesOutput
from incremental_assets.silver.outputs.current import CurrentOutput
from incremental_assets.silver.outputs.history import HistoryOutput, SupersededOutput
from incremental_assets.silver.outputs.parents import ParentsOutput
from incremental_assets.silver.outputs.rejects import RejectsOutput
from incremental_assets.silver.outputs.tombstones import TombstonesOutput
from incremental_assets.silver.outputs.truncates import TruncatesOutput
from incremental_assets.sql.dialect import Table
from incremental_assets.state.counts import Probe, probes
from incremental_assets.state.model import State

__all__ = ["OUTPUTS", "Judged", "Output", "declared_suffixes", "output_probes"]

# Silver itself stays last. The others may read it as it was, and where DDL commits, a failure in their DDL must not
# leave it replaced.
OUTPUTS: list[type[Output]] = [
    RejectsOutput,
    TombstonesOutput,
    TruncatesOutput,
    ParentsOutput,
    ChangesOutput,
    HistoryOutput,
    SupersededOutput,
    CurrentOutput,
]


def declared_suffixes(declaration: Declaration, silver: Silver) -> list[str]:
    """Return the suffixes of the tables that a Silver's declaration asks for."""
    bronzes = [declaration.bronze[name] for name in silver.sources]
    return [output.suffix for output in OUTPUTS if any(output.is_declared(silver, bronze) for bronze in bronzes)]


def output_probes(db: Warehouse, table: Table, state: State, *, suffixes: Iterable[str]) -> dict[str, Probe]:
    """Return, by suffix, what to count of Silver and of some outputs' tables, so that edits by hand are noticed."""
    uncounted = [output.suffix for output in OUTPUTS if output.suffix and not output.counted]
    return probes(db, table, state, companions=suffixes, uncounted=uncounted)
