"""The source `files`: `discovery` chooses from the landing folder, `reading` parses, and `batching` makes the batch."""
