"""A mesh-peer-registry. Anyone may register any name there, so it is only where the vault learns of peers."""

import json
from urllib.parse import quote

from ...errors import BridgeError
from ...rpc import Json
from ..peers import signing
from ..peers.calling import check_private, fetch, is_loopback, refusal
from .vault import Peer

MOST_PEERS = 500


class Registry:
    def __init__(self, url: str, key: signing.PrivateKey, *, plain_http: bool) -> None:
        check_private(url, plain_http=plain_http)
        self.url, self._key, self._plain_http = url.rstrip("/"), key, plain_http

    async def register(self, us: Peer) -> None:
        status, holder = await fetch("GET", self.url + _path(us.name))
        if status == 200 and _key_of(holder) != us.key:
            raise BridgeError(f"The registry has {us.name} with another key. Set another name.")
        entry = {"name": us.name, "url": us.url, "role": us.role, "description": us.description}
        entry["public_key"] = signing.as_pem(us.key)
        await self._call("POST", "/register", signed=entry, body=json.dumps(entry).encode())

    async def deregister(self, name: str) -> None:
        await self._call("DELETE", _path(name), signed={"action": "deregister", "name": name})

    async def entries(self, name: str = "") -> list[Json]:
        if name:
            return [{**await self._call("GET", _path(name)), "name": name}]
        listed = (await self._call("GET", f"/peers?limit={MOST_PEERS + 1}")).get("peers")
        if not isinstance(listed, list) or not all(isinstance(entry, dict) for entry in listed):
            raise BridgeError(f"{self.url} does not answer as a registry does. Check the registry setting.")
        if len(listed) > MOST_PEERS:
            raise BridgeError(f"The registry has over {MOST_PEERS} peers. Name the one that you want.")
        return listed

    def peer(self, entry: Json) -> Peer:
        try:
            peer = Peer.checked(*map(entry.get, ("name", "url", "public_key", "role", "description")))
        except ValueError as error:
            raise BridgeError(str(error)) from None
        check_private(peer.url, plain_http=self._plain_http)
        if is_loopback(peer.url) and not is_loopback(self.url):
            raise BridgeError(f"A registry elsewhere may not point at this machine ({peer.url}). Use /bridge mesh add.")
        return peer

    async def _call(self, method: str, path: str, signed: Json | None = None, body: bytes = b"") -> Json:
        canonical = json.dumps(signed, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
        headers = {"X-Mesh-Signature": signing.sign(self._key, canonical)} if signed else {}
        status, answer = await fetch(method, self.url + path, body, headers)
        if status != 200:
            raise refusal("The registry", f"{method} {path}", status, answer)
        return answer


def _path(name: str) -> str:
    return f"/peers/{quote(name, safe='')}"


def _key_of(entry: Json) -> signing.PublicKey | None:
    try:
        return signing.public_key(entry.get("public_key"))
    except ValueError:
        return None
