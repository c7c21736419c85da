"""What format 2 only warned of for a Silver is put right by the next merge, or stops it."""

import json

import pytest

from incremental_assets import ConfirmationNeeded
from incremental_assets.state.model import FORMAT_FIELD
from tests.site import counts, table_key

pytestmark = pytest.mark.engines("duckdb")


def store_as_format_2(site, **stored):
    details = json.loads(site.state().details) | stored
    for name in (FORMAT_FIELD, "last_plan", "notices"):
        del details[name]
    with site.session() as session:
        session.store.update(session.table(table_key("silver/t")), {"details": json.dumps(details)})


@pytest.mark.parametrize("topic", ["edited", "edited__rejects", "lost", "withdrawn", "parts", "skipped"])
def test_a_warning_becomes_a_stop_with_its_text(site, topic):
    site.load("id,v", "1,a")
    store_as_format_2(site, standing={topic: "It may be wrong."})
    site.deliver("id,v", "2,b")
    site.fails(ConfirmationNeeded, "It may be wrong.")
    assert site.rows() == [(1, "a")]
    assert site.run(confirm=True).warnings == ()
    assert site.load("id,v", "3,c") == {"inserted": 1}


@pytest.mark.parametrize("topic", ["edited", "edited__rejects", "withdrawn", "parts"])
def test_a_rebuild_ends_it(site, topic):
    site.load("id,v", "1,a")
    store_as_format_2(site, standing={topic: "It may be wrong."})
    assert site.run(mode="rebuild").warnings == site.run().warnings == ()


@pytest.mark.parametrize("recast", ["v", "the rule gone"])
def test_an_edit_that_was_applied_to_new_rows_only_reaches_the_old_ones(site, recast):
    site.load("id,v", "1,a")
    site.sql("UPDATE {silver} SET v = 'as it was read'")
    store_as_format_2(site, recast=[recast], mixed=True)
    result = site.run()
    assert (counts(result), result.warnings, site.rows()) == ({"updated": 1}, (), [(1, "a")])
    assert counts(site.run()) == {}


def test_a_table_without_either_is_not_merged_again(site):
    site.load("id,v", "1,a")
    store_as_format_2(site, recast=[], standing={})
    assert counts(site.run()) == {}
