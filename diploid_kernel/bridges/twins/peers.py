"""The peers that the settings name, and their keys."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import SettingsError
from ...rpc import Json
from ...settings import values
from ..peers import signing
from ..peers.calling import address
from ..peers.options import peer_name
from .lines import SIGNS

_OPTIONS = {"key": signing.public_key, "key_file": values.text, "url": address, "signs": values.one_of(SIGNS)}


@dataclass(frozen=True)
class Peer:
    name: str  # as it spells it
    key: signing.PublicKey | None
    url: str = ""
    signs: str = "content"

    @property
    def id(self) -> str:
        return self.name.lower()


def peer_options(value: Any) -> dict[str, Json]:
    """Each has its options, or only its key, or only its name."""
    parsed = {}
    for name, given in (value if isinstance(value, dict) else dict.fromkeys(values.texts(value), "")).items():
        try:
            parsed[peer_name(name)] = values.fields(_OPTIONS, given if isinstance(given, dict) else {"key": given})
        except ValueError as error:
            raise ValueError(f"> {name} {error}") from None
    return parsed


def load_peer(name: str, options: Json, locate: Callable[[str], Path]) -> Peer:
    signs, key = options.get("signs", "content"), options.get("key")
    file = locate(options.get("key_file", f"~/.twins/{name}/identity.pub"))
    if not key and ("key_file" in options or file.exists()):
        key = signing.read_public_key(file)
    if not key and signs != "nothing":
        raise SettingsError(f"The twin {name} has no key. Set its key or key_file, or put the key in {file}.")
    return Peer(name, key, options.get("url", ""), signs)
