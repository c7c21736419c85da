"""Warehouses that earlier releases filled, and tests that the present code goes on with them.

There is a folder for each released format. It holds:

- pipeline.yaml, the declaration.
- story.py, which says what is delivered and run in a first period and in a later one.
- duckdb.sql and postgres.sql, the warehouses as the release left them after the first period.
- duckdb.json and postgres.json, what the release itself made of the later period.

The release wrote the .sql and .json files, through record.py. Never edit them: users have such warehouses.
"""
