"""A throwaway authority, and a certificate from it that serves both ends of a loopback connection."""

import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Files(NamedTuple):
    authority: Path
    certificate: Path
    key: Path


def issue(folder):
    signer, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())

    def certificate(name, owner, *extensions):
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={each}") for each in ("authority", name))
        now, day = datetime.now(UTC), timedelta(days=1)
        builder = x509.CertificateBuilder(
            issuer, subject, owner.public_key(), x509.random_serial_number(), now - day, now + day
        ).add_extension(x509.SubjectKeyIdentifier.from_public_key(owner.public_key()), critical=False)
        for extension in extensions:
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)

    files = Files(folder / "ca.crt", folder / "tls.crt", folder / "tls.key")
    signing = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    files.authority.write_bytes(certificate("authority", signer, x509.BasicConstraints(True, None), signing))
    names = x509.SubjectAlternativeName([x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    signed_by = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    files.certificate.write_bytes(certificate("loopback", key, names, signed_by))
    files.key.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return files
