"""A private CA, and a server's certificate that it has signed."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Certificates(NamedTuple):
    """The paths of the files, in PEM."""

    ca: Path
    certificate: Path
    key: Path


def issue(folder, host):
    """Write a CA's certificate into `folder`, and a certificate and key for the name `host`."""
    ca_key = ec.generate_private_key(ec.SECP256R1())
    key = ec.generate_private_key(ec.SECP256R1())

    def sign(subject, public_key, extension):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=_name("A test's CA"),
            subject_name=_name(subject),
            public_key=public_key,
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=1),
        )
        signed = builder.add_extension(extension, critical=False).sign(ca_key, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM)

    files = Certificates(Path(folder, "ca.pem"), Path(folder, "server.pem"), Path(folder, "server.key"))
    files.ca.write_bytes(sign("A test's CA", ca_key.public_key(), x509.BasicConstraints(ca=True, path_length=None)))
    files.certificate.write_bytes(sign(host, key.public_key(), x509.SubjectAlternativeName([x509.DNSName(host)])))
    files.key.write_bytes(
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    files.key.chmod(0o600)
    return files


def _name(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])
