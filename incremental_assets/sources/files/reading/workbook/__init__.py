"""Workbooks in the format xlsx. `book` gives a sheet's rows, `cells` their text, and `table` chooses the sheet."""
