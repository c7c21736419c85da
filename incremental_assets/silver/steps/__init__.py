"""The steps of a merge that judge its rows, in this order: cast, rank, decide, count, guard."""
