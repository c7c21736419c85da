"""Logging in to Oracle, in the driver's thin or thick mode. An error names the setting that would help.

A `dsn` that leads to another machine and names no protocol means TLS, with which the driver verifies the server.
"""

import re
from pathlib import Path
from typing import Any, NamedTuple

import oracledb

from incremental_assets.core import errors
from incremental_assets.engines import tls

PROGRAM = "incremental-assets"
TLS_REMEDY = (
    "A server that is not local must show a certificate for its name, at its listener for TLS, which is often on port "
    "2484. Name the file of the CA that signed it, with SSL_CERT_FILE or as ewallet.pem in `wallet_location`. For a "
    "server without TLS, start `dsn` with `tcp://`."
)
UNVERIFIED = re.compile("CERTIFICATE_VERIFY_FAILED|DPY-600[26]")  # the CA; the distinguished name, the host's name

_NO_HANDSHAKE = re.compile(r"\[SSL|reset by peer|forcibly closed|DPY-4011")  # as from a listener without TLS
_NEEDS_THICK = re.compile("DPY-3001|DPY-3010|DPY-3015|ORA-12660")  # encryption, an old server, an old password


class Login(NamedTuple):
    """An open connection."""

    connection: oracledb.Connection
    verifies_server: bool | None  # None for a local one, and in thick mode


def log_in(settings: dict[str, Any], root: Path) -> Login:
    """Connect with a connection's settings. Folders start at `root`."""
    for folder in settings.keys() & {"config_dir", "wallet_location"}:
        settings[folder] = str(root / Path(settings[folder]).expanduser())
    if settings.pop("thick"):  # Oracle Client's own files say how it encrypts
        _start_client(settings.get("config_dir"))
        return Login(_connect(settings), None)

    wallet = settings.get("wallet_location")
    if wallet and not Path(wallet, "ewallet.pem").is_file():
        raise errors.AccessDenied(
            f"oracle: {wallet} has no ewallet.pem, the only wallet that the thin driver reads. "
            "Unzip the wallet there, or convert its ewallet.p12."
        )
    as_written = _parsed(settings, default_protocol="tcp")
    if all(tls.is_local(host or "") for host in _each(as_written.host)):
        return Login(_connect_thin(settings, assumes_tls=False), None)
    chosen = _parsed(settings, default_protocol="tcps")
    connection = _connect_thin(settings | {"protocol": "tcps"}, assumes_tls=chosen.protocol != as_written.protocol)
    return Login(connection, set(_each(chosen.protocol)) == {"tcps"} and all(_each(chosen.ssl_server_dn_match)))


def _start_client(config_dir: str | None) -> None:
    """Put this process into thick mode, unless it is there."""
    if not oracledb.is_thin_mode():
        return
    try:
        oracledb.init_oracle_client(config_dir=config_dir)
    except oracledb.Error as error:
        raise errors.DeclarationError(
            f"oracle: {error}\n`thick` needs Oracle Client on the library path. A process has one mode, so set "
            "it on every Oracle connection."
        ) from None


def _parsed(settings: dict[str, Any], *, default_protocol: str) -> oracledb.ConnectParams:
    """Return the driver's reading of `dsn`, which may be an alias."""
    folder = settings.get("config_dir")
    parameters: oracledb.ConnectParams = oracledb.ConnectParams(config_dir=folder, protocol=default_protocol)
    parameters.parse_connect_string(settings["dsn"])
    return parameters


def _each(parameter: Any) -> list[Any]:
    """Return a parameter's value for each address. The driver gives a list only where there are several."""
    return parameter if isinstance(parameter, list) else [parameter]


def _connect_thin(settings: dict[str, Any], *, assumes_tls: bool) -> oracledb.Connection:
    """Connect. Where the `dsn` did not ask for TLS, a broken handshake is no passing fault."""
    try:
        return _connect(settings)
    except oracledb.Error as error:
        cause = _NEEDS_THICK.search(str(error))
        if cause:
            raise errors.DeclarationError(
                f"oracle: {cause[0]}: this server needs what the thin driver lacks, such as Native Network Encryption. "
                "Install Oracle Client, and set `thick: true` on every Oracle connection."
            ) from None
        if assumes_tls and _NO_HANDSHAKE.search(str(error)) and not UNVERIFIED.search(str(error)):
            raise tls.UnverifiedServer(f"oracle: the server offers no TLS on this port.\n{TLS_REMEDY}") from None
        raise


def _connect(settings: dict[str, Any]) -> oracledb.Connection:
    return oracledb.connect(
        **settings,
        program=PROGRAM,
        stmtcachesize=0,  # a cached statement keeps the types of its first fetch
        expire_time=1,  # minutes between keepalives, lest a firewall drop the idle lock holder
    )
