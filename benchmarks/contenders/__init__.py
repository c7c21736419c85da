"""One module for each way to do the work. Those of peers run in the peers' own environment."""

COLUMNS = {
    "order_id": "bigint",
    "customer_id": "bigint",
    "customer_name": "text",
    "status": "text",
    "amount": "decimal(18,2)",
    "order_date": "date",
    "updated_at": "timestamp",
}
VALUES = ["customer_id", "customer_name", "status", "amount", "order_date"]


def fingerprint(relation: str, function: str = "hash") -> str:
    """A SELECT of the count and a checksum of some orders."""
    values = ", ".join(f"CAST({name} AS {type})" for name, type in COLUMNS.items())
    return f"SELECT COUNT(*), CAST(SUM({function}(concat_ws('|', {values}))) AS TEXT) FROM {relation}"


def duckdb_digest(folder: str, table: str = "silver.orders") -> object:
    """The fingerprint of a table in a folder's warehouse.duckdb."""
    import duckdb

    with duckdb.connect(f"{folder}/warehouse.duckdb", read_only=True) as db:
        return db.execute("SET TimeZone = 'UTC'").execute(fingerprint(table)).fetchone()


def postgres_digest(url: str) -> object:
    """The fingerprint of silver.orders in PostgreSQL."""
    import psycopg

    with psycopg.connect(url) as db:
        return db.execute(fingerprint("silver.orders", "hashtext").encode()).fetchone()


def lines_digest(folder: str, select: str) -> object:
    """The count and a checksum of the orders' lines, which a SELECT on a folder's warehouse.duckdb gives."""
    import duckdb

    checksum = "CAST(SUM(hash(concat_ws('|', *COLUMNS(*)))) AS TEXT)"
    with duckdb.connect(f"{folder}/warehouse.duckdb", read_only=True) as db:
        return db.execute(f"SELECT COUNT(*), {checksum} FROM ({select})").fetchone()
