"""The steps that judge a merge's rows. `merge` runs them: read, cast, rank, reject, decide, count, guard."""
