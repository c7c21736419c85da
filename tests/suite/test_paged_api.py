"""The manual's recipe for a paged API, against a server that wants a token, limits its rate and fails on page 10."""

import json
import logging
import sys
import threading
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml

from incremental_assets import RunFailed
from tests.site import counts
from tests.test_docs import blocks

pytestmark = pytest.mark.engines("duckdb")

TOKEN = "tok-5f2c9e"
PAGE_SIZE = 2


class Api(HTTPServer):
    """Has twelve pages of tickets. A page with a broken one gets 500, and of the others every fourth gets 429."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.tickets = [{"id": n, "subject": "new", "updated_at": f"2026-10-{n:02}T09:00:00Z"} for n in range(1, 25)]
        self.token = TOKEN
        self.broken = set()
        self.statuses = []

    def answer(self, query, authorization):
        if authorization != f"Bearer {self.token}":
            return 401, {"error": f"{authorization} is not valid"}
        found = [ticket for ticket in self.tickets if ticket["updated_at"] >= query.get("updated_since", "")]
        found.sort(key=lambda ticket: ticket[query["sort"]])
        start = int(query.get("cursor", 0))
        end = start + PAGE_SIZE
        if any(ticket["id"] in self.broken for ticket in found[start:end]):
            return 500, {}
        if len(self.statuses) % 4 == 1:
            return 429, {}
        return 200, {"tickets": found[start:end], "next_cursor": str(end) if found[end:] else None}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.answer(dict(parse_qsl(urlsplit(self.path).query)), self.headers["Authorization"])
        self.server.statuses.append(status)
        self.send_response(status)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def api(site, monkeypatch):
    site.config |= yaml.safe_load(blocks("python.md", "yaml")[0])
    (site.folder / "my_api.py").write_text(blocks("python.md", "python")[0])
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("RUNTIME__DLTHUB_TELEMETRY", "false")
    monkeypatch.setenv("RUNTIME__REQUEST_BACKOFF_FACTOR", "0")
    monkeypatch.setenv("DLT_DATA_DIR", str(site.folder / "dlt"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("TICKETS_TOKEN", f"{TOKEN}\n")  # as a secret from a file often ends
    with Api() as server:
        monkeypatch.setenv("TICKETS_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
    sys.modules.pop("my_api", None)


def test_a_failure_on_page_10_keeps_nine_pages(site, api):
    api.broken = {19}
    with pytest.raises(
        RunFailed, match="with the status 500\nWhat it gave up to its last Checkpoint is stored"
    ) as failure:
        site.pipeline.run()
    assert counts(failure.value.results["silver/tickets"]) == {"inserted": 18}
    assert api.statuses.count(200) == 9
    assert 429 in api.statuses
    assert site.pipeline.status()["loaded_rows"][0] == 18

    api.broken = set()
    results = site.pipeline.run()
    assert results["bronze/tickets"].loaded_rows == 7  # from the last ticket of page 9
    assert counts(results["silver/tickets"]) == {"inserted": 6, "unchanged": 1}

    api.tickets[0] |= {"subject": "solved", "updated_at": "2026-10-25T09:00:00Z"}
    assert counts(site.pipeline.run()["silver/tickets"]) == {"updated": 1, "unchanged": 1}
    assert site.rows("id", "subject", table="silver/tickets") == [(t["id"], t["subject"]) for t in api.tickets]


@pytest.mark.parametrize("samples", [False, True])
def test_the_token_is_in_no_log_error_or_state(site, api, caplog, capfd, samples):
    site.config["samples"] = samples
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "incremental_assets")
    caplog.set_level(logging.DEBUG, "dlt")
    api.broken = {3}
    written = []
    for accepted, status in ((TOKEN, "500"), ("another", "401")):
        api.token = accepted
        with pytest.raises(RunFailed, match=status) as failure:
            site.pipeline.run()
        written += traceback.format_exception(failure.value)
    written += [caplog.text, *capfd.readouterr(), site.pipeline.runs().to_csv(), repr(site.state("bronze/tickets"))]
    assert "GET /tickets" in caplog.text
    assert TOKEN not in "".join(written)
