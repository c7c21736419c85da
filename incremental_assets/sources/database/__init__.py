"""The source `database`: a table or a query, read by a timestamp cursor, by an integer cursor, or by comparison."""
