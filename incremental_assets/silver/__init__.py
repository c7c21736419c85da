"""Silver: one typed row for each live key. Start at `merge`, which calls the other modules in order."""
