"""Turning one delivered file into a DuckDB SELECT. Start at `reader`."""
