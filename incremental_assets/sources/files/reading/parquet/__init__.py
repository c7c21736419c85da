"""Parquet. `schema` reads the columns, `values` gives the SQL for their text, and `table` runs it."""
