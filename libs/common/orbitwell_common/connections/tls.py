"""Whom to trust, and who we are, on a TLS connection to a server."""

import ssl
from pathlib import Path

from orbitwell_common.domain.errors import CannotStart


def client_context(authority: Path | None, certificate: Path | None = None, key: Path | None = None) -> ssl.SSLContext:
    """The server's certificate and name are always verified: by `authority`, or else by the system's."""
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise CannotStart(f"{authority} cannot be used as a certificate authority: {_why(error)}.") from None
    if certificate is not None:
        try:
            # With no password given, OpenSSL would ask for one at the terminal.
            context.load_cert_chain(certificate, key, password="")
        except OSError as error:
            files = f"{certificate} and {key}" if key else certificate
            raise CannotStart(f"{files} cannot be used as a certificate and its key: {_why(error)}.") from None
    return context


def _why(error: OSError) -> str | None:
    return "it takes unencrypted PEM files that belong together" if isinstance(error, ssl.SSLError) else error.strerror
