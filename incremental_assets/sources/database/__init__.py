"""A table or query of a database, read by time window."""
