"""An output: <table>__tally, with each merge's number of keys by what became of them."""

from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, TEXT
from incremental_assets.silver.columns import ACTION
from incremental_assets.silver.outputs import Judged, Output
from incremental_assets.sql import ddl
from incremental_assets.sql.script import Script

SCHEMA = {names.BATCH: TEXT, "outcome": TEXT, "key_count": BIGINT}


class Tally(Output):
    """Appends a row for each outcome that a merge's decisions have."""

    suffix = "__tally"

    def script(self, batch: Judged) -> Script:
        dialect = self.plan.dialect
        action = dialect.quote(ACTION)
        batch_id = dialect.literal(batch.batch_id)
        counts = f"SELECT {batch_id}, {action}, COUNT(*) FROM {batch.decided} x GROUP BY {action}"
        return Script(
            ddl=ddl.conform(dialect, self.table, fields=self.fields, schema=SCHEMA),
            statements=[dialect.insert(self.table, SCHEMA, counts)],
        )
