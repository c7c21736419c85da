"""Bronze: append-only tables of rows as they were delivered. Sources give a `Batch`, and the `Loader` writes it."""
