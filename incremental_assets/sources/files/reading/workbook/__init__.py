"""Workbooks in the format xlsx."""
