"""The remedies in a message, as the command line spells them. They are written as the launchpad does."""

import re

_FLAGS = {
    r"`confirm(: true)?`": "--confirm",
    r"`(since|until)`": r"--\1",
    r"`?\b[Mm]ode:? (backfill|rebuild|replay_rejects|dismiss_rejects)\b`?": r"--mode \1",
}


def as_flags(message: str) -> str:
    """Return a message with a flag in place of each option of a run."""
    for option, flag in _FLAGS.items():
        message = re.sub(option, flag, message)
    return message
