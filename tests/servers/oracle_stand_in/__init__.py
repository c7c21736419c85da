"""The stand-in for Oracle 19c behind seerdb's protocol server.

seerdb's own backend installs its Oracle functions and operators in PostgreSQL, but does not translate our
statements: it takes about a second for each query of casts, and accepts much that Oracle refuses. `sql`
translates instead, and with `catalog.sql` adds the strictness that matters here: '' is NULL, LOBs cannot be
compared or sorted, and syntax that 19c lacks is an error.
"""
