warehouse: {type: duckdb, path: warehouse.duckdb}
bronze:
  orders:
    files: {path: orders, captured_at: "%Y%m%d.csv"}
  extracted:
    database: {table: source, key: id, cursor: updated_at, start: 2026-01-01T00:00:00}
  theirs:
    external: {table: source, ingest_timestamp: updated_at, update_timestamp: updated_at}
silver:
  orders:
    source: orders
    key: id
    order_by: day
    deleted_when: {column: op, values: D}
    changes: true
    columns: {id: bigint, amount: "decimal(9,2)", note: text, day: date}
  extracted: {source: extracted, key: id}
  theirs: {source: theirs, key: id}
