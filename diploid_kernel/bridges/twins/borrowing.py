"""The peers' tools: which they are, and calling one."""

import asyncio
import json
import uuid
from contextlib import suppress
from typing import TYPE_CHECKING

import httpx

from ...errors import BridgeError, DiploidError
from ...loop import within
from ...rpc import Json
from ...wording import clip, duration
from ..peers.calling import fetch
from .peers import Peer
from .transports import post

if TYPE_CHECKING:
    from .bridge import Twins


async def describe_peers(twins: "Twins") -> str:
    await asyncio.gather(*(greet(twins, peer) for peer in twins.peers.values() if peer.url))
    paragraphs = []
    for peer in twins.peers.values():
        state = twins.ledger.facts.get(f"state {peer.id}", {})
        heading = f"{peer.name} at {peer.url or 'the shared file'}: {state.get('phase', 'not heard from')}"
        paragraphs.append(f"{heading}; {twins.standing(peer.id)}\nTools: {state.get('tools') or 'none announced'}")
    return "\n\n".join(paragraphs) or "There are no peers. Name them under bridges > twins > peers."


async def greet(twins: "Twins", peer: Peer) -> None:
    """Over HTTP, a twin like us answers our state with its own. twin-protocol's server only lists its tools."""
    with suppress(DiploidError):
        return _take_answer(twins, peer, await post(peer, twins.state(peer)))
    if peer.signs == "nothing":
        with suppress(DiploidError):
            _, answer = await fetch("GET", str(httpx.URL(peer.url).copy_with(path="/capabilities")))
            twins.reception.learn(peer, {"phase": "listening", **answer} if "tools" in answer else {})


async def borrow(twins: "Twins", name: str, tool: str, params: Json) -> str:
    peer, seconds, id = twins.peer(name), twins.options.get("timeout", 60), str(uuid.uuid4())
    masked = twins.hub.main.masker().value(params)
    request = twins.line("tool_request", peer, request_id=id, tool=tool, params=masked)
    waiting = twins.reception.awaited[peer.id, id] = asyncio.get_running_loop().create_future()
    twins.announce(f"→ {peer.name}: run {tool} {json.dumps(masked, ensure_ascii=False)}")
    try:
        if (answer := await twins.carry(peer, request, seconds)).get("type") == "tool_result":
            _take_answer(twins, peer, answer)
        line = await within(seconds, waiting)
    except TimeoutError:
        advice = "It may still run it. See /bridge twins for lines that were set aside."
        raise BridgeError(f"{peer.name} has given no result in {duration(seconds)}. {advice}") from None
    finally:
        del twins.reception.awaited[peer.id, id]
    if line.get("error"):
        raise BridgeError(f"{peer.name} reports a failure, in its own words: {clip(str(line['error']), 10_000)}")
    return clip(json.dumps(line.get("result"), ensure_ascii=False), twins.LONGEST_MESSAGE)


def _take_answer(twins: "Twins", peer: Peer, line: Json) -> None:
    if "signature" not in line:  # twin-protocol's server gives no name of its own
        line = {**line, "source": peer.name}
    try:
        if twins.reception.sender_of(line) is not peer or line["type"] not in ("tool_result", "state_update"):
            raise ValueError(f"it is no answer of {peer.name} to us")
        twins.reception.take(peer, line)
    except (ValueError, RecursionError) as error:
        twins.reception.set_aside(json.dumps(line).encode(), error)
        raise BridgeError(f"The answer from {peer.url} was set aside: {error}.") from None
