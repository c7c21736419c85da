"""Logging in to MySQL: turning a URL into PyMySQL's arguments."""

import ssl
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from incremental_assets.core.errors import DeclarationError
from incremental_assets.engines import tls

_OPTIONS = ("ssl_mode", "ssl_ca", "ssl_cert", "ssl_key", "unix_socket")
_SSL_MODES = ("disabled", "required", "verify_ca", "verify_identity")


def connect_arguments(settings: dict[str, Any], root: Path) -> dict[str, Any]:
    """Return the arguments of `pymysql.connect`. Paths start at `root`."""
    try:
        url = urlsplit(settings["url"])
        if url.scheme not in ("mysql", "mariadb") or not url.hostname:
            raise ValueError
        port = url.port or 3306
    except ValueError:
        raise DeclarationError(
            "mysql: write `url` as mysql://user@host:3306/database, with %-escapes for any sign in a password."
        ) from None
    options = {name.lower().replace("-", "_"): value for name, value in parse_qsl(url.query)}
    if options.keys() - set(_OPTIONS):  # not named, since it could be a piece of a password
        raise DeclarationError(f"mysql: `url` has an unknown option. Use any of {', '.join(_OPTIONS)}.")
    mode = options.pop("ssl_mode", _default_ssl_mode(url.hostname, options))
    paths = {name: str(root / Path(path).expanduser()) for name, path in options.items()}
    arguments = {
        "host": url.hostname,
        "port": port,
        "unix_socket": paths.get("unix_socket"),
        "user": unquote(url.username or "") or None,
        "password": (settings.get("password") or unquote(url.password or "")).encode(),  # or it is sent as Latin-1
        "database": unquote(url.path.lstrip("/")) or None,
        "charset": "utf8mb4",
        "autocommit": None,  # any other value would be SET for the session
        "connect_timeout": 30,
        "program_name": "incremental-assets",
    }
    if mode:
        arguments |= _encryption(mode.lower(), paths)
    return arguments


def verifies_server(arguments: dict[str, Any]) -> bool | None:
    """Return whether a login with these arguments verifies the server's name, or None if the server is local."""
    if _is_local(arguments["host"], arguments):
        return None
    return "ssl" in arguments and bool(arguments["ssl"].check_hostname)


def _is_local(host: str, options: dict[str, Any]) -> bool:
    return bool(options.get("unix_socket")) or tls.is_local(host)


def _default_ssl_mode(host: str, options: dict[str, str]) -> str | None:
    """Return the `ssl_mode` that a URL's host and certificates call for, or None to leave it to the driver."""
    if "ssl_ca" in options or not _is_local(host, options):
        return "verify_identity"
    if "ssl_cert" in options:
        return "required"
    return None


def _encryption(mode: str, paths: dict[str, str]) -> dict[str, Any]:
    """Return the driver's arguments for an `ssl_mode`."""
    if mode not in _SSL_MODES:
        raise DeclarationError(f"mysql: {mode!r} is no `ssl_mode`. Use one of {', '.join(_SSL_MODES)}.")
    if mode == "disabled":
        return {"ssl_disabled": True}
    try:
        context = ssl.create_default_context(cafile=paths.get("ssl_ca"))
        if "ssl_cert" in paths:
            context.load_cert_chain(paths["ssl_cert"], paths.get("ssl_key"))
    except OSError as error:
        raise DeclarationError(f"mysql: cannot read `ssl_ca`, `ssl_cert` or `ssl_key`: {error}") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 sets it, and MySQL's own certificates fail it
    context.check_hostname = mode == "verify_identity"
    context.verify_mode = ssl.CERT_NONE if mode == "required" else ssl.CERT_REQUIRED
    return {"ssl": context}
