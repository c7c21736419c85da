"""The tables that a merge writes. Each output turns one judged batch into a script for one table."""

from incremental_assets.declaration import Declaration, Silver
from incremental_assets.silver.outputs.base import Judged, Output
from incremental_assets.silver.outputs.changes import Changes
from incremental_assets.silver.outputs.current import Current
from incremental_assets.silver.outputs.history import History, Superseded
from incremental_assets.silver.outputs.rejects import Rejects
from incremental_assets.silver.outputs.tombstones import Tombstones

__all__ = ["OUTPUTS", "Judged", "Output", "declared_suffixes"]

# Current stays last. The others may read Silver as it was, and where DDL commits, a failure in their DDL must not
# leave Silver replaced.
OUTPUTS: list[type[Output]] = [
    Rejects,
    Tombstones,
    Changes,
    History,
    Superseded,
    Current,
]


def declared_suffixes(declaration: Declaration, silver: Silver) -> list[str]:
    """The suffixes of the tables that a Silver's declaration asks for."""
    bronzes = [declaration.bronze[name] for name in silver.sources]
    return [output.suffix for output in OUTPUTS if any(output.is_declared(silver, bronze) for bronze in bronzes)]
