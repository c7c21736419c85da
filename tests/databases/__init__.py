"""Whole databases as sources."""
