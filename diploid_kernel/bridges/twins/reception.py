"""Checks each line that arrives, by file or HTTP, and acts on it or sets it aside."""

import asyncio
import json
import time
from collections import Counter
from typing import TYPE_CHECKING

from ...errors import DiploidError, Unavailable
from ...home import open_private
from ...rpc import Json
from ...wording import clip, one_line
from ..peers.ledger import Message
from . import lines
from .lending import lend
from .peers import Peer

if TYPE_CHECKING:
    from .bridge import Twins

STALE = 300  # seconds, after which nobody waits for a tool request any more
MOST_REQUESTS = 8  # of one peer at a time
_LARGEST_ASIDE = 16 * 2**20


class Repeat(ValueError):
    pass


class Reception:
    def __init__(self, twins: "Twins") -> None:
        self._twins, self._ledger = twins, twins.ledger
        self._requests: Counter[str] = Counter()
        self.awaited: dict[tuple[str, str], asyncio.Future[Json]] = {}  # our own requests, by peer and id
        self.aside = twins.folder / "set-aside.jsonl"
        self.asides = 0

    def sender_of(self, line: Json) -> Peer | None:
        """None if the line is not for us. Raises ValueError unless it is well formed and that peer's."""
        twins = self._twins
        lines.check_shape(line)
        is_for_us = (line.get("target") or "*").lower() in ("*", twins.own_name.lower())
        us = Peer(twins.own_name, twins.key.public_key())
        peer = us if line["source"].lower() == us.id else twins.peers.get(line["source"].lower())
        if not peer and is_for_us:
            raise ValueError(f"its source {one_line(line['source'])} is not among the peers")
        if peer:  # whomever it is for, since its target may be what was altered
            lines.check_signature(line, peer.key, peer.signs)
        return peer if is_for_us and peer is not us else None

    def take(self, peer: Peer, line: Json) -> None:
        """All but a tool request is done with when this returns."""
        twins, id = self._twins, lines.identity(line)
        if (peer.id, id) in self._ledger.seen:
            raise Repeat(f"it repeats an earlier line from {peer.name}")
        match line["type"]:
            case "message":
                if len(text := lines.text_of(line)) > twins.LONGEST_MESSAGE:
                    raise ValueError(f"its text has over {twins.LONGEST_MESSAGE:,} characters")
                is_reply = (line.get("payload") or {}).get("reply_to") or line.get("reply_to")
                return twins.inbox.take(Message(peer.id, id, text, wants_answer=not is_reply))
            case "tool_request":
                if (peer.signs != "nothing" or "timestamp" in line) and lines.age(line) > STALE:
                    raise ValueError(f"it asks for a tool, and its time is not within {STALE} seconds of ours")
            case "tool_result":
                waiting = self.awaited.get((peer.id, line["request_id"]))
                if not waiting or waiting.done():
                    raise ValueError("no request of ours waits for it")
                waiting.set_result(line)
            case "state_update":
                self.learn(peer, line["state"])
        self._ledger.saw(peer.id, id)

    def learn(self, peer: Peer, state: Json) -> None:
        masker, known = self._twins.hub.main.masker(), self._ledger.facts.get(f"state {peer.id}", {})
        told = {"phase": one_line(masker.data(str(state["phase"])))} if "phase" in state else {}
        if tools := next((state[name] for name in ("tools", "tools_exposed") if name in state), None):
            told["tools"] = clip(masker.data(json.dumps(tools, ensure_ascii=False)), 20_000)
        elif tools is not None:
            told["tools"] = ""
        self._ledger.keep(f"state {peer.id}", known | told)
        if told.get("phase") not in (None, known.get("phase")):
            self._twins.note(f"{peer.name} is {told['phase']}")

    async def serve(self, peer: Peer, request: Json) -> Json:
        """The line that answers a tool request."""
        twins, name, started = self._twins, request["tool"], time.monotonic()
        self._requests[peer.id] += 1
        try:
            if self._requests[peer.id] > MOST_REQUESTS:
                raise Unavailable(f"{MOST_REQUESTS} of your requests are under way. Send this again later.")
            result = await lend(twins, peer.id, name, request.get("params") or {})
            text, failed = clip(result.text, twins.LONGEST_MESSAGE), result.failed
        except DiploidError as error:
            text, failed = str(error), True
        finally:
            self._requests[peer.id] -= 1
        text = twins.hub.main.masker().data(text)
        twins.note(f"{peer.name} asked for {name}: {text if failed else 'done'}")
        ending = {"result": {}, "error": text} if failed else {"result": {"text": text}, "error": None}
        took = round((time.monotonic() - started) * 1000)
        return twins.line("tool_result", peer, request_id=request["request_id"], tool=name, **ending, execution_ms=took)

    def set_aside(self, content: bytes, reason: object) -> None:
        twins = self._twins
        self.asides += 1
        twins.note(f"Set aside a line: {str(reason).rstrip('.')}.")
        text = twins.hub.main.masker().data(content[: 2 * twins.LONGEST_MESSAGE].decode(errors="replace"))
        entry = {"at": round(time.time(), 3), "reason": twins.hub.main.masker().data(str(reason)), "line": text}
        try:
            if self.aside.exists() and self.aside.stat().st_size > _LARGEST_ASIDE:
                self.aside.replace(self.aside.with_suffix(".old"))
            with open(self.aside, "a", opener=open_private) as file:
                file.write(json.dumps(entry) + "\n")
        except OSError as error:
            twins.note(f"Cannot write {self.aside}: {error.strerror}.")
