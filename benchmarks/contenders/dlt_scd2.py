"""dlt's scd2, with a merge key so that an increment retires only its own keys. It keeps no table of current rows."""

import dlt
from dlt.sources.helpers.transform import add_row_hash_to_table

from benchmarks.contenders import arrow
from benchmarks.contenders.dlt_merge import pipeline


def load(folder: str, file: str, settings: object) -> None:
    rows = arrow.read(file)
    disposition = {"disposition": "merge", "strategy": "scd2", "row_version_column_name": "row_hash"}
    history = dlt.resource(rows, name="orders", write_disposition=disposition, merge_key="order_id")
    history.add_map(add_row_hash_to_table("row_hash"))
    pipeline(folder).run(
        [dlt.resource(rows, name="bronze", write_disposition="append"), history], loader_file_format="parquet"
    )
