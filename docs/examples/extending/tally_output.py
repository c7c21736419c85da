"""An output: <table>__tally, with each merge's number of keys by what became of them."""

from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, TEXT
from incremental_assets.silver.columns import ACTION
from incremental_assets.silver.outputs import Judged, Output
from incremental_assets.sql import ddl
from incremental_assets.sql.script import Script

SCHEMA = {names.BATCH: TEXT, "outcome": TEXT, "key_count": BIGINT}


class Tally(Output):
    suffix = "__tally"

    def script(self, batch: Judged) -> Script:
        d = self.plan.dialect
        action = d.quote(ACTION)
        counts = f"SELECT {d.literal(batch.batch_id)}, {action}, COUNT(*) FROM {batch.decided} x GROUP BY {action}"
        return Script(ddl.conform(d, self.table, self.fields, SCHEMA), [d.insert(self.table, SCHEMA, counts)])
