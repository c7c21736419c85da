"""Parsing one delivered file into Arrow batches of text. Start at `reader`."""
