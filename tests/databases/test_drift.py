"""Columns whose types or names are not those that Bronze has."""

from tests.databases.replica import sources


@sources("postgres", slow=["postgres>postgres"])
def test_a_value_that_is_cleared_as_its_column_becomes_text_arrives(replica):
    replica.copy("id int, n int, day date", "1, 1, NULL", "2, NULL, '2025-01-02'", "3, 3, '2025-01-03'")
    replica.sync()
    replica.change("ALTER TABLE t ALTER n TYPE text, ALTER day TYPE text")
    replica.change("UPDATE t SET n = NULL, day = NULL WHERE id < 3")
    replica.pipeline.run(select="bronze/t")
    replica.sync(mode="rebuild")
    assert replica.texts("id", "n", "day") == [("1", None, None), ("2", None, None), ("3", "3", "2025-01-03")]


@sources("postgres", slow=["postgres>postgres"])
def test_a_key_that_goes_as_its_column_becomes_text_is_deleted(replica):
    replica.copy("id int", *"123")
    replica.sync()
    replica.change("ALTER TABLE t ALTER id TYPE text", "UPDATE t SET id = 'A-3' WHERE id = '3'")
    replica.pipeline.run(select="bronze/t")
    replica.pipeline.run(select="silver/t", mode="rebuild")
    assert replica.texts("id") == [("1",), ("2",), ("A-3",)]


@sources("postgres")
def test_an_audit_column_does_not_displace_the_one_that_has_its_new_name(replica):
    replica.copy("id int, source_audit__n int, audit__n int", "1, 2, 3")
    replica.sync()
    assert replica.texts("source_audit__n", "source_audit__n_2") == [("3", "2")]
