# A tea shop. This copy is yours to edit; remove its folder to start again.

warehouse:
  type: duckdb                  # or postgres, snowflake, oracle
  path: warehouse.duckdb        # relative paths start at this file's folder

samples: true                   # show sample rows in Dagster; leave it out for private data

# Bronze keeps every row as it was delivered. Each file is loaded once.
bronze:
  orders:
    description: New and changed orders, a file a day.
    poll_interval: 5s           # how often the sensor looks; the default is 30s
    files:
      path: landing/orders
      settle: 2s                # the sensor waits until a file has stopped changing

  teas:
    description: The whole price list, a file a day.
    poll_interval: 5s
    files:
      path: landing/teas
      settle: 2s
      snapshot: true            # each file is the whole table, so a tea that it lacks is deleted
      captured_at: "teas_%Y-%m-%d.csv"   # the name says which list is the newest

# Silver has one typed row per key. A row that does not fit goes to <table>__rejects.
silver:
  orders:
    description: Each live order, as it is now.
    source: orders
    key: [order_id]
    order_by: [updated_at]      # so an old version that comes late changes nothing
    deleted_when: {column: status, values: [cancelled]}
    history: true               # every version, dated by updated_at, in orders__history
    rules:
      not_negative: amount >= 0                           # a row that fails is rejected
      usual_size: {check: amount <= 100, on_fail: warn}   # this one is merged, with a warning
    columns:
      order_id: bigint
      customer: text
      tea_id: integer
      amount: decimal(10,2)
      status: text
      updated_at: timestamp

  teas:
    description: The teas on sale, with their prices.
    source: teas
    key: [tea_id]
    columns:
      tea_id: integer
      name: text
      price: {type: "decimal(10,2)", source_column: Price per 100g}
