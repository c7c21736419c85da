"""The rules of TLS that the engines share: a server that is not local is verified, by default by the system's CAs."""

import ipaddress
import ssl
from pathlib import Path

from incremental_assets.core.errors import AccessDenied

# Where Debian, Red Hat, and Alpine and macOS keep their CAs.
_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")


class UnverifiedServer(AccessDenied):
    """A server offers no TLS, or a certificate that no known CA has signed for its name."""


def is_local(host: str) -> bool:
    """Return whether a host is this machine by its very spelling: `localhost`, a loopback address or a Unix socket.

    No name is looked up, since whoever could pose as the server could forge that answer too.
    """
    if host.lower() in ("", "localhost") or host.startswith(("/", "@")):
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def system_ca_file() -> str:
    """Return the file of the CAs that this machine trusts, which SSL_CERT_FILE may name, or else Mozilla's list."""
    for path in (ssl.get_default_verify_paths().cafile, *_BUNDLES):
        if path and Path(path).is_file():
            return path
    import certifi

    return certifi.where()
