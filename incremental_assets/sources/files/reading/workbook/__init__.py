"""Workbooks in the format xlsx. `sheet` gives a sheet's cells as text, and `table` makes rows of them."""
