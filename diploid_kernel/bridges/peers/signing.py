"""Ed25519 keys and signatures, in the forms that the mesh and twins formats use."""

import base64
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey as PrivateKey
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey as PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from ...errors import SettingsError
from ...home import write_private

__all__ = ["PrivateKey", "PublicKey"]

_RAW_SIZE = 32
_LARGEST_FILE = 16 * 1024


def sign(key: PrivateKey, content: bytes) -> str:
    return base64.b64encode(key.sign(content)).decode()


def is_signed(key: PublicKey, signature: Any, candidates: Iterable[bytes]) -> bool:
    """Whether it is that key's signature of any of them."""
    for content in candidates:
        with suppress(InvalidSignature, ValueError, TypeError):
            key.verify(base64.b64decode(signature, validate=True), content)
            return True
    return False


def public_key(given: Any) -> PublicKey:
    """From PEM, or from raw or DER bytes, plain or in base64. Its error completes "NAME …", as a setting's does."""
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        is_binary = isinstance(given, bytes) and (len(given) == _RAW_SIZE or given.startswith(b"\x30\x2a"))
        content = given if is_binary else _decoded(given, "PUBLIC")
        if len(content) == _RAW_SIZE:
            return PublicKey.from_public_bytes(content)
        if isinstance(key := serialization.load_der_public_key(content), PublicKey):
            return key
    raise ValueError("must be an Ed25519 public key, as PEM or base64.")


def read_public_key(path: Path) -> PublicKey:
    try:
        return public_key(_read(path))
    except ValueError as error:
        raise SettingsError(f"{path} {error}") from None


def read_private_key(path: Path) -> PrivateKey:
    content = _read(path)
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        der = _decoded(content, "PRIVATE") if b"-----BEGIN" in content else content
        if isinstance(key := serialization.load_der_private_key(der, None), PrivateKey):
            return key
    raise SettingsError(f"{path} must be an Ed25519 private key without a password, as PKCS8 in PEM or DER.")


def own_key(path: Path) -> PrivateKey:
    """It is made on first use."""
    if not path.exists():
        write_private(path, PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return read_private_key(path)


def as_pem(key: PublicKey) -> str:
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def as_base64(key: PublicKey) -> str:
    return base64.b64encode(key.public_bytes_raw()).decode()


def _decoded(given: Any, kind: str) -> bytes:
    """YAML folds the lines of a PEM block and editors change their ends, so white space counts for nothing."""
    text = given.decode("utf-8-sig") if isinstance(given, bytes) else str(given)
    bare = text.replace(f"-----BEGIN {kind} KEY-----", "").replace(f"-----END {kind} KEY-----", "")
    return base64.b64decode("".join(bare.split()), validate=True)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_LARGEST_FILE)
    except OSError as error:
        raise SettingsError(f"Cannot read the key {path}: {error.strerror}.") from None
