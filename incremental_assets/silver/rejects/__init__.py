"""Silver's rejects: the rows that failed a cast or a rule, kept as delivered in <table>__rejects.

`new` sets a merge's own apart, `stored` reads those of earlier merges, and `closing` finds which of either are still
open. `silver.outputs.rejects` writes the table.
"""
