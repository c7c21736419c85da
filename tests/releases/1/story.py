"""Two periods in the life of pipeline.yaml. The release of format 1 ran the first, and later ones go on from it."""

import os

import yaml

from incremental_assets import Pipeline, build_definitions

COUNTS = """
    loaded_rows loaded_files rows_read rejected_rows duplicate_rows stale_rows unchanged_rows inserted_rows
    updated_rows deleted_rows recovered_rows row_count
"""
ORDERS = "Orders\nid;Customer;amount;day;note;op\n"
FIRST_FILES = {
    "orders/20260101.csv": ORDERS
    + "1;Zoë;1,50;01.01.2026;a;\n2;Bob;2;01.01.2026;-;\n3;?;n/a;01.01.2026;;\n4;too;short\n",
    "orders/20260103.csv": ORDERS + "2;Bob;;03.01.2026;;D\n5;Eve;1.234,5;03.01.2026;;\n",
    "prices/20260101.jsonl": "".join(
        f'{{"id": {n}, "price": {n}.25, "sold": true, "since": "2026-01-01T09:00+09:00"}}\n' for n in (1, 2, 3, 4)
    ),
    "prices/20260102.jsonl": '{"id": 1, "price": 0, "sold": false, "since": null}\n',
    "prices/20260103.csv": "id,price,sold,since\n1,1.25,yes,2026-01-01T00:00Z\n2,dear,no,\n3,3.5,no,\n",
}
LATER_FILES = {
    "orders/20260102.csv": ORDERS + "2;Bob;9;02.01.2026;late;\n1;Zoë;1,5;02.01.2026;b;\n",
    "orders/20260104.csv": ORDERS + "3;Ann;3;04.01.2026;;\n5;Eve;6;04.01.2026;;\n6;Max;x;04.01.2026;;\n",
    "prices/20260104.csv": "id,price,sold,since\n1,1.25,yes,2026-01-01T00:00Z\n2,2.5,no,\n4,4,no,\n",
}
NOW = "CAST(now() AS TIMESTAMP)"


def set_variables(orders_table="warehouse.raw.orders"):
    os.environ["ORDERS_TABLE"] = orders_table
    os.environ["SHOUTED_SQL"] = (
        "SELECT id, UPPER(customer) AS customer, -- as on the labels\n"
        "       audit__ingest_timestamp, audit__update_timestamp\n"
        "FROM raw.orders WHERE customer <> 'no  one'"
    )


def declare(folder, warehouse):
    """The pipeline in a folder, on a DuckDB or PostgreSQL warehouse."""
    set_variables()
    if "url" in warehouse:
        set_variables("raw.orders")  # there that release could not create a table whose name has three parts
        path = folder / "pipeline.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"warehouse": warehouse}, sort_keys=False))
    return Pipeline.from_yaml(folder / "pipeline.yaml")


def execute(pipeline, statements, fetch=False):
    with build_definitions(pipeline).resources["shop_incremental_warehouse"].get_connection() as connection:
        cursor = connection.execute(statements)
        return cursor.fetchall() if fetch else None


def deliver(pipeline, files):
    for name, text in files.items():
        (pipeline.root / name).parent.mkdir(exist_ok=True)
        (pipeline.root / name).write_bytes(text.encode("cp1252"))


def first_period(pipeline):
    execute(
        pipeline,
        """
        CREATE SCHEMA landed;
        CREATE TABLE landed.customers (id BIGINT, name TEXT, credit DECIMAL(9,2), updated_at TIMESTAMP);
        INSERT INTO landed.customers VALUES
            (1, 'Zoë', 10, '2026-01-01'), (2, 'Bob', 20.5, '2026-01-02'), (3, 'Ann', NULL, '2026-01-03');
        CREATE TABLE landed.names (id BIGINT, name TEXT, theirs TEXT);
        INSERT INTO landed.names VALUES (1, 'Zoe', 'kept'), (9, 'Old', 'kept');
        CREATE TABLE landed.events (id TEXT, level TEXT, seen_at TIMESTAMP, loaded_at TIMESTAMP);
        INSERT INTO landed.events VALUES
            ('1', '1', '2026-01-01 09:00', '2026-01-01 09:10'), ('2', 'high', '2026-01-01 10:00', '2026-01-01 10:10');
        """,
    )
    for name, text in FIRST_FILES.items():
        deliver(pipeline, {name: text})
        pipeline.run()
    execute(pipeline, "DELETE FROM landed.customers WHERE id = 3")
    pipeline.reconcile("bronze/customers")
    pipeline.run()


def later_period(pipeline):
    """What each run counts, and what the tables hold after it."""
    report = {"quiet": outcome(pipeline, pipeline.run())}
    deliver(pipeline, LATER_FILES)
    execute(
        pipeline,
        f"""
        UPDATE landed.customers SET credit = 21, updated_at = {NOW} WHERE id = 2;
        INSERT INTO landed.customers VALUES (4, 'Max', 0, {NOW});
        INSERT INTO landed.events VALUES ('3', '3', '2026-01-01 08:00', '2026-01-01 09:05');
        """,
    )
    report["dry run"] = outcome(pipeline, pipeline.run(dry_run=True))
    report["increment"] = outcome(pipeline, pipeline.run())
    report["replay"] = outcome(pipeline, pipeline.run(mode="replay_rejects"))
    report["rebuild"] = outcome(pipeline, pipeline.run(mode="rebuild", confirm=True))
    return report


def outcome(pipeline, results):
    def values(table, *columns):
        return sorted(" ".join(map(str, row)) for row in pipeline.read(table)[list(columns)].itertuples(index=False))

    counts = {
        key: " ".join(f"{name}={count}" for name in COUNTS.split() if (count := getattr(result, name, 0)))
        for key, result in results.items()
    }
    tables = {key: values(key, "id", "audit__row_hash") for key in results if key.startswith("silver/")}
    tables["deleted"] = values("silver/orders__deleted", "id", "day")
    for name in ("orders", "prices"):
        tables[f"{name} fed"] = values(f"silver/{name}__changes", "id", "audit__operation")
    for name in ("orders", "prices", "events"):
        tables[f"{name} rejected"] = values(f"silver/{name}__rejects", "id", "audit__column", "audit__reason")
    warned = sorted(key for key, result in results.items() if result.warnings)
    return {"counts": counts, "warned": warned} | {name: "; ".join(rows) for name, rows in tables.items()}
