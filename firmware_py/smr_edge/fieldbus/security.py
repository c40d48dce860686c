"""The certificates and the password of a secured OPC UA channel."""

import os
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

from asyncua import Client, ua
from asyncua.crypto import cert_gen, security_policies
from asyncua.crypto.uacrypto import CertProperties
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from smr_edge.config.fieldbus import Security
from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing

_WARN_BEFORE_EXPIRY = timedelta(days=30)
_VALID_DAYS = 3650  # nobody is on site to renew it
_MODES = {"sign": ua.MessageSecurityMode.Sign, "sign_and_encrypt": ua.MessageSecurityMode.SignAndEncrypt}


class Credentials:
    """The box's certificate and key, the server's certificate, and the login.

    They are read once at the start, so every reconnect uses the same. The box's are made if they are missing.
    """

    def __init__(self, security: Security) -> None:
        self._security = security
        self._server = _certificate(security.server_certificate)
        self._login = _login(security)
        if not security.certificate.exists() and not security.private_key.exists():
            make_certificate(
                security.certificate, security.private_key, f"urn:{socket.gethostname()}:smr-edge"
            )
        self._own = _certificate(security.certificate)
        self._key = _private_key(security.private_key, self._own)
        self._uri = _application_uri(security.certificate, self._own)
        self._expiries = (
            (self._own.not_valid_after_utc, security.certificate),
            (self._server.not_valid_after_utc, security.server_certificate),
        )

    async def apply(self, client: Client) -> None:
        """Set a client's security policy, certificates and login, before it connects."""
        client.application_uri = self._uri
        await client.set_security(
            getattr(security_policies, f"SecurityPolicy{self._security.policy}"),
            CertProperties(self._own.public_bytes(Encoding.DER), "der"),
            CertProperties(self._key, "pem"),
            server_certificate=CertProperties(self._server.public_bytes(Encoding.DER), "der"),
            mode=_MODES[self._security.mode],
        )
        if self._login:
            client.set_user(self._login[0])
            client.set_password(self._login[1])

    def expiry_warning(self) -> str | None:
        """A message if either certificate has expired or soon will."""
        expiry, path = min(self._expiries)
        now = datetime.now(UTC)
        if now < expiry - _WARN_BEFORE_EXPIRY:
            return None
        return f"the certificate {path.name} {'expires' if now < expiry else 'expired'} on {expiry:%Y-%m-%d}"


def make_certificate(certificate: Path, private_key: Path, uri: str, days: int = _VALID_DAYS) -> None:
    """Write a self-signed application certificate, and its key, which only the owner may read."""
    key = cert_gen.generate_private_key()
    signed = _self_signed(key, uri, days)
    with replacing(certificate) as new_certificate, replacing(private_key) as new_key:
        new_key.touch(mode=0o600)
        new_key.write_bytes(cert_gen.dump_private_key_as_pem(key))
        new_certificate.write_bytes(signed.public_bytes(Encoding.DER))


def _self_signed(key: RSAPrivateKey, uri: str, days: int) -> x509.Certificate:
    """A certificate after section 6.2.2 of OPC 10000-6. asyncua's generator would mark it as a CA's."""
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "smr-edge")])
    now = datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=True,
        key_encipherment=True,
        data_encipherment=True,
        key_cert_sign=True,  # required of a self-signed one
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    extensions = [
        x509.BasicConstraints(ca=False, path_length=None),
        usage,
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectAlternativeName(
            [x509.UniformResourceIdentifier(uri), x509.DNSName(socket.gethostname())]
        ),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()),
    ]
    builder = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
    )
    # A day's grace, for a PLC whose clock is behind or in another time zone.
    builder = builder.not_valid_before(now - timedelta(days=1)).not_valid_after(now + timedelta(days=days))
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(key, SHA256())


def _contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _certificate(path: Path) -> x509.Certificate:
    raw = _contents(path)
    load = x509.load_pem_x509_certificate if b"-----BEGIN" in raw else x509.load_der_x509_certificate
    try:
        return load(raw)
    except ValueError:
        raise InputError(f"{path}: not an X.509 certificate in DER or PEM") from None


def _private_key(path: Path, certificate: x509.Certificate) -> bytes:
    raw = _contents(path)
    try:
        key = load_pem_private_key(raw, None)
    except (TypeError, ValueError):
        raise InputError(f"{path}: not an unencrypted private key in PEM") from None
    if key.public_key() != certificate.public_key():
        raise InputError(f"{path}: not the key of this box's certificate")
    return raw


def _application_uri(path: Path, certificate: x509.Certificate) -> str:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        return names.get_values_for_type(x509.UniformResourceIdentifier)[0]
    except (x509.ExtensionNotFound, IndexError):
        raise InputError(f"{path}: names no application URI, which OPC UA requires") from None


def _login(security: Security) -> tuple[str, str] | None:
    if security.credentials_file:
        source = str(security.credentials_file)
        text = _contents(security.credentials_file).decode("utf-8-sig", errors="replace")
    elif security.credentials_env:
        source, text = f"${security.credentials_env}", os.environ.get(security.credentials_env, "")
    else:
        return None
    user, _, password = text.strip("\r\n").partition(":")
    if not user or not password or "\n" in user + password:
        raise InputError(f"{source}: expected one line, USER:PASSWORD")
    return user, password
