# The declaration as the release of format 2 last ran it. Never edit it: later releases must take it as it is.
# The settings that are marked as edits came after the first rows. `undo_edits` in story.py has what they replaced.
warehouse: {type: duckdb, path: warehouse.duckdb}
connections:
  erp: {type: postgres, url: {env: ERP_URL}}
schemas: {incremental: etl}

bronze:
  web_orders:
    files: {path: web_orders, captured_at: "%Y%m%d.csv"}
    retention: 0
  shop_orders: # its first file is in cp1252, which the release guessed
    files: {path: shop_orders, captured_at: "%Y%m%d.csv"}
  prices:
    files: {path: prices, captured_at: "%Y%m%d.*", snapshot: true}
  clicks:
    files: {path: clicks, growing: true}
  stock:
    files: {path: stock, captured_at: "%Y%m%d.csv"}
  suppliers:
    files:
      path: suppliers
      captured_at: "%Y%m%d.csv"
      quote: "'" # an edit
  customers:
    database:
      connection: erp
      table: landed.customers
      key: id
      cursor: updated_at
      where: country IN ('DE', 'FR') # an edit
  payments:
    database: {connection: erp, table: landed.payments, key: id, cursor: id}
  products:
    database: {connection: erp, table: landed.products, key: id}
  tickets:
    python:
      function: helpdesk:changed_tickets # an edit
  teams:
    python: {function: "helpdesk:teams", snapshot: true}

silver:
  orders:
    source: [web_orders, shop_orders]
    key: id
    order_by: day
    deleted_when: {column: op, values: D}
    history: true
    changes: true
    columns: {id: bigint, customer: text, amount: "decimal(9,2)", day: date}
    rules:
      not_negative: amount >= 0
      modest: {check: amount < 1000, on_fail: warn}
  prices:
    source: prices
    key: id
    history: true
    columns: {id: integer, price: double, sold: boolean, since: timestamptz}
  clicks:
    source: clicks
    key: id
    columns: {id: bigint, page: text}
  stock:
    source: stock
    key: id
    columns: {id: integer, shelf: text, quantity: integer}
    rules:
      in_stock: {check: quantity >= 0, on_fail: fail}
      shelved: {check: shelf IS NOT NULL, on_fail: fail}
      plausible: quantity < 1000
  suppliers:
    source: suppliers
    key: id
    columns: {id: integer, name: text}
  customers: {source: customers, key: id, ignore_changes: updated_at}
  payments: {source: payments, key: id}
  products: {source: products, key: id}
  tickets:
    source: tickets
    key: id
    order_by: revision
    columns:
      id: bigint
      revision: integer
      subject: text
      owner:
        type: text
        null_values: [nobody] # an edit
    rules:
      has_subject: subject IS NOT NULL # an edit
  teams:
    source: teams
    key: id
    columns: {id: integer, name: text, budget: "decimal(9,2)", load: double, since: timestamptz, members: text}
