"""Tells the recordings that were made under this DIPLOID_HOME from anyone else's."""

import hmac
import os

from ..home import home, write_private


def signature(checksum: str, key: bytes) -> str:
    return hmac.digest(key, checksum.encode(), "sha256").hex()[:32]


def signing_key() -> bytes:
    """Empty if it can be neither read nor made. Unsigned, a recording only needs approval."""
    path = home() / "recording.key"
    try:
        if not path.exists():
            write_private(draft := path.with_name(f"recording.{os.urandom(8).hex()}"), os.urandom(32))
            try:
                os.link(draft, path)  # fails if another kernel was first, and may have signed with its own already
            except OSError:
                if not path.exists():  # the file system has no links
                    draft.replace(path)
            draft.unlink(missing_ok=True)
        return path.read_bytes()
    except OSError:
        return b""
