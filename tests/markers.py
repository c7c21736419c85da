"""Looking for planted values in all that a project stores, and in all that its runs send and report."""

import hashlib
import hmac
import logging
from contextlib import contextmanager
from unittest import mock

from incremental_assets.engines import Warehouse
from incremental_assets.silver.outputs import OUTPUTS
from incremental_assets.state.tables import TABLE_NAMES
from tests.site import intercepted

HASH_KEY = "a-secret-of-the-tests"
SUFFIXES = {"__checksums", *(output.suffix for output in OUTPUTS)}


def hashed(text):
    return hmac.new(HASH_KEY.encode(), text.encode(), hashlib.sha256).hexdigest()


def stored(site):
    """The text of each of a project's tables, by name."""
    with site.session() as session:
        db = session.db
        dialect = db.dialect
        tables = {name: dialect.table(session.store.schema, name) for name in TABLE_NAMES}
        for key in session.declaration.tables:
            tables |= {f"{key}{suffix}": dialect.companion(session.table(key), suffix) for suffix in SUFFIXES}
        return {name: str(db.rows(f"SELECT * FROM {table}")) for name, table in tables.items() if db.find(table)}


def tables_with(site, marker):
    return sorted(name for name, text in stored(site).items() if marker.lower() in text.lower())


@contextmanager
def never_sent(caplog, *markers):
    """Fail if the warehouse is sent a marker or the key, in a statement or an upload, or if one is logged."""
    sent = []

    def statement(engine, sql, send):
        if isinstance(engine, Warehouse):
            sent.append(sql)
        return send()

    def watching(batches):
        for batch in batches:
            sent.append(str(batch.to_pydict()))
            yield batch

    stage = Warehouse.stage
    with (
        intercepted(statement),
        mock.patch.object(Warehouse, "stage", lambda db, role, schema, rows: stage(db, role, schema, watching(rows))),
        caplog.at_level(logging.DEBUG, "incremental_assets"),
    ):
        yield sent
    assert sent
    for marker in (*markers, HASH_KEY):
        assert [text for text in (*sent, caplog.text) if marker in text] == []
