"""A landing folder: which files it holds, and what their paths say."""
