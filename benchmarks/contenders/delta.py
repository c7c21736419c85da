"""deltalake: Arrow tables, appended to Bronze, de-duplicated by DuckDB and merged."""

import duckdb
from deltalake import DeltaTable, write_deltalake

from benchmarks.contenders import arrow, fingerprint


def load(folder: str, file: str, settings: object) -> None:
    rows = arrow.read(file)
    silver = f"{folder}/silver"
    write_deltalake(f"{folder}/bronze", rows, mode="append")
    # MERGE refuses a source that has a key twice.
    newest = duckdb.sql(
        "FROM rows QUALIFY row_number() OVER (PARTITION BY order_id ORDER BY updated_at DESC) = 1 ORDER BY order_id"
    ).to_arrow_table()
    if not DeltaTable.is_deltatable(silver):
        write_deltalake(silver, newest)
        return
    merge = DeltaTable(silver).merge(newest, "t.order_id = s.order_id", source_alias="s", target_alias="t")
    merge.when_matched_update_all("s.updated_at >= t.updated_at").when_not_matched_insert_all().execute()


def digest(folder: str, settings: object) -> object:
    return duckdb.execute(fingerprint(f"read_parquet({DeltaTable(f'{folder}/silver').file_uris()})")).fetchone()
