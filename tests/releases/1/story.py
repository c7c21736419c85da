"""Two periods in the life of pipeline.yaml. The release of format 1 ran the first, and later ones go on from it."""

import os
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from incremental_assets import Pipeline, RunFailed
from tests.releases.projects import describe_counts, editing_declaration, execute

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


@contextmanager
def declared(folder, warehouse):
    """Give the pipeline in a folder, on a DuckDB or PostgreSQL warehouse."""
    if warehouse["type"] == "postgres":
        os.environ["ORDERS_TABLE"] = "raw.orders"  # there that release could not create a table named in three parts
    else:
        os.environ["ORDERS_TABLE"] = "warehouse.raw.orders"
    os.environ["SHOUTED_SQL"] = (
        "SELECT id, UPPER(customer) AS customer, -- as on the labels\n"
        "       audit__ingest_timestamp, audit__update_timestamp\n"
        "FROM raw.orders WHERE customer <> 'no  one'"
    )
    with editing_declaration(folder) as declaration:
        if warehouse["type"] == "postgres":
            declaration["warehouse"] = warehouse
        else:
            declaration["warehouse"] |= warehouse
    yield Pipeline.from_yaml(folder / "pipeline.yaml")


def deliver(pipeline, files):
    for name, text in files.items():
        path = pipeline.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode("cp1252"))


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


def restore_sources(pipeline):
    """Deliver the first period's files. The source tables are in the warehouse's dump."""
    deliver(pipeline, FIRST_FILES)


def deliver_later(pipeline, now):
    deliver(pipeline, LATER_FILES)
    execute(
        pipeline,
        f"""
        UPDATE landed.customers SET credit = 21, updated_at = '{now:%F %T}' WHERE id = 2;
        INSERT INTO landed.customers VALUES (4, 'Max', 0, '{now:%F %T}');
        INSERT INTO landed.events VALUES ('3', '3', '2026-01-01 08:00', '2026-01-01 09:05');
        """,
    )


def later_period(pipeline):
    """Return what each run counts, and what the tables hold after it."""
    report = {"quiet": outcome(pipeline, pipeline.run())}
    deliver_later(pipeline, datetime.now(UTC))
    report["dry run"] = outcome(pipeline, pipeline.run(dry_run=True))
    report["increment"] = outcome(pipeline, pipeline.run())
    report["replay"] = outcome(pipeline, pipeline.run(mode="replay_rejects"))
    with suppress(RunFailed):  # `confirm` passes only a stop that has been reported
        pipeline.run("silver/names", mode="rebuild")
    report["rebuild"] = outcome(pipeline, pipeline.run(mode="rebuild", confirm=True))
    return report


def outcome(pipeline, results):
    def values(table, *columns):
        rows = pipeline.read(table)[list(columns)].itertuples(index=False)
        return "; ".join(sorted(" ".join(map(str, row)) for row in rows))

    found = {
        "counts": {key: describe_counts(result) for key, result in results.items()},
        "warned": sorted(key for key, result in results.items() if result.warnings),
    }
    for key in results:
        if key.startswith("silver/"):
            found[key] = values(key, "id", "audit__row_hash")
    found["deleted"] = values("silver/orders__deleted", "id", "day")
    for name in ("orders", "prices"):
        found[f"{name} fed"] = values(f"silver/{name}__changes", "id", "audit__operation")
    for name in ("orders", "prices", "events"):
        found[f"{name} rejected"] = values(f"silver/{name}__rejects", "id", "audit__column", "audit__reason")
    return found
