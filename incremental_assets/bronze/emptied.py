"""The values of `replace_by` for which a load has only erased rows.

Such a load still replaces the rows that others had for that value, but no row of Bronze shows it. So `erasures` has a
hash of the value, with the load. The value itself may be personal, and is not stored.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from incremental_assets.bronze.manifest import Load
from incremental_assets.core.hashing import HashKey
from incremental_assets.core.keys import TableKey
from incremental_assets.declaration import Declaration
from incremental_assets.sql.dialect import Table
from incremental_assets.state.names import locate
from incremental_assets.state.run import Run
from incremental_assets.state.store import Store
from incremental_assets.state.tables import ERASURES


class EmptiedScope(NamedTuple):
    """One such value, as the text of each column."""

    silver: TableKey
    load: Load
    texts: Sequence[str]


@dataclass(frozen=True)
class EmptiedScopes:
    """Those that one Silver has in its Bronze."""

    declaration: Declaration
    silver: TableKey

    def read(self, store: Store, bronze: Table) -> dict[Load, set[str]]:
        """Return their hashes, by load."""
        dialect = store.db.dialect
        silver = dialect.literal(dialect.identity(locate(dialect, self.declaration, self.silver)))
        ours = f"{store.rows_of(bronze)} AND {dialect.quote('silver_name')} = {silver}"
        schema = {name: ERASURES[name] for name in ("path", "loaded_at", "digest")}
        found = defaultdict(set)
        if store.db.find(store.erasures):
            for row in store.read(store.erasures, schema, f"{ours} AND {dialect.quote('path')} IS NOT NULL"):
                found[Load(row["path"], row["loaded_at"])].add(row["digest"])
        return dict(found)

    def hashes(self, values: Iterable[Sequence[str]]) -> list[str]:
        """Return the hash of each of some values. None is like that of an erased key, or of other columns."""
        key = self.declaration.read_hash_key() or HashKey("")
        columns = self.declaration.silver[self.silver.name].replace_by
        return key.hash_each(b"\xfd" + "\0".join([*columns, *texts]).encode() for texts in values)


def noting(run: Run, scopes: Sequence[EmptiedScope]) -> list[str]:
    """Return the statements that remember some scopes of a run's Bronze, once `erasures` exists."""
    if not scopes:
        return []
    dialect = run.db.dialect
    rows = []
    for scope in scopes:
        (digest,) = EmptiedScopes(run.session.declaration, scope.silver).hashes([scope.texts])
        row = {
            "table_name": dialect.identity(run.table),
            "silver_name": dialect.identity(run.session.table(scope.silver)),
            "batch_id": run.batch_id,
            "erased_at": run.now(),
            "digest": digest,
            "path": scope.load.path,
            "loaded_at": scope.load.loaded_at,
        }
        rows.append([row.get(name) for name in ERASURES])
    staged = run.db.stage_rows("emptied", ERASURES, rows)
    return [dialect.insert(run.store.erasures, ERASURES, f"SELECT * FROM {staged} e")]
