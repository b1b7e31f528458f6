"""How a memory is kept and searched."""

from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from ..errors import SettingsError, suggest

_BACKENDS = ("local", "hindsight")


@dataclass(frozen=True)
class MemoryOptions:
    backend: Literal["local", "hindsight"] = "local"
    embeddings: bool | str = False  # a model's name, or True for the default
    url: str = ""  # Hindsight's; by default its usual port on this machine
    bank: str = ""  # by default named after the identity
    key: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if self.backend not in _BACKENDS:
            raise SettingsError(f"There is no memory backend {self.backend}. {suggest(str(self.backend), _BACKENDS)}")
        if not isinstance(self.embeddings, bool | str):
            raise SettingsError("Memory's embeddings must be true, false or the name of a model.")
        if self.backend != "hindsight":
            return
        if self.url and not _is_address(self.url):
            raise SettingsError("Hindsight's url must look like http://localhost:8888.")
        if len(self.bank.encode()) > 192:
            raise SettingsError("Hindsight's bank can have a name of at most 192 bytes.")
        if not (self.key.isascii() and self.key.strip().isprintable()):
            raise SettingsError("Hindsight's key has a character that HTTP cannot carry. Copy the key again.")


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
