"""Who is on the mesh: what the commands and the tools do with the vault and the registry."""

from typing import TYPE_CHECKING

from ...errors import DiploidError, SettingsError, UsageError
from ...wording import count, one_line
from ..peers import signing
from ..peers.calling import check_private
from .registry import Registry
from .vault import Peer

if TYPE_CHECKING:
    from .bridge import Mesh


class Directory:
    def __init__(self, mesh: "Mesh") -> None:
        self._mesh, self._vault = mesh, mesh.vault
        url = mesh.options.get("registry")
        self._registry = Registry(url, mesh.key, plain_http=mesh.plain_http) if url else None

    @property
    def registry(self) -> Registry:
        if not self._registry:
            raise SettingsError("No registry is set. Set bridges > mesh > registry, or use /bridge mesh add.")
        return self._registry

    async def peers(self) -> str:
        return "\n".join(map(self._line, self._others())) or "The vault has no peers."

    async def join(self) -> str:
        mesh, options = self._mesh, self._mesh.options
        about = options.get("role", "agent"), options.get("description", "")
        us = Peer(mesh.own_name, mesh.url, mesh.key.public_key(), *about)
        self._vault.pin(us)
        if self._registry:
            await self._registry.register(us)
        return f"{us.name} is in the vault{' and the registry' * bool(self._registry)}, at {us.url}."

    async def leave(self) -> str:
        await self.registry.deregister(self._mesh.own_name)
        return f"{self._mesh.own_name} has left the registry. Peers that have pinned it can still reach it."

    async def sync(self, name: str = "") -> str:
        lines = []
        for entry in await self.registry.entries(name):
            if (listed := one_line(str(entry.get("name")), 128)).lower() == self._mesh.own_name:
                continue
            try:
                lines.append(f"{listed}: {self._vault.pin(self.registry.peer(entry))}")
            except DiploidError as error:
                if name:
                    raise
                lines.append(f"{listed}: left out. {error}")
        return "\n".join(lines) or "The registry has no other peers."

    async def add(self, name: str, url: str, key: str) -> str:
        try:
            peer = Peer.checked(name, url, key)
        except ValueError as error:
            raise UsageError(f"The peer was not added. {error}") from None
        check_private(peer.url, plain_http=self._mesh.plain_http)
        return f"{peer.name}: {self._vault.pin(peer)}"

    async def forget(self, name: str) -> str:
        self._vault.forget(name)
        self._mesh.chat_map.forget(name)
        return f"{name} is out of the vault, so its messages are refused."

    async def health(self) -> str:
        mesh, standing = self._mesh, "none is set"
        if self._registry:
            try:
                (entry,) = await self._registry.entries(mesh.own_name)
                listed = self._registry.peer(entry)
                is_right = (listed.url, listed.key) == (mesh.url, mesh.key.public_key())
                standing = "lists us" if is_right else "lists another address or key under our name"
            except DiploidError as error:
                standing = str(error)
        key = signing.as_base64(mesh.key.public_key())
        vault = f"{count(len(self._others()), 'peer')} in {self._vault.folder}"
        return f"Name: {mesh.own_name}\nAddress: {mesh.url}\nPublic key: {key}\nVault: {vault}\nRegistry: {standing}"

    def _others(self) -> list[str]:
        return [name for name in self._vault.names() if name != self._mesh.own_name]

    def _line(self, name: str) -> str:
        try:
            peer = self._vault.get(name)
        except DiploidError as error:
            return f"{name}: {error}"
        about = one_line(f"{peer.role} {peer.description}", 200)
        return f"{name} ({about}) at {peer.url}: {self._mesh.standing(name)}"
