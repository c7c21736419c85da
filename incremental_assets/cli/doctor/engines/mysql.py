"""MySQL and MariaDB, as sources. Their traps, a replica and a missing PROCESS grant, show in `late commits`."""

from incremental_assets.cli.doctor.engines.base import Engine

ENGINE = Engine("MySQL", version=lambda db: str(db.row("SELECT VERSION()")[0]), oldest=8)
