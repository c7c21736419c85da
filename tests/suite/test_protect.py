"""`protect` on files and functions: no protected value is stored, sent or shown, whatever a run does."""

import hashlib
import hmac
import json
from contextlib import suppress

import pytest

from incremental_assets import ConfirmationNeeded, DatabaseError, DeclarationError, RunFailed
from incremental_assets.core.hashing import HashKey
from tests.markers import HASH_KEY, hashed, never_sent, stored, tables_with
from tests.site import counts, failing_at


def protect(site, entries, columns=None, **settings):
    site.declare(columns or {}, **settings)
    site.config["hash_key"] = HASH_KEY
    site.config["bronze"]["t"]["protect"] = entries


def deliver_json(site, *records):
    site.deliver(*map(json.dumps, records), suffix=".jsonl")


@pytest.mark.parametrize("secret", ["k", "k" * 64, "ü" * 40])
def test_the_hash_is_the_hmac_of_the_standard_library(secret):
    assert HashKey(secret).hash("änn") == hmac.new(secret.encode(), "änn".encode(), hashlib.sha256).hexdigest()


@pytest.mark.everywhere
@pytest.mark.exhaustive("snowflake", "oracle")
def test_no_mode_of_a_run_stores_sends_or_shows_a_protected_value(site, caplog):
    columns = {"id": "bigint", "email": "text", "n": "integer"}
    protect(site, {"email": "hash", "ssn": "drop"}, columns, history=True, changes=True, max_reject_ratio=1)
    site.config["bronze"]["t"]["retention"] = 0
    lines = [
        "id,E-Mail,SSN,n",
        "1,PLANT1@x,PLANT2,1",
        "2,,PLANT3,2",
        "3,PLANT4@x,PLANT5,bad",
        "4,PLANT6@x,PLANT7,1,PLANT8",
    ]
    with never_sent(caplog, "PLANT") as sent:
        site.deliver(*lines)
        sent.append(str(site.pipeline.run(dry_run=True)))
        sent.append(str(site.pipeline.run()))
        site.deliver(*lines)
        for options in (
            {},
            {"mode": "replay_rejects"},
            {"mode": "backfill", "since": "2020-01-01"},
            {"mode": "rebuild"},
        ):
            sent.append(str(site.pipeline.run(**options)))
    assert site.rows() == [(1, hashed("PLANT1@x"), 1), (2, None, 2)]
    assert "ssn" not in site.pipeline.read("bronze/t")
    assert tables_with(site, "PLANT") == []
    (line, text, reason), _ = site.rows("audit__line", "audit__text", "audit__reason", table="bronze/t__rejects")
    assert (line, text) == (5, None) and "fields" in reason


def test_a_hashed_column_is_a_key_whose_values_are_the_same_from_files_and_functions(site):
    (site.folder / "people_feed.py").write_text(
        "def rows(state):\n    yield {'email': 'a@x', 'id': 7, 'v': 'called'}\n"
    )
    protect(site, {"email": "hash", "id": "hash"}, key="email", source=["t", "f"])
    site.config["bronze"]["f"] = {
        "python": {"function": "people_feed:rows"},
        "protect": {"email": "hash", "id": "hash"},
    }
    site.deliver("email,id,v", "a@x,7,filed", "b@x,8,filed")
    site.run()
    assert site.rows("v", "email", "id") == [
        ("called", hashed("a@x"), hashed("7")),
        ("filed", hashed("b@x"), hashed("8")),
    ]


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("has_loaded", [False, True])
def test_a_misspelt_column_is_an_error_and_no_leak(site, caplog, has_loaded, dry_run):
    site.declare({})
    if has_loaded:
        site.load("id,email", "1,old@x")
    protect(site, {"emial": "hash"})
    site.deliver("id,email", "2,PLANT@x")
    with never_sent(caplog, "PLANT"):
        site.fails(ConfirmationNeeded, "names emial, but no delivery has had it. Did you mean email?", dry_run=dry_run)


@pytest.mark.parametrize("empty_file_first", [False, True])
def test_a_delivery_that_may_have_renamed_a_protected_column_is_held(site, caplog, empty_file_first):
    protect(site, {"ssn": "drop"})
    site.load("id,ssn", "1,PLANT1")
    site.deliver("id,tax_id", *([] if empty_file_first else ["2,PLANT2"]))
    with never_sent(caplog, "PLANT"):
        site.fails(ConfirmationNeeded, "lacks it, and brings tax_id, which may be its new name")
        site.config["bronze"]["t"]["protect"]["tax_id"] = "drop"
        site.load("id,tax_id", "2,PLANT2")
    assert site.rows() == [("1",), ("2",)]


def test_a_delivery_that_only_lacks_a_protected_column_or_only_brings_one_loads(site):
    protect(site, {"ssn": "drop"}, when_absent="clear")
    deliver_json(site, {"id": 1, "ssn": "PLANT", "v": "a"})
    deliver_json(site, {"id": 2, "v": "b"})
    site.run()
    deliver_json(site, {"id": 3})
    deliver_json(site, {"id": 4, "ssn": "PLANT", "w": "c"})
    site.run()
    deliver_json(site, {"id": 5, "colour": "red"})
    site.confirmed("brings colour")
    assert site.rows("id") == [("1",), ("2",), ("3",), ("4",), ("5",)]


@pytest.mark.engines("duckdb")
@pytest.mark.parametrize(
    ("entry", "files", "name", "lines", "message"),
    [
        ("email", {}, "a.csv", ["id,email,Email", "1,PLANT1,PLANT2"], "has in the column email_2"),
        ("home", {"flatten": True}, "a.jsonl", ['{"id": 1, "home": {"city": "PLANT"}}'], "the column home_city"),
        ("email", {}, "email=PLANT/a.csv", ["id", "1"], "which the names of folders give"),
    ],
)
def test_a_protected_value_that_arrives_in_another_place_is_refused(site, entry, files, name, lines, message):
    protect(site, {entry: "hash"}, files={"captured_at": None, **files})
    (site.landing / name).parent.mkdir(exist_ok=True)
    (site.landing / name).write_text("\n".join(lines) + "\n")
    site.fails(DeclarationError, message)
    assert tables_with(site, "PLANT") == []


@pytest.mark.parametrize("flatten", [False, True])
def test_fields_inside_json_are_protected_in_objects_lists_and_texts(site, caplog, flatten):
    entries = {"contact.email": "hash", "contact.ssn": "drop", "cards.number": "hash"}
    protect(site, entries, files={"flatten": flatten}, when_absent="clear")
    contact = {"eMail": "PLANT@x", "ssn": "PLANT", "share": 1.5}
    deliver_json(
        site,
        {"id": 1, "contact": contact, "cards": [{"number": 4111, "kind": "visa"}, {"number": None}]},
        {"id": 2, "cards": '[{"number": "PLANT'},
    )
    with never_sent(caplog, "PLANT", "4111,"):
        site.run()
    cards = [{"kind": "visa", "number": hashed("4111")}, {"number": None}]
    (_, first), (_, second) = site.rows("id", "cards")
    assert (json.loads(first), second) == (cards, hashed('[{"number": "PLANT'))
    if flatten:
        assert site.rows("id", "contact_e_mail", "contact_share")[0] == ("1", hashed("PLANT@x"), "1.5")
    else:
        assert json.loads(site.rows("id", "contact")[0][1]) == {"eMail": hashed("PLANT@x"), "share": 1.5}


def test_a_misspelt_or_renamed_field_is_held(site, caplog):
    protect(site, {"contact.emial": "hash"})
    deliver_json(site, {"id": 1, "contact": {"email": "PLANT", "city": "Oslo"}})
    with never_sent(caplog, "PLANT"):
        site.fails(ConfirmationNeeded, "no value of contact has had that field")
        protect(site, {"contact.email": "hash"})
        site.run()
        deliver_json(site, {"id": 2, "contact": {"city": "Rome"}})
        site.run()
        deliver_json(site, {"id": 3, "contact": {"mail": "PLANT"}})
        site.fails(ConfirmationNeeded, "lack that field, and bring another")


def test_a_patch_keeps_a_hashed_value_that_it_lacks_or_that_is_unavailable(site):
    protect(site, {"email": "hash"}, when_absent="keep")
    deliver_json(site, {"id": 1, "email": "a@x", "v": "a"}, {"id": 2, "email": "b@x", "v": "a"})
    deliver_json(site, {"id": 1, "v": "b"}, {"id": 2, "email": "__debezium_unavailable_value", "v": "b"})
    site.run()
    assert site.rows("id", "email", "v") == [("1", hashed("a@x"), "b"), ("2", hashed("b@x"), "b")]


# Edits


def load_in_clear(site, key="id"):
    columns = {"id": "bigint", "mail": {"type": "text", "source_column": "email"}, "ssn": "text", "n": "integer"}
    deleted_when = {"column": "gone", "optional": True}
    site.declare(columns, key=key, history=True, changes=True, deleted_when=deleted_when, max_reject_ratio=1)
    site.load(
        "id,email,ssn,n,gone",
        "1,PLANT1,PLANTa,1,",
        "2,PLANT2,PLANTb,1,",
        "3,PLANT3,PLANTc,x,",
        "PLANT4",
        "5,PLANT5,,1,",
    )
    site.load("id,email,ssn,n,gone", "1,PLANT1,PLANTa,2,", "2,PLANT2,PLANTb,1,", "5,PLANT5,,1,true")
    site.config["hash_key"] = HASH_KEY
    site.config["bronze"]["t"]["protect"] = {"email": "hash", "ssn": "drop"}
    del columns["ssn"]


def check_rewritten(site):
    assert tables_with(site, "PLANT") == []
    assert site.rows() == [(1, hashed("PLANT1"), 2), (2, hashed("PLANT2"), 1)]
    versions = [(1, hashed("PLANT1"), 1), (1, hashed("PLANT1"), 2), (2, hashed("PLANT2"), 1), (5, hashed("PLANT5"), 1)]
    assert site.rows("id", "mail", "n", table="silver/t__history") == versions
    assert site.rows("id", "email", table="silver/t__rejects") == [("3", hashed("PLANT3"))]
    assert site.load("id,email,ssn,n,gone", "1,PLANT1,PLANTa,2,") == {"unchanged": 1}
    assert site.loaded.warnings == ()


@pytest.mark.everywhere
@pytest.mark.exhaustive("snowflake", "oracle")
@pytest.mark.parametrize("key", ["id", "mail"])
def test_protecting_stored_columns_stops_and_with_confirm_rewrites_every_table(site, key):
    load_in_clear(site, key)
    site.confirmed("names email, ssn, which bronze.t has stored already")
    check_rewritten(site)


@pytest.mark.engines("duckdb", "oracle")
@pytest.mark.exhaustive
def test_a_rewrite_that_fails_at_any_statement_hashes_each_value_once(site):
    load_in_clear(site)
    site.fails(ConfirmationNeeded, "stored already")
    for statement in range(1, 400, 5):
        with failing_at(statement, DatabaseError("injected")) as fired, suppress(RunFailed):
            site.run(confirm=True)
        if not fired:
            break
    assert statement > 30
    check_rewritten(site)


def test_protecting_a_stored_field_rewrites_the_parent_and_its_child_table(site):
    site.declare({}, changes=True)
    columns = {"id": "bigint", "guests_seat": "integer", "guests_email": "text"}
    child = {"unnest": "guests", "replace_by": "id", "key": ["id", "guests_seat"], "columns": columns, "changes": True}
    site.config["silver"]["guests"] = {"source": "t", **child}
    deliver_json(site, {"id": 1, "guests": [{"seat": 1, "email": "PLANT1"}, {"seat": 2, "email": "PLANT2"}]})
    site.run()
    site.config["hash_key"] = HASH_KEY
    site.config["bronze"]["t"]["protect"] = {"guests.email": "hash"}
    site.confirmed("stored already")
    assert tables_with(site, "PLANT") == []
    assert site.rows(table="silver/guests") == [(1, 1, hashed("PLANT1")), (1, 2, hashed("PLANT2"))]


def test_another_key_is_refused_and_giving_up_a_hash_stops(site):
    protect(site, {"email": "hash"})
    site.load("id,email", "1,a@x")
    site.deliver("id,email", "2,b@x")
    site.config["hash_key"] = "another"
    for confirm in (False, True):
        site.fails(DeclarationError, "hashed with another `hash_key`", confirm=confirm)
    protect(site, {})
    assert counts(site.confirmed("has hashes in email")) == {"inserted": 1}
    assert site.rows() == [("1", hashed("a@x")), ("2", "b@x")]


@pytest.mark.engines("duckdb")
def test_the_key_is_read_only_when_it_is_needed_and_is_in_no_dump_or_table(site, monkeypatch):
    protect(site, {"email": "hash"})
    assert HASH_KEY not in site.pipeline.model_dump_json() + repr(site.pipeline)
    site.config["hash_key"] = {"env": "TEST_HASH_KEY"}
    site.deliver("id,email", "1,a@x")
    site.fails(DeclarationError, "TEST_HASH_KEY is not set")
    monkeypatch.setenv("TEST_HASH_KEY", HASH_KEY)
    site.run()
    assert site.rows() == [("1", hashed("a@x"))]
    assert HASH_KEY not in str(stored(site))


@pytest.mark.engines("duckdb")
@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda site: site.config.pop("hash_key"), "needs a secret"),
        (lambda site: site.silver.update(columns={"id": "bigint", "email": "bigint"}), "declare 'email' as text"),
        (lambda site: site.silver.update(columns={"id": "bigint", "ssn": "text"}), "drops 'ssn'"),
        (lambda site: site.silver.update(order_by="email"), "a hash has no order"),
        (lambda site: site.config["bronze"]["t"].update(files=None, external={"table": "a.b"}), "come too late"),
        (lambda site: site.config["bronze"]["t"]["protect"].update({"a..b": "drop"}), "names no delivered value"),
        (
            lambda site: site.config["bronze"]["t"].update(files=None, database={"table": "a", "key": "ssn"}),
            "can only `hash` it",
        ),
        (
            lambda site: site.config["bronze"]["t"].update(
                files=None, database={"table": "a", "key": "id", "cursor": "email"}
            ),
            "would show the cursor",
        ),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(site, edit, message):
    protect(site, {"email": "hash", "ssn": "drop"})
    edit(site)
    with pytest.raises(DeclarationError, match=message):
        site.run()


def test_a_rare_field_can_be_confirmed_on_the_first_load(site):
    protect(site, {"ssn": "drop"})
    deliver_json(site, {"id": 1})
    assert counts(site.confirmed("no delivery has had it")) == {"inserted": 1}


def test_a_declared_spelling_of_null_is_no_key_once_it_is_hashed(site):
    protect(site, {"id": "hash"}, {"id": "text"}, null_values="NULL", max_reject_ratio=1)
    assert site.load("id", "NULL", "NULL", "1") == {"inserted": 1, "rejected": 2}


def test_debeziums_before_is_protected_with_its_after(site, caplog):
    columns = {"id": {"type": "bigint", "source_column": ["after_id", "before_id"]}}
    protect(site, {"after_email": "hash"}, columns, files={"debezium": True, "flatten": True})
    site.silver["deleted_when"] = {"column": "op", "values": "d"}
    row = {"id": 1, "email": "PLANT"}
    with never_sent(caplog, "PLANT"):
        for op, before, after in [("c", None, row), ("u", row, row), ("d", row, None)]:
            deliver_json(site, {"op": op, "before": before, "after": after, "source": {"db": "d", "table": "t"}})
            site.run()
    assert site.rows("before_email", table="bronze/t") == [(None,), (hashed("PLANT"),), (hashed("PLANT"),)]


def test_a_rewrite_empties_the_columns_that_only_the_feed_still_has(site):
    site.declare({"id": "bigint", "mail": {"type": "text", "source_column": "email"}}, changes=True)
    site.load("id,email", "1,PLANT")
    site.declare({"id": "bigint"}, changes=True)
    site.run()
    protect(site, {"email": "drop"}, {"id": "bigint"}, changes=True)
    site.confirmed("stored already")
    assert tables_with(site, "PLANT") == []
