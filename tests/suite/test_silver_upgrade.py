"""Each lasting warning that format 2 stored for a Silver becomes the notice that a merge would leave."""

import pytest

from incremental_assets import Silver
from incremental_assets.silver import notices as silver_notices
from incremental_assets.silver.schema_evolution import Alteration, SchemaChange
from incremental_assets.silver.scope import Reads
from incremental_assets.sql.dialect import Table
from incremental_assets.state.counts import Count, Recount
from incremental_assets.state.migrations.silver_details import upgrade
from incremental_assets.state.notices import Notices

pytestmark = pytest.mark.engines("duckdb")

EDITED = Recount(Table(("silver", "t")), expected=2, found=Count(rows=1))
NOTICES_BY_TOPIC = {
    "edited": silver_notices.with_edit_by_hand(Notices(), "", EDITED),
    "edited__rejects": silver_notices.with_edit_by_hand(Notices(), "__rejects", EDITED),
    "lost": silver_notices.with_lost_rows(Notices(), 3),
    "withdrawn": silver_notices.with_unread_rows(Notices(), unread=2, withdrawn=1),
    "parts": silver_notices.with_snapshot_parts(Notices(), "They look like parts."),
    "skipped": silver_notices.with_newest_snapshot(Notices(), purged="1.csv", skips_changed=True),
}


def upgraded_notices(db, **details):
    return Notices.model_validate(upgrade(details, Silver(source="t", key="id"), db=db, last_error=None))


@pytest.mark.parametrize("topic", NOTICES_BY_TOPIC)
def test_a_warning_keeps_its_text_and_its_remedies(db, topic):
    (message,) = NOTICES_BY_TOPIC[topic].messages
    assert upgraded_notices(db, standing={topic: message}) == NOTICES_BY_TOPIC[topic]


def test_edits_of_columns_and_rules_are_told_apart(db):
    change = SchemaChange(
        alteration=Alteration.IN_PLACE, reads=Reads.NEW, fields={}, recast=("v", "n"), edited_rules=("big", "known")
    )
    found = upgraded_notices(db, recast=["v", "the rule big", "n", "the rule known"])
    assert found == silver_notices.with_unapplied_edits(Notices(), change)
