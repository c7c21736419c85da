"""Erasing people: `people` reads who they are, `search` finds their rows, and `removal` deletes them."""
