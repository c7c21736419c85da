"""Rows from a Python function."""
