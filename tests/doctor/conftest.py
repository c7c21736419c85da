"""`doctor` runs the whole command. `alone` makes one check, which is all that the test of one fault needs."""

import json
from contextlib import ExitStack

import pyarrow as pa
import pytest

from incremental_assets.cli import main
from incremental_assets.cli.doctor import plan, sessions, trial
from incremental_assets.cli.doctor.examination import Examination
from incremental_assets.cli.doctor.scratch import Scratch, scratch_name
from tests.servers import snowflake


class Findings(dict):
    """A JSON report's checks, by `subject: check`. The warehouse's go by their name alone."""

    def __init__(self, text, code):
        self.text = text
        self.code = code
        self.report, _ = json.JSONDecoder().raw_decode(text)
        super().__init__(
            (f"{found['subject']}: {found['check']}".removeprefix("warehouse: "), found)
            for found in self.report["checks"]
        )

    def having(self, status):
        return {name for name, found in self.items() if found["status"] == status}

    def says(self, name):
        return "{status} {detail} {remedy}".format(**self[name])


@pytest.fixture(autouse=True)
def without_waiting(monkeypatch):
    monkeypatch.setattr(sessions, "AGE_SECONDS", 0)


@pytest.fixture
def command(capsys):
    """Run the command. Returns all that it printed, and its exit code."""

    def run(*arguments):
        code = 0
        try:
            main(["doctor", *map(str, arguments)])
        except SystemExit as stopped:
            code = stopped.code
        printed = capsys.readouterr()
        return printed.out + printed.err, code

    return run


@pytest.fixture
def doctor(command, monkeypatch):
    """Run the command on a site, and read its JSON. Most of its time goes on the trials, which can be left out."""

    def run(site, *arguments, trials=True):
        with monkeypatch.context() as patch:
            if not trials:
                patch.setattr(plan, "_trials", lambda *_: None)
            findings = Findings(*command(site.path, "--json", *arguments))
        assert all(found["remedy"] for found in findings.values() if found["status"] != "PASS")
        return findings

    return run


@pytest.fixture
def scratch(site, tmp_path):
    """Open a scratch session on the site, as it is declared by then."""
    with ExitStack() as stack:
        (tmp_path / "trial").mkdir()
        yield lambda: stack.enter_context(
            Scratch(trial.declare(site.pipeline, tmp_path / "trial"), site.pipeline, scratch_name())
        )


@pytest.fixture
def alone(site):
    """Make a check, by default on a session of the site. Returns its status, detail and remedy as one text."""

    def make(check, *arguments):
        with site.session() as session:
            outcome = Examination(lambda _: None).of("it", *(arguments or [session])).make(check)
        if outcome is None:
            return None
        return f"{outcome.finding.status} {outcome.finding.detail} {outcome.finding.remedy}"

    return make


@pytest.fixture(autouse=True)
def account(request, monkeypatch):
    """The answers of the Snowflake stand-in to the SHOW commands that it lacks. A test may edit it."""
    warehouse = {"name": "LOADING", "state": "SUSPENDED", "size": "X-Small", "is_current": "Y"}
    answers = {"warehouse": warehouse | {"auto_suspend": 60, "auto_resume": "true"}, "collations": {}}
    parameters = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    if parameters.get("engine") == "snowflake" and not snowflake.REAL:
        from tests.servers.snowflake_standin import _COMMANDS

        def warehouses(_):
            other = answers["warehouse"] | {"name": "OTHER", "is_current": "N", "auto_suspend": 3600}
            return pa.Table.from_pylist([other, answers["warehouse"]])

        def collation(_, scope):
            return pa.table({"key": ["DEFAULT_DDL_COLLATION"], "value": [answers["collations"].get(scope, "")]})

        monkeypatch.setitem(_COMMANDS, "SHOW WAREHOUSES", warehouses)
        monkeypatch.setitem(_COMMANDS, r"SHOW PARAMETERS LIKE 'DEFAULT_DDL_COLLATION' IN (\w+) \S+", collation)
    return answers
