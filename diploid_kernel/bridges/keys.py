"""The keys that listeners ask for."""

import os
import secrets
from pathlib import Path

from ..errors import SettingsError
from ..home import write_private

_SHORTEST = 8


def shared_key(variable: str, file: Path) -> tuple[str, str]:
    """The key, and where the user finds it. Without the variable, one is made and kept."""
    if key := os.environ.get(variable, "").strip():
        where = variable
    else:
        if not file.exists():
            write_private(file, f"{secrets.token_urlsafe(32)}\n".encode())
        key, where = file.read_text("utf-8-sig").strip(), str(file)
    if len(key) < _SHORTEST:
        raise SettingsError(f"The key in {where} is too easy to guess. Use {_SHORTEST} characters or more.")
    return key, where
