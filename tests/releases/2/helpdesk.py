"""The functions of pipeline.yaml. They run beside it, and serve what story.py has put in the folder `api`."""

import json
from datetime import datetime
from decimal import Decimal
from pathlib import Path


def fetch(name):
    return json.loads((Path(__file__).parent / "api" / f"{name}.json").read_text(encoding="utf-8"))


def tickets(state):
    """Yield the tickets whose revision is above the highest that the state has seen."""
    for ticket in fetch("tickets"):
        if ticket["revision"] > state.get("revision", 0):
            yield ticket
            state["revision"] = ticket["revision"]


def changed_tickets(state):
    """Yield what `tickets` does, under another name."""
    yield from tickets(state)


def teams(state):
    """Yield every team, with some values that JSON has no type for."""
    for team in fetch("teams"):
        yield team | {"budget": Decimal(team["budget"]), "since": datetime.fromisoformat(team["since"])}
