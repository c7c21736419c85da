"""Logging in to Snowflake, with the settings and key formats of dagster-snowflake's `SnowflakeResource`."""

import base64
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives import serialization

from incremental_assets.core.errors import AccessDenied, DeclarationError

_APPLICATION = "incremental_assets"  # as the account's list of sessions shows us

# The parameters that our SQL depends on, which no user's parameter overrides.
_SESSION = {
    "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
    "TIMESTAMP_TYPE_MAPPING": "TIMESTAMP_NTZ",
    "TIMESTAMP_INPUT_FORMAT": "AUTO",
    "DATE_INPUT_FORMAT": "AUTO",
}

_SESSION_DEFAULTS = {
    "QUERY_TAG": "incremental-assets",
    "LOCK_TIMEOUT": 60,  # seconds; Snowflake's own default is twelve hours
    "ABORT_DETACHED_QUERY": True,  # a killed run's statement stops costing money
}


def connect_arguments(settings: dict[str, Any], root: Path) -> dict[str, Any]:
    """Return the arguments of `snowflake.connector.connect`. A key file's path starts at `root`."""
    arguments = dict(settings)
    secrets = arguments.keys() & {"password", "private_key", "private_key_path"}
    if len(secrets) > 1 or not (secrets or "authenticator" in arguments):
        raise DeclarationError(
            "snowflake: set one of `password`, `private_key` and `private_key_path`, or `authenticator`."
        )
    password = arguments.pop("private_key_password", None)
    try:
        if path := arguments.pop("private_key_path", None):
            arguments["private_key"] = _der((root / Path(path).expanduser()).read_bytes(), password)
        elif "private_key" in arguments:
            arguments["private_key"] = _der(arguments["private_key"].encode(), password)
    except (OSError, TypeError, ValueError) as error:
        raise AccessDenied(
            f"snowflake: cannot log in: {error}\nCheck the private key, which must be PEM or PEM in base64, "
            "and `private_key_password`."
        ) from None
    extra = arguments.pop("additional_snowflake_connection_args", {})
    theirs = {name.upper(): value for name, value in extra.get("session_parameters", {}).items()}
    pinned = {"autocommit": True, "timezone": "UTC", "session_parameters": _SESSION_DEFAULTS | theirs | _SESSION}
    return {"application": _APPLICATION, **arguments, **extra, **pinned}


def _der(key: bytes, password: str | None) -> bytes:
    """Return a key in PEM, or in PEM in base64, as the unencrypted DER that the connector takes."""
    pem = key if b"-----BEGIN" in key else base64.b64decode(key)
    private_key = serialization.load_pem_private_key(pem, None if password is None else password.encode())
    return private_key.private_bytes(
        serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
