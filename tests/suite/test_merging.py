"""Which version of a key wins, and how each row is counted."""

from dataclasses import asdict
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.site import counts, table_key

ORDERED = {"id": "bigint", "v": "text", "at": "timestamp"}


def at(hour):
    return f"2026-10-01 {hour}:00:00"


def test_insert_update_resend_and_a_quiet_run(site):
    assert site.load("id,v", "1,a", "2,b") == {"inserted": 2}
    assert (site.loaded.status, site.loaded.loaded_rows, site.loaded.loaded_files) == ("SUCCESS", 2, 1)
    first = site.rows("id", "audit__created_at", "audit__changed_at")

    site.deliver("id,v", "1,A", "2,b", "3,c")
    changed = site.run()
    assert counts(changed) == {"updated": 1, "unchanged": 1, "inserted": 1}
    assert (changed.affected_rows, changed.row_count, changed.updates_per_column) == (2, 3, {"v": 1})
    assert ("updated", {"id": 1}, {"v": "a"}, {"v": "A"}) in changed.sample_changes
    assert changed.min_ingest_timestamp == datetime(2026, 10, 2, 0, 2, tzinfo=UTC)
    assert changed.max_update_timestamp < changed.watermark == site.loaded.watermark
    second = site.rows("id", "audit__created_at", "audit__changed_at")
    _, created, _ = first[0]
    _, still_created, last_changed = second[0]
    assert still_created == created < last_changed
    assert second[1] == first[1]

    site.deliver("id,v", "3,c")
    assert site.run().data_version == changed.data_version
    quiet = site.run()
    assert (site.loaded.status, site.loaded.row_count) == ("NO_NEW_DATA", 6)
    assert (quiet.status, counts(quiet), quiet.row_count) == ("NO_DATA_TO_MERGE", {}, 3)
    assert quiet.data_version == changed.data_version
    assert site.rows() == [(1, "A"), (2, "b"), (3, "c")]


def test_order_by_outranks_arrival(site):
    site.declare(ORDERED, order_by=["at"])
    site.load("id,v,at", f"7,shipped,{at(11)}", f"8,placed,{at(10)}", "9,undated,")
    late = site.load("id,v,at", f"7,placed,{at(10)}", f"8,shipped,{at(11)}", f"9,dated,{at(10)}")
    assert late == {"stale": 1, "updated": 2}
    assert site.load("id,v,at", "9,undated,") == {"stale": 1}
    assert site.rows("v") == [("dated",), ("shipped",), ("shipped",)]


@pytest.mark.parametrize("order_by", [["at"], []])
def test_an_unchanged_row_still_keeps_older_ones_out(site, order_by):
    site.declare(ORDERED, order_by=order_by, ignore_changes=[] if order_by else ["at"])
    deliveries = [("A", 10), ("A", 12), ("B", 11)]
    outcomes = [site.load("id,v,at", f"1,{value},{at(hour)}", hour=hour) for value, hour in deliveries]
    assert outcomes == [{"inserted": 1}, {"unchanged": 1}, {"stale": 1}]
    assert site.rows() == [(1, "A", datetime(2026, 10, 1, 12))]


def test_the_later_row_of_a_file_wins_a_tie(site):
    site.declare(ORDERED, order_by=["at"])
    assert site.load("id,v,at", f"7,a,{at(10)}", f"7,b,{at(10)}") == {"inserted": 1, "duplicate": 1}
    assert site.rows("v") == [("b",)]
    assert site.load("id,v,at", f"7,b,{at(10)}", f"7,a,{at(10)}") == {"updated": 1, "duplicate": 1}
    assert counts(site.run(mode="rebuild")) == {"unchanged": 1, "duplicate": 3}
    assert site.rows("v") == [("a",)]


def test_a_key_with_an_empty_part_is_rejected_each_time(site):
    site.declare({"shop": "integer", "aisle": "text"}, key=["shop", "aisle"], on_bad_value="set_null")
    assert site.load("shop,aisle", "3,", "3,x", '4,""') == {"rejected": 2, "inserted": 1}
    assert site.load("shop,aisle", "3,", "3,x", "x,x") == {"rejected": 2, "unchanged": 1}
    assert site.rows("shop", "audit__column", "audit__reason", table="silver/t__rejects") == [
        ("3", "aisle", "the key is empty"),
        ("3", "aisle", "the key is empty"),
        ("4", "aisle", "the key is empty"),
        ("x", "shop", "not a valid integer"),
    ]


def test_null_empty_text_and_a_null_marker_all_differ(site, engine):
    site.declare({"id": "bigint", "v": "text", "pad": "text"})
    outcomes = [site.load("id,v,pad", f"1,{note},x") for note in ("", '""', "#NULL#")]
    empty = {"unchanged": 1} if engine == "oracle" else {"updated": 1}  # Oracle stores '' as NULL
    assert outcomes == [{"inserted": 1}, empty, {"updated": 1}]


def test_a_change_is_a_change_of_typed_values(site):
    site.declare({"id": "bigint", "a": "text", "b": "text", "rate": "decimal(12,6)", "amount": "decimal(18,2)"})
    site.load("id,a,b,rate,amount", "1,p|q,r,,", "2,,,0.004200,", "3,,,,12.50")
    before = site.rows("id", "audit__row_hash")
    assert site.load("id,a,b,rate,amount", "1,p,q|r,,", "2,,,0.004300,", "3,,,,12.5") == {"updated": 2, "unchanged": 1}
    after = site.rows("id", "audit__row_hash")
    assert [old == new for old, new in zip(before, after, strict=True)] == [False, False, True]
    assert {len(row_hash) for _, row_hash in after} == {64}


def test_a_bad_value_leaves_the_last_good_version(site):
    site.declare({"id": "bigint", "amount": "decimal(18,2)"})
    site.load("id,amount", "1,9.99")
    file = site.deliver("id,amount,extra", "1,n/a,kept")
    result = site.run()
    assert counts(result) == {"rejected": 1}
    assert result.too_many_rejects
    assert result.reject_reasons == {"amount: not a valid decimal(18,2)": 1}
    assert result.sample_rejects == ((f"{file.name}, row 1", "amount", "n/a", "not a valid decimal(18,2)"),)
    assert site.rows() == [(1, Decimal("9.99"))]
    assert site.rows(table="silver/t__rejects") == [("1", "n/a", "kept")]


def test_set_null_keeps_the_row_and_counts_the_values(site):
    site.declare({"id": "bigint", "n": "integer", "day": "date"}, on_bad_value="set_null")
    site.deliver("id,n,day", "1,1.5,soon", "2,2,2026-10-01", "3,,")
    result = site.run()
    assert (counts(result), result.nulled_values) == ({"inserted": 3}, 2)
    assert site.rows() == [(1, None, None), (2, 2, date(2026, 10, 1)), (3, None, None)]


def test_every_type_with_other_names_and_formats(site):
    site.declare(
        {
            "id": "bigint",
            "customer": {"type": "text", "source_column": ["Customer Name", "Client"]},
            "day": {"type": "date", "format": "%d/%m/%Y"},
            "paid": "boolean",
            "weight": "double",
            "seen": "timestamptz",
        }
    )
    site.deliver("ID,Customer Name,Day,Paid,Weight,Seen", "1, Ann ,01/10/2026,yes,0.1,2026-10-01T18:30:00.000001+09:00")
    site.deliver("id,client,day,paid,weight,seen", "2,Bo,,,,")
    assert site.run().column_lineage["customer"] == ["customer_name", "client"]
    seen = datetime(2026, 10, 1, 9, 30, 0, 1, UTC)
    assert site.rows() == [(1, "Ann", date(2026, 10, 1), True, 0.1, seen), (2, "Bo", None, None, None, None)]
    respelled = "1,Ann,2026-10-01,1,1e-1,2026-10-01 09:30:00.000001"
    assert site.load("id,client,day,paid,weight,seen", respelled) == {"unchanged": 1}


def test_no_name_of_a_user_clashes_with_ours(site):
    columns = ["status", "action", "rn", "s", "t", "w", "c", "order", "select", "path", "checksum", "顧客名"]
    site.declare({"id": "bigint"} | dict.fromkeys(columns, "text"), changes=True)
    for value in "ab":
        site.load(",".join(["id", *columns]), ",".join(["1", *(value for _ in columns)]))
    assert site.rows() == [(1, *("b" for _ in columns))]


def test_names_and_values_stay_data(site):
    nasty = "O'Neil; DROP TABLE x; -- 100% $1 $name :x {a} {{b}} \\ \\' <b>|*</b>"
    site.declare({"id": "text", "v": {"type": "text", "source_column": "v'); --"}}, null_values=["'; --"])
    file = site.deliver(
        'id,"v\'); --"', f'"{nasty}","{nasty}"', "2,'; --", ",no key", suffix=" 'a' %s $1 :x {b} [c].csv"
    )
    assert counts(site.run()) == {"inserted": 2, "rejected": 1}
    assert site.rows() == [("2", None), (nasty, nasty)]
    assert site.rows("audit__source_file", table="silver/t__rejects") == [(file.name,)]
    assert site.run().status == "NO_DATA_TO_MERGE"


def test_values_are_only_in_the_samples_of_a_result(site):
    site.config["samples"] = False
    site.deliver("id,v", "1,secret", "secret,secret")
    result = site.run()
    assert counts(result) == {"inserted": 1, "rejected": 1}
    assert "secret" not in repr([value for name, value in asdict(result).items() if not name.startswith("sample_")])


@pytest.mark.engines("duckdb", "postgres", "snowflake")
def test_a_key_that_someone_doubled_is_reported(site, engine):
    site.load("id,v", "1,a", "2,b")
    if engine == "postgres":
        site.sql("DROP INDEX silver.t__key")
    site.sql("INSERT INTO {silver} (id, v) SELECT id, v FROM {silver} WHERE id = 1")
    site.deliver("id,v", "1,c")
    result = site.confirmed("someone else has changed it")
    assert (counts(result), result.duplicate_keys) == ({"updated": 1}, 1)


def test_silver_exists_before_the_first_file(site):
    assert site.run().status == "NO_DATA_TO_MERGE"
    assert site.rows() == []
    assert site.load("id,v", "1,a") == {"inserted": 1}


def test_an_update_names_the_columns_that_it_changed(site):
    site.declare({"id": "bigint", "a": "text", "b": "text", "c": "text"})
    site.load("id,a,b,c", "1,,same,gone")
    site.deliver("id,a,b,c", "1,new,same,")
    result = site.run()
    assert result.updates_per_column == {"a": 1, "c": 1}
    assert result.sample_changes == (("updated", {"id": 1}, {"a": None, "c": "gone"}, {"a": "new", "c": None}),)


@pytest.mark.engines("postgres")
def test_the_sql_of_a_wide_table_grows_in_step_with_its_columns(site):
    sizes = []
    for width in (100, 200):
        columns = [f"c{number}" for number in range(width)]
        site.declare({"id": "bigint"} | dict.fromkeys(columns, "text"))
        site.silver["target_table"] = f"silver.wide_{width}"
        site.load(",".join(["id", *columns]), "1" + ",a" * width)
        site.deliver(",".join(["id", *columns]), "1" + ",a" * (width - 1) + ",b")
        dry = site.run(dry_run=True)
        assert site.run().updates_per_column == dry.updates_per_column == {columns[-1]: 1}
        sizes.append(max(map(len, dry.sql)))
    assert sizes[1] < 2.5 * sizes[0]


@pytest.mark.engines("duckdb")
def test_a_computed_hash_is_the_stored_one_in_any_zone_and_through_an_edit(site):
    columns = {"id": "bigint", "v": "text", "at": "timestamptz", "n": "decimal(9,2)", "x": "double", "b": "binary"}
    site.declare(columns, changes=True)
    site.load("id,v,at,n,x,b,w", "1,é,2026-01-01 09:00+02,1.50,0.1,00ff,a", "2,,,,,,")
    site.load("id,v,at,n,x,b,w", "1,other,2026-07-01 09:00Z,2,1e30,01,a")

    def hashes(*, computed):
        with site.session() as session:
            table = session.table(table_key("silver/t"))
            assert session.db.computes(table, "audit__row_hash") is computed
            session.db.execute("SET TimeZone = 'Asia/Tokyo'")
            return session.db.rows(f"SELECT id, audit__row_hash FROM {table} ORDER BY id")

    fed = {
        key: value
        for _, key, value in site.rows("audit__changed_at", "id", "audit__row_hash", table="silver/t__changes")
    }
    assert hashes(computed=True) == sorted(fed.items())

    site.silver["ignore_changes"] = "v"
    site.silver["columns"]["w"] = "text"
    site.run()
    stored = hashes(computed=False)
    site.sql("DROP TABLE {silver}")
    site.run()
    assert hashes(computed=True) == stored != sorted(fed.items())
