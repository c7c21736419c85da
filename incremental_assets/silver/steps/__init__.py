"""The steps that judge a merge's rows. Each takes values and returns values, and writes only to work tables.

`read` selects the rows. `stage` puts them through `cast`, `rules` and `rank`. `decide` finds what each key's newest
row does to Silver, with `snapshots` where absence deletes. `count` looks at the outcome.
"""
