"""The peers whom we know, each with its address and its pinned key, in the mesh's own file layout."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ...errors import BridgeError, SettingsError, UsageError, suggest
from ...home import write_private
from ...textfiles import listing, read_text
from ..peers import signing
from ..peers.calling import address
from ..peers.options import NAME

_FILE = "identity.yaml"


@dataclass(frozen=True)
class Peer:
    name: str
    url: str
    key: signing.PublicKey
    role: str = "agent"
    description: str = ""

    @classmethod
    def checked(cls, name: Any, url: Any, key: Any, role: Any = "", description: Any = "") -> "Peer":
        """Raises ValueError."""
        if not isinstance(name, str) or not NAME.fullmatch(name):
            raise ValueError("Its name must have up to 128 ASCII letters, digits and _ . : -")
        parsed: list[Any] = []
        for label, parse, value in ("url", address, url), ("public_key", signing.public_key, key):
            try:
                parsed.append(parse(value))
            except ValueError as error:
                raise ValueError(f"Its {label} {error}") from None
        return cls(name.lower(), parsed[0], parsed[1], str(role or "agent")[:100], str(description or "")[:500])


class Vault:
    """It is read afresh each time, since people and other programs edit it."""

    def __init__(self, root: Path) -> None:
        self.folder = root / "mesh" / "agents"

    def names(self) -> list[str]:
        return sorted(name for name, folder in listing(self.folder).items() if os.path.isfile(f"{folder}/{_FILE}"))

    def find(self, name: str) -> Peer | None:
        if not (path := self._path(name)):
            return None
        match entry := _read(path):
            case {"transports": {"hermes_webhook": {"url": url, "auth": {"public_key": str(key)}}}}:
                try:
                    return Peer.checked(name, url, os.path.expandvars(key), entry.get("role"), entry.get("description"))
                except ValueError as error:
                    raise SettingsError(f"{path} cannot be used. {error}") from None
        raise SettingsError(f"{path} needs url and auth > public_key under transports > hermes_webhook.")

    def get(self, name: str) -> Peer:
        if peer := self.find(name):
            return peer
        advice = "Pin its key with /bridge mesh sync NAME, or /bridge mesh add NAME URL KEY."
        raise UsageError(f"There is no peer {name[:128]} in the vault. {suggest(name, self.names(), otherwise=advice)}")

    def pin(self, peer: Peer) -> str:
        """What became of it. A name keeps the first key that it came with."""
        if (known := self.find(peer.name)) and known.key != peer.key:
            advice = f"If you know why, run /bridge mesh forget {peer.name} first."
            raise BridgeError(f"The vault has another key for {peer.name}, and keeps it. {advice}")
        if known and known.url == peer.url:
            return "known already"
        if path := self._path(peer.name):
            entry = _read(path)
            entry["transports"]["hermes_webhook"]["url"] = peer.url
        else:
            auth = {"public_key": signing.as_pem(peer.key)}
            webhook = {"protocol": "hermes-webhook", "url": peer.url, "auth": auth}
            entry = {"id": peer.name, "name": peer.name, "description": peer.description, "role": peer.role}
            entry["transports"] = {"hermes_webhook": webhook}
        path = path or self.folder / peer.name / _FILE
        try:
            write_private(path, yaml.safe_dump(entry, sort_keys=False).encode())
        except OSError as error:
            raise BridgeError(f"Cannot write {path}: {error.strerror}.") from None
        return f"moved to {peer.url}" if known else f"pinned with the key {signing.as_base64(peer.key)}"

    def forget(self, name: str) -> None:
        if not (path := self._path(name)):
            raise UsageError(f"There is no peer {name} in the vault. {suggest(name, self.names())}")
        path.unlink()

    def _path(self, name: str) -> Path | None:
        """From the listing, so that no name can lead out of the vault."""
        folder = listing(self.folder).get(name.lower())
        return Path(folder, _FILE) if folder and Path(folder, _FILE).is_file() else None


def _read(path: Path) -> Any:
    try:
        return yaml.safe_load(read_text(str(path)))
    except (yaml.YAMLError, ValueError, RecursionError):
        raise SettingsError(f"{path} is not valid YAML. Correct it, or remove it and pin the peer again.") from None
