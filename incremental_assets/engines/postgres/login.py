"""Turning a PostgreSQL connection's settings into libpq's parameters, with TLS verified unless the user says otherwise.

libpq takes each parameter from the URL, or else from a service file, or else from a variable. Our defaults come after
all three.
"""

import os
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import psycopg

from incremental_assets.engines import tls

_VERIFIED = "verify-full"
_VARIABLES = {"host": "PGHOST", "hostaddr": "PGHOSTADDR", "sslmode": "PGSSLMODE", "sslrootcert": "PGSSLROOTCERT"}


class Login(NamedTuple):
    """How to log in to a server."""

    conninfo: str
    verifies_server: bool | None  # None for a local one


def prepare(settings: dict[str, Any], root: Path) -> Login:
    """Return the login for a connection's settings. The path of a CA's file starts at `root`."""
    given = psycopg.conninfo.conninfo_to_dict(settings.pop("url")) | settings
    if given.get("sslrootcert") and (root / str(given["sslrootcert"])).is_file():
        given["sslrootcert"] = str(root / str(given["sslrootcert"]))
    service = _from_service(given.get("service") or os.environ.get("PGSERVICE"))
    chosen = _from_variables() | (service or {}) | given

    hosts = f"{chosen.get('host', '')},{chosen.get('hostaddr', '')}".split(",")
    is_host_known = service is not None or "host" in given  # libpq may find the service in a folder of its own
    is_local = is_host_known and all(tls.is_local(host) for host in hosts)
    ca_file = chosen.get("sslrootcert")
    mode = chosen.get("sslmode")
    if not mode and (not is_local or ca_file == "system"):
        mode = _VERIFIED
        given["sslmode"] = mode
    # To libpq, `system` means the CAs of its own OpenSSL, and the one in psycopg's wheels has none.
    if mode == _VERIFIED and (ca_file == "system" or not (ca_file or _has_own_ca_file())):
        given["sslrootcert"] = tls.system_ca_file()
    conninfo = psycopg.conninfo.make_conninfo("connect_timeout=30", **given)
    return Login(conninfo, None if is_local else mode == _VERIFIED)


def _from_variables() -> dict[str, Any]:
    return {name: os.environ[variable] for name, variable in _VARIABLES.items() if os.environ.get(variable)}


def _from_service(service: object) -> dict[str, str] | None:
    """Return the parameters of a service, from the first of libpq's files that has it, or None if none has."""
    if not service:
        return {}
    paths = [os.environ.get("PGSERVICEFILE") or _own_file(".pg_service.conf", on_windows=".pg_service.conf")]
    if "PGSYSCONFDIR" in os.environ:
        paths.append(str(Path(os.environ["PGSYSCONFDIR"], "pg_service.conf")))
    for path in paths:
        try:
            lines = [line.strip() for line in Path(path).read_text(encoding="utf-8", errors="replace").splitlines()]
        except OSError:
            continue
        if f"[{service}]" in lines:
            following = lines[lines.index(f"[{service}]") + 1 :]
            section = takewhile(lambda line: not line.startswith("["), following)
            pairs = [line.split("=", 1) for line in section if "=" in line]
            return dict(reversed(pairs))  # libpq keeps the first value of a name, unlike configparser
    return None


def _has_own_ca_file() -> bool:
    """Return whether the user has the file of CAs that libpq reads by default."""
    return os.path.isfile(_own_file(".postgresql/root.crt", on_windows="root.crt"))  # noqa: PTH113, home may be closed


def _own_file(in_home: str, *, on_windows: str) -> str:
    """Return the path of one of the files that libpq looks for in the user's folders."""
    if os.name == "nt":
        return str(Path(os.environ.get("APPDATA", ""), "postgresql", on_windows))
    return os.path.expanduser(f"~/{in_home}")  # noqa: PTH111, since a container's user may have no home
