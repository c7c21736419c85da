"""JSON Lines and JSON documents. `values` decodes, `records` finds the records, and `table` makes rows of them."""
