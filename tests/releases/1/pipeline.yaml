# Every key that the release of format 1 knew. Never edit it: later releases must take it as it is.
name: shop
warehouse: {type: duckdb, path: warehouse.duckdb, memory_limit: 1GB, threads: 2}
connections:
  crm: {type: postgres, url: {env: CRM_URL}, password: {env: CRM_PASSWORD}}
  erp:
    type: oracle
    dsn: erp.example.com/ERP
    user: reader
    password: {env: ERP_PASSWORD}
    config_dir: network
    wallet_location: wallet
    wallet_password: {env: WALLET_PASSWORD}
    schemas_are_users: true
schemas: {bronze: raw, silver: clean, incremental: etl}
lock_timeout: 1m
samples: true

bronze:
  orders:
    description: New and changed orders.
    schedule: "0 6 * * *"
    freshness: 26h
    poll_interval: 10s
    target_table: {env: ORDERS_TABLE}
    files:
      path: orders
      pattern: ["*.csv"]
      captured_at: "%Y%m%d.csv"
      settle: 1s
      format: csv
      encoding: cp1252
      delimiter: ";"
      skip_rows: 1
      storage_options: {}
  prices:
    files: {path: prices, snapshot: true, captured_at: "%Y%m%d.*"}
  customers:
    database:
      table: landed.customers
      columns: [name, credit]
      column_types: {credit: "decimal(12,2)"}
      where: name <> 'test'
      key: [id]
      cursor: [updated_at]
      overlap: 10m
      granularity: 1s
      timezone: UTC
      start: 2020-01-01T00:00:00
      chunk_rows: 1000
      warn_held_after: 2h
      reconcile: {schedule: "@weekly", repair: true, deletes: true, max_delete_ratio: 0.9}
  names:
    database: {connection: null, query: "SELECT id, name, updated_at FROM landed.customers", key: id, cursor: updated_at}
  events:
    external: {table: landed.events, deps: [landed/events], ingest_timestamp: seen_at, update_timestamp: loaded_at}

silver:
  orders:
    description: Each live order.
    schedule: "@daily"
    freshness: 26h
    source: orders
    key: [id]
    order_by: [day]
    ignore_changes: [note]
    deleted_when: {column: op, values: [D], optional: true}
    on_bad_value: reject
    max_reject_ratio: 0.9
    changes: true
    null_values: ["-"]
    decimal_separator: ","
    trim: true
    columns:
      id: bigint
      customer: {type: text, source_column: [Customer, Client], null_values: ["?"]}
      amount: {type: "decimal(9,2)", decimal_separator: ","}
      day: {type: date, format: "%d.%m.%Y"}
      note: {type: text, optional: true}
  shouted:
    source: orders
    target_table: shouted   # in the default schema
    key: id
    sql: {env: SHOUTED_SQL}
    on_bad_value: set_null
    columns: {id: integer, customer: text}
  prices:
    source: prices
    key: id
    max_delete_ratio: 0.6
    skip_snapshots: [20260102.jsonl]
    changes: true
    columns: {id: integer, price: double, sold: boolean, since: timestamptz}
  customers: {source: customers, key: id, ignore_changes: updated_at}
  names:
    source: names
    key: id
    target_table: landed.names
    adopt: true
    columns: {id: bigint, name: text}
  events:
    source: events
    key: id
    columns: {id: bigint, level: integer}
