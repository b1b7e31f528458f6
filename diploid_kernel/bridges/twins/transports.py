"""The two roads for a line: the shared file, and HTTP."""

import asyncio
import json
import secrets
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import DiploidError, Unavailable, UsageError
from ...loop import aside
from ...rpc import Json
from ..peers.calling import fetch, refusal
from ..web import JsonHandler, Rejection
from . import file
from .lines import LONGEST_LINE
from .peers import Peer
from .reception import Repeat

if TYPE_CHECKING:
    from .bridge import Twins

_PACE = 0.1


def encode(line: Json) -> bytes:
    if len(content := json.dumps(line).encode()) > LONGEST_LINE:
        raise UsageError(f"A line may have {LONGEST_LINE // 2**20} MB. Send less.")
    return content


async def follow(twins: "Twins", path: Path) -> None:
    """It polls, since a shared folder is often on a network, where nothing announces a change."""
    problem = ""
    while True:
        mark = twins.ledger.facts.get(f"read {path}", file.START)
        try:
            found, moved = await aside(partial(file.read, path, mark))
            for each in found:
                _take_from_file(twins, path, each)
                await asyncio.sleep(0)
            twins.ledger.keep(f"read {path}", moved)
            problem = ""
        except DiploidError as error:
            if problem != str(error):
                twins.note(problem := str(error))
            moved = mark
        await asyncio.sleep(_PACE if moved == mark else 0)


def _take_from_file(twins: "Twins", path: Path, found: file.Line) -> None:
    async def answer(peer: Peer, request: Json) -> None:
        await aside(partial(file.append, path, encode(await reception.serve(peer, request))))

    reception, (torn, whole, line) = twins.reception, found
    if torn:
        reception.set_aside(torn, "it is over 2 MB" if len(torn) > LONGEST_LINE else "it is torn, or no JSON object")
    try:
        if line is not None and (peer := reception.sender_of(line)):
            reception.take(peer, line)
            if line["type"] == "tool_request":
                twins.inbox.spawn(answer(peer, line))
    except (ValueError, RecursionError, Unavailable) as error:
        reception.set_aside(whole, error)


async def post(peer: Peer, line: Json, seconds: float = 10) -> Json:
    status, answer = await fetch("POST", peer.url, encode(line), seconds=seconds)
    if status // 100 != 2 and (status, line["type"]) != (409, "message"):  # it has that one already
        raise refusal(peer.name, f"the {line['type']}", status, answer)
    return answer


class Receiver(JsonHandler):
    """A signature stands for the listener's key, which only what is unsigned needs."""

    def initialize(self, twins: "Twins", key: str) -> None:
        self._twins, self._key = twins, key

    def get(self, path: str) -> None:
        self._require_key()
        if path == "health":
            return self.send({"status": "alive", "protocol": "Twins Protocol v0.2", "transport": "HTTP"})
        self.send({"agent": self._twins.own_name, "transport": "HTTP", "tools": self._twins.catalogue()})

    async def post(self, path: str) -> None:
        twins, content = self._twins, self.request.body
        if len(content) > LONGEST_LINE:
            raise Rejection(413, "A line may have 2 MB.")
        if (line := self.body).get("type") == "ping":
            self._require_key()
            return self.send({"type": "pong"})
        twins.hub.check_available()
        try:
            if not (peer := twins.reception.sender_of(line)):
                raise ValueError(f"it is not for {twins.own_name}")
            if not peer.key or "signature" not in line:
                self._require_key()
            twins.reception.take(peer, line)
        except (ValueError, RecursionError) as error:
            twins.reception.set_aside(content, error)
            raise Rejection(409 if isinstance(error, Repeat) else 400, f"It was set aside: {error}.") from None
        if line["type"] == "tool_request":
            await asyncio.wait([serving := twins.inbox.spawn(twins.reception.serve(peer, line))])
            if serving.cancelled():
                raise Unavailable("The bridge has been stopped.")
            self.send(serving.result())
        elif line["type"] == "state_update":
            self.send(twins.state(peer))
        else:
            self.send({"status": "accepted"}, 202)

    def _require_key(self) -> None:
        """twin-protocol's client cannot set a header, so the key may be in the address."""
        if not secrets.compare_digest(self.get_query_argument("key", "").encode(), self._key.encode()):
            self.require_key(self._key)
