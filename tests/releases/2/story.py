"""Two periods in the life of pipeline.yaml. The release of format 2 ran the first, and later ones go on from it.

The first period leaves history, open and dismissed rejects, a purged Bronze, a Silver that has failed on its rules,
and each kind of lasting warning. The later period runs with nothing new, then with new rows, and then applies the
remedy of each warning.

On PostgreSQL the source tables are in another database, so Bronze keeps checksums of them. On DuckDB they are in the
warehouse itself, so that its tests need no server.
"""

import json
import os
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import psycopg
import yaml
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from incremental_assets import Pipeline, RunFailed
from tests.releases.projects import COUNTS, describe_counts, editing_declaration, execute, read_declaration

# What is delivered

ORDERS = "id,customer,amount,day,op\n"
CLICKS = "id,page\n1,home\n2,cart\n"
TICKETS = [
    {"id": 1, "revision": 1, "subject": "Späte Lieferung", "owner": "nobody"},
    {"id": 2, "revision": 2, "subject": None, "owner": "Ann"},
    {"id": 3, "revision": 3, "subject": "Refund", "owner": "nobody"},
    {"id": 3, "revision": 4, "subject": "Refund", "owner": "Bob"},
    {"id": 4, "revision": 5, "subject": "Invoice", "owner": "nobody"},
]
TEAMS = [
    {"id": 1, "name": "Zürich", "budget": "10.50", "load": 0.1, "since": "2026-01-01T09:00+09:00", "members": ["Zoë"]},
    {"id": 2, "name": 'The "B" team', "budget": "7", "load": 1e-07, "since": "2026-01-02T00:00Z", "members": None},
    {"id": 3, "name": "Night", "budget": "0", "since": "2026-01-03T00:00Z", "members": {"lead": "Max", "size": 2}},
]

FIRST_FILES = {
    "web_orders/20260101.csv": ORDERS + "1,Ann,10,2026-01-01,\n2,Bob,20,2026-01-01,\n3,Cy,n/a,2026-01-01,\n4,short\n",
    "shop_orders/20260101.csv": (ORDERS + "11,Zoë,1.50,2026-01-01,\n12,François,2,2026-01-01,\n").encode("cp1252"),
    "prices/20260101.jsonl": "".join(
        f'{{"id": {number}, "price": {number}.25, "sold": true, "since": "2026-01-01T09:00+09:00"}}\n'
        for number in (1, 2, 3)
    ),
    "clicks/log.csv": CLICKS,
    "stock/20260101.csv": "id,shelf,quantity\n1,A,5\n2,B,7\n3,C,5000\n",
    "suppliers/20260101.csv": "id,name\n1,'Acme'\n2,Bolt\n",
    "api/tickets.json": json.dumps(TICKETS[:2]),
    "api/teams.json": json.dumps(TEAMS),
}
# Order 1 comes twice more with the same amount. No table needs the row in the middle, so the purge removes it.
SECOND_FILES = {
    "web_orders/20260102.csv": ORDERS + "1,Ann,10,2026-01-02,\n2,Bob,21,2026-01-02,\n",
    "web_orders/20260104.csv": ORDERS
    + "1,Ann,10,2026-01-04,\n2,,,2026-01-04,D\n5,Eve,-5,2026-01-04,\n6,Max,5000,2026-01-04,\n7,short\n"
    + "8,Kim,x,2026-01-04,\n11,Zoë,3,2026-01-04,\n",
    "prices/20260103.csv": "id,price,sold,since\n1,1.25,yes,2026-01-01T00:00Z\n2,2.5,no,\n",
    "clicks/log.csv": CLICKS + "3,pay\n4,ho",
    "stock/20260102.csv": "id,shelf,quantity\n1,A,-1\n2,B,-2\n4,,1\n5,E,9\n",
    "api/tickets.json": json.dumps(TICKETS[:3]),
}
# All are in UTF-8. Among them are late rows, a late snapshot, and good versions of rejected rows.
LATER_FILES = {
    "web_orders/20260103.csv": ORDERS + "1,Ann,10,2026-01-03,\n2,Bob,22,2026-01-03,\n",
    "web_orders/20260105.csv": ORDERS + "5,Eve,5,2026-01-05,\n12,François,2.00,2026-01-05,\n9,short\n",
    "shop_orders/20260105.csv": ORDERS + "1,Ann,11,2026-01-05,\n13,Jürgen,-1,2026-01-05,\n14,Åsa,2000,2026-01-05,\n",
    "prices/20260102.csv": "id,price,sold,since\n1,1.25,yes,2026-01-01T00:00Z\n2,9,no,\n3,3.5,no,\n",
    "prices/20260105.csv": "id,price,sold,since\n1,1.25,yes,2026-01-01T00:00Z\n2,2.75,no,\n4,4,no,\n",
    "clicks/log.csv": CLICKS + "3,pay\n4,home\n5,café\n",
    "stock/20260105.csv": "id,shelf,quantity\n1,A,1\n2,B,7\n4,D,1\n",
    "suppliers/20260105.csv": "id,name\n3,'Cog, Inc.'\n",
    "api/tickets.json": json.dumps(TICKETS),
    "api/teams.json": json.dumps([TEAMS[0], TEAMS[2] | {"name": "Day"}]),
}

FIRST_SOURCE_ROWS = """
CREATE SCHEMA landed;
CREATE TABLE landed.customers (id BIGINT, name TEXT, country TEXT, updated_at TIMESTAMP);
INSERT INTO landed.customers VALUES
    (1, 'Zoë', 'DE', '2026-01-01'), (2, 'Bob', 'DE', '2026-01-02'), (3, 'Léa', 'FR', '2026-01-03');
CREATE TABLE landed.payments (id BIGINT, amount DECIMAL(9,2), memo TEXT);
INSERT INTO landed.payments VALUES (1, 10, 'first'), (2, 20.5, NULL);
CREATE TABLE landed.products (id BIGINT, name TEXT, weight DECIMAL(6,3));
INSERT INTO landed.products VALUES (1, 'Sencha', 0.1), (2, 'Assam', 0.25), (3, 'Maté', NULL), (4, 'Oolong', 1);
"""
SECOND_SOURCE_ROWS = """
ALTER TABLE landed.payments ADD COLUMN currency TEXT DEFAULT 'EUR';
ALTER TABLE landed.payments DROP COLUMN memo;
INSERT INTO landed.payments VALUES (3, 30, 'CHF');
UPDATE landed.products SET weight = 0.5 WHERE id = 2;
DELETE FROM landed.products WHERE id = 4;
"""
LATER_SOURCE_ROWS = """
UPDATE landed.customers SET name = 'Robert', updated_at = '{now:%F %T}' WHERE id = 2;
INSERT INTO landed.customers VALUES (4, 'Max', 'FR', '{now:%F %T}');
INSERT INTO landed.payments VALUES (4, 40, 'USD');
UPDATE landed.products SET name = 'Gyokuro' WHERE id = 1;
DELETE FROM landed.products WHERE id = 3;
INSERT INTO landed.products VALUES (5, 'Rooibos', 0.2);
"""


def deliver(pipeline, files, day):
    """Write files, as modified on a day of January 2026. That time is the growing file's capture time."""
    modified = datetime(2026, 1, day, tzinfo=UTC).timestamp()
    for name, content in files.items():
        path = pipeline.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(path, (modified, modified))


def change_source(pipeline, statements):
    if pipeline.connections:
        with psycopg.connect(os.environ["ERP_URL"]) as connection:
            connection.execute(statements)
    else:
        execute(pipeline, statements)


# The project


@contextmanager
def declared(folder, warehouse):
    """Give the pipeline in a folder, on a DuckDB or PostgreSQL warehouse."""
    shutil.copy(Path(__file__).with_name("helpdesk.py"), folder)
    if warehouse["type"] == "postgres":
        with editing_declaration(folder) as declaration:
            declaration["warehouse"] = warehouse
        with source_database(warehouse["url"]):
            yield Pipeline.from_yaml(folder / "pipeline.yaml")
    else:
        with editing_declaration(folder) as declaration:
            declaration["warehouse"] |= warehouse
            del declaration["connections"]
            for name in ("customers", "payments", "products"):
                del declaration["bronze"][name]["database"]["connection"]
        yield Pipeline.from_yaml(folder / "pipeline.yaml")


@contextmanager
def source_database(warehouse_url):
    """Make the database `erp` on the warehouse's server, and set the variables that lead to it.

    Bronze stores a digest of its source's host, port and database, and the tests' server has another port each time.
    Of a URL with several hosts, the digest takes only what the URL itself says. So this one names its host twice, and
    leaves the port to PGPORT.
    """
    server = conninfo_to_dict(warehouse_url)
    os.environ["PGPORT"] = server["port"]
    os.environ["ERP_URL"] = make_conninfo(
        host=f"{server['host']},{server['host']}", dbname="erp", user=server["user"], password=server["password"]
    )
    with psycopg.connect(warehouse_url, autocommit=True) as admin:
        admin.execute("CREATE DATABASE erp")
        try:
            yield
        finally:
            admin.execute("DROP DATABASE erp WITH (FORCE)")


def undo_edits(pipeline):
    """Return the pipeline as it was declared at first. Each edit since has left a lasting warning."""
    declaration = read_declaration(pipeline.root)
    bronze = declaration["bronze"]
    del bronze["suppliers"]["files"]["quote"]
    bronze["customers"]["database"]["where"] = "country = 'DE'"
    bronze["tickets"]["python"]["function"] = "helpdesk:tickets"
    tickets = declaration["silver"]["tickets"]
    del tickets["columns"]["owner"]["null_values"]
    del tickets["rules"]
    path = pipeline.root / "unedited.yaml"
    path.write_text(yaml.safe_dump(declaration, sort_keys=False), encoding="utf-8")
    return Pipeline.from_yaml(path)


def attempt(job):
    """Call a job, and return its results and its errors, both by table."""
    try:
        return job(), {}
    except RunFailed as failure:
        return failure.results, failure.errors


# The two periods


def first_period(pipeline):
    deliver(pipeline, FIRST_FILES, day=1)
    change_source(pipeline, FIRST_SOURCE_ROWS)
    unedited = undo_edits(pipeline)
    unedited.run()
    unedited.run(["bronze/web_orders", "silver/orders"], mode="dismiss_rejects")

    deliver(pipeline, SECOND_FILES, day=4)
    change_source(pipeline, SECOND_SOURCE_ROWS)
    execute(pipeline, "DELETE FROM silver.clicks WHERE id = 1")
    _, errors = attempt(pipeline.run)
    assert list(errors) == ["silver/stock"], errors
    assert pipeline.purge()["bronze/web_orders"].purged_rows

    # A restored file cannot have the change time that `loaded_files` holds. So let the recording's files lose it too.
    deliver(pipeline, FIRST_FILES, day=1)
    deliver(pipeline, SECOND_FILES, day=4)


def restore_sources(pipeline):
    deliver(pipeline, FIRST_FILES, day=1)
    deliver(pipeline, SECOND_FILES, day=4)
    if pipeline.connections:  # otherwise the source tables are in the warehouse's dump
        change_source(pipeline, FIRST_SOURCE_ROWS + SECOND_SOURCE_ROWS)


def deliver_later(pipeline, now):
    deliver(pipeline, LATER_FILES, day=5)
    change_source(pipeline, LATER_SOURCE_ROWS.format(now=now))


def later_period(pipeline):
    """Return, for each step, the counts and the changed tables under "data", and the warnings under "warnings"."""
    report = Report(pipeline)
    report.step("quiet", pipeline.run)
    report.step("quiet again", pipeline.run)  # from the state that the run before has stored

    deliver_later(pipeline, datetime.now(UTC))
    report.step("dry run", partial(pipeline.run, dry_run=True))
    report.step("increment", pipeline.run)
    report.step("purge", pipeline.purge)

    report.step("remedy: rebuild", partial(pipeline.run, ["silver/clicks", "silver/tickets"], mode="rebuild"))
    report.step("remedy: repair", partial(pipeline.reconcile, ["bronze/customers", "bronze/payments"], repair=True))
    report.step("remedy: confirm", partial(pipeline.run, ["bronze/payments", "bronze/tickets"], confirm=True))
    report.step("remedy: backfill", partial(pipeline.run, "bronze/suppliers", mode="backfill", since="2026-01-01"))
    report.step("after the remedies", pipeline.run)

    report.step("replay", partial(pipeline.run, mode="replay_rejects"))
    report.step("rebuild", partial(pipeline.run, mode="rebuild"))
    return {"data": report.data, "warnings": report.warnings}


# What is recorded

MORE_COUNTS = (
    "open_rejects",
    "history_rows",
    "added_versions",
    "late_versions",
    "purged_rows",
    "kept_rows",
    "missing_keys",
    "different_keys",
    "vanished_keys",
    "rule_failures",
    "standing_rule_failures",
)
ORIGIN = ["audit__source_file", "audit__row_number"]
VERSION = ["audit__valid_from", "audit__valid_to", "audit__is_current", *ORIGIN]
REJECT = ["audit__source_file", "audit__reason", "audit__closed_at"]
# By table, the audit columns to record with its own. The others say when, or by which run, a row was written.
AUDIT_COLUMNS = {
    "bronze/web_orders": [*ORIGIN, "audit__ingest_timestamp"],
    "bronze/web_orders__rejects": [*REJECT, "audit__line", "audit__text"],
    "bronze/shop_orders": ORIGIN,
    "bronze/clicks": [*ORIGIN, "audit__ingest_timestamp"],
    "bronze/tickets": ORIGIN,
    "bronze/teams": ORIGIN,
    "silver/orders__history": VERSION,
    "silver/orders__changes": ["audit__operation"],
    "silver/orders__deleted": [],
    "silver/orders__rejects": [*REJECT, "audit__bronze"],
    "silver/prices__history": VERSION,
    "silver/stock__rejects": REJECT,
}
CLOCKED = ("updated_at", "idempotency_key")  # these depend on the time at which the later period runs


def read_tables(pipeline):
    """Return the rows of every Silver and of the tables in AUDIT_COLUMNS, as sorted lines of CSV."""
    wanted = {f"silver/{name}": ["audit__row_hash"] for name in pipeline.silver} | AUDIT_COLUMNS
    if pipeline.connections:
        wanted["bronze/products__checksums"] = ["audit__slot", "audit__checksum"]
    tables = {}
    for table, audit_columns in wanted.items():
        frame = pipeline.read(table)
        if "audit__closed_at" in frame:
            frame["audit__closed_at"] = frame["audit__closed_at"].isna().map({True: "open", False: "closed"})
        own_columns = [name for name in frame if not name.startswith("audit__") and name not in CLOCKED]
        tables[table] = sorted(frame[own_columns + audit_columns].to_csv(index=False, header=False).splitlines())
    return tables


class Report:
    """What the steps of the later period have done. A table's rows are noted only at a step that changes them."""

    def __init__(self, pipeline):
        self.pipeline = pipeline
        self.data = {}
        self.warnings = {}
        self._tables = {}

    def step(self, name, job):
        results, errors = attempt(job)
        tables = read_tables(self.pipeline)
        self.data[name] = {
            "counts": {key: describe_counts(result, COUNTS + MORE_COUNTS) for key, result in results.items()},
            "errors": {key: str(error) for key, error in errors.items()},
            "changed": {table: rows for table, rows in tables.items() if rows != self._tables.get(table)},
        }
        self.warnings[name] = {key: list(result.warnings) for key, result in results.items() if result.warnings}
        self._tables = tables
