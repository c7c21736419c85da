"""Rows with a value that the warehouse cannot hold. Each is a reject of Bronze's, once, until it is mended."""

from datetime import datetime

from incremental_assets.bronze.rejects import CONTENT, SUFFIX
from incremental_assets.bronze.table import BronzeTable, Rows
from incremental_assets.core import names
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.state import WindowDetails
from incremental_assets.sources.database.transfer import Staged, origin
from incremental_assets.sql.expressions import select_list


def reject(bronze: BronzeTable, extract: Extract, staged: Staged, written_at: datetime, complete: bool) -> int:
    """Have the next commit keep the new rejects, and close the mended. Returns how many are new.

    `complete` says that the source has no unfit rows but those that are staged.
    """
    run, d, q = bronze.run, bronze.run.db.dialect, bronze.run.db.dialect.quote
    row, reason = q(names.SOURCE_FILE), q(names.REASON)
    if run.state.load(WindowDetails).unfit:
        if not complete:
            key = {name: d.to_text(q(name), extract.schema[name]) for name in extract.key}
            bronze.close_mended(f"{row} IN (SELECT {origin(d, key)} FROM {staged.fit})")
        else:
            bronze.close_mended(f"{row} NOT IN (SELECT {row} FROM ({staged.unfit}) u)" if staged.unfit else "1 = 1")
    if not staged.unfit:
        return 0
    new = f"({staged.unfit}) u"
    if run.db.find(rejects := d.companion(run.table, SUFFIX)):  # later runs read the row again
        new += f" WHERE NOT EXISTS (SELECT 1 FROM {rejects} r WHERE r.{row} = u.{row} AND r.{reason} = u.{reason})"
    columns = {name: q(name) for name in (names.SOURCE_FILE, CONTENT, names.REASON)}
    columns |= {names.BATCH: d.literal(run.batch_id), names.UPDATED: d.literal(written_at)}
    if count := run.db.count(new):
        bronze.keep_malformed([Rows(list(columns), f"SELECT {select_list(d, columns)} FROM {new}")])
    return count
