"""The kinds of round, and going through them until there have been enough kills."""

from itertools import cycle

from tests.soak import databases, erasure, files, log, migration, retention, shapes
from tests.soak.arena import arena

ROWS = 400
# Each with the kills that it attempts. More would spread a round's fixed cost further, but over larger tables.
ROUNDS = {
    "files": (files.play, 30),
    "databases": (databases.play, 20),
    "retention": (retention.play, 24),
    "migration": (migration.play, 14),
    "databases-retention": (databases.play_with_retention, 15),
    "log": (log.play, 24),
    "shapes": (shapes.play, 24),
    "erasure": (erasure.play, 20),
}


def go_on(engine, kills, seed, names=ROUNDS, rows=ROWS, mount=True, progress=lambda name, figures: None):
    """Play rounds in turn until `kills` kills have hit a run at work. Returns the figures, or raises Damage."""
    share = min(1, kills / sum(ROUNDS[name][1] for name in names))  # so that a short soak has each kind too
    with arena(engine, seed, mount) as place:
        for number, name in enumerate(cycle(names)):
            if (left := kills - place.figures["kills"]) <= 0 and number >= len(names):
                break
            play, attempts = ROUNDS[name]
            play(place, rows, max(min(round(attempts * share), left + 2), 4))  # some will miss
            place.figures["rounds"] += 1
            progress(name, place.figures)
    return place.figures
