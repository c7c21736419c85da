"""CSV and its kin. `structure` finds the delimiter and the header, `records` checks the quotes, and `table` parses."""
