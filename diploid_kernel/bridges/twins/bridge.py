"""The twins bridge: messages, tools and a task board shared with other agents."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from ...chat.chat import Chat
from ...chat.report import Report
from ...errors import DiploidError, SettingsError, UsageError, suggest
from ...loop import aside
from ...rpc import Json
from ...settings import values
from ...tools.tool import Tool
from ...wording import count, one_line
from ..keys import shared_key
from ..peers import signing
from ..peers.calling import check_private
from ..peers.ledger import Message
from ..peers.options import PEER_OPTIONS
from ..peers.peering import Command, PeerBridge
from ..web import LISTENER_OPTIONS, Listener
from . import file, lines
from .board import Board
from .borrowing import describe_peers, greet
from .lending import offered
from .peers import Peer, load_peer, peer_options
from .reception import Reception
from .tools import twins_tools
from .transports import Receiver, encode, follow, post


class Twins(PeerBridge):
    name, title = "twins", "Twins"
    OPTIONS: ClassVar = {
        **PEER_OPTIONS,
        **LISTENER_OPTIONS,
        **dict.fromkeys(("file", "board"), values.text),
        "peers": peer_options,
        "tools": values.texts,
        "timeout": values.seconds,
        "signature": values.one_of(lines.SEPARATORS),
    }

    async def connect(self) -> None:
        options = self.options
        peers = (load_peer(name, given, self.path) for name, given in options.get("peers", {}).items())
        self.peers = {peer.id: peer for peer in peers}
        if self.own_name.lower() in self.peers:
            raise SettingsError(f"{self.own_name} is both our name and a peer's. Set bridges > twins > name.")
        for url in filter(None, (peer.url for peer in self.peers.values())):
            check_private(url, plain_http=self.plain_http)
        path = self.path(options.get("file", "outbox.jsonl"))
        self._file = path if "file" in options or not all(peer.url for peer in self.peers.values()) else None
        self.tasks = Board(self.path(options.get("board", str(path.with_name("shared_cognition.json")))))
        self.reception, self._phase, self._listener = Reception(self), "ready", None
        if self._file:
            file.append(self._file, encode(self.state()))
        if "port" in options or "host" in options:
            key, _ = shared_key("DIPLOID_TWINS_KEY", self.folder / "listener-key")
            routes = [("/(|twins|health|capabilities)", Receiver, {"twins": self, "key": key})]
            self._listener = Listener(routes, options, 3739)
        if self._file:
            self.spawn(follow(self, self._file))
        for peer in self.peers.values():
            if peer.url:
                self.spawn(greet(self, peer))

    async def disconnect(self) -> None:
        if self._listener:
            await self._listener.close()
        self._phase = "stopped"
        with suppress(DiploidError):
            await self._append(self.state())

    def status(self) -> str:
        places = " and ".join(str(place) for place in (self._file, self._listener and self._listener.url) if place)
        return (
            f"{self.own_name} listens at {places or 'no place'} and signs as {signing.as_base64(self.key.public_key())}"
        )

    def board(self) -> Report:
        report, reception = super().board(), self.reception
        if reception.asides:
            report.unsaved.append(f"{count(reception.asides, 'line')} set aside in {reception.aside}")
        if missing := [name for name in self.options.get("tools", ()) if name not in offered(self)]:
            report.unsaved.append(f"Not offered, since this chat has no such tool: {', '.join(missing)}")
        return report

    def tools(self, chat: Chat) -> list[Tool]:
        return twins_tools(self, chat)

    def commands(self) -> dict[str, Command]:
        return {
            "send PEER TEXT": self._send_for_user,
            **super().commands(),
            "peers": partial(describe_peers, self),
            "phase TEXT": self.set_phase,
            "board": partial(self.on_board, self.tasks.text),
            "assign NAME TEXT": lambda name, text: self.on_board(self.tasks.add, text, name),
            "task ID STATUS [RESULT]": partial(self.on_board, self.tasks.update),
        }

    def peer(self, name: str) -> Peer:
        if name.lower() not in self.peers:
            raise UsageError(f"There is no twin {one_line(name)}. {suggest(name, self.peers)}")
        return self.peers[name.lower()]

    def line(self, kind: str, peer: Peer | None, **fields: Any) -> Json:
        line = lines.compose(kind, self.own_name, peer.name if peer else "*", **fields)
        return lines.signed(lines.sealed(line), self.key, self.options.get("signature", "0.2"))

    def catalogue(self) -> Json:
        definitions = {name: tool.definition for name, tool in offered(self).items()}
        shown = {name: {"description": d["description"], "params": d["inputSchema"]} for name, d in definitions.items()}
        masked: Json = self.hub.main.masker().value(shown)
        return masked

    def state(self, peer: Peer | None = None) -> Json:
        return self.line("state_update", peer, state={"phase": self._phase, "tools": self.catalogue()})

    async def carry(self, peer: Peer, line: Json, seconds: float = 10) -> Json:
        """What came back at once, which over the file is nothing."""
        if peer.url:
            return await post(peer, line, seconds)
        await self._append(line)
        return {}

    async def set_phase(self, phase: str) -> str:
        self._phase = one_line(self.hub.main.masker().data(phase))
        await self._append(self.state())
        await asyncio.gather(*(greet(self, peer) for peer in self.peers.values() if peer.url))
        return f"Our phase is now: {self._phase}"

    async def on_board(self, work: Callable[..., str], *words: str) -> str:
        return await aside(partial(work, *map(self.hub.main.masker().data, words)))

    def knows(self, peer: str) -> bool:
        return peer in self.peers

    def briefing(self, message: Message, *, is_private: bool) -> str:
        if message.wants_answer:
            return f"You are the twin {self.own_name}. Your final text is sent back, unless you use twins_send."
        return f"You are the twin {self.own_name}. This is an answer, so your text is not sent back."

    async def answer(self, message: Message, text: str) -> None:
        await self._say(self.peer(message.peer), text, message, {"id": message.answer_id(self.own_name)})

    def failure(self, message: Message, reason: str) -> str:
        return f"Your message arrived, but its turn ended early ({reason})." * message.wants_answer

    async def send_for_agent(self, chat: Chat, name: str, text: str) -> str:
        answered, hint = self.spend_send(chat, (peer := self.peer(name)).id)
        await self._send(peer, text, answered)
        if answered:
            answered.is_answered = True
        return f"Sent to {peer.name}.{hint}"

    async def _send_for_user(self, name: str, text: str) -> str:
        self.attend((peer := self.peer(name)).id)
        await self._send(peer, text, None)
        return f"Sent to {peer.name}. To see what comes back: /bridge twins read {peer.name}"

    async def _send(self, peer: Peer, text: str, answered: Message | None) -> None:
        await self.transmit(peer.id, text, partial(self._say, peer, answered=answered), is_news=not answered)

    async def _say(self, peer: Peer, text: str, answered: Message | None, fields: Json | None = None) -> None:
        thread = {"reply_to": answered.id} if answered else {}
        await self.carry(peer, self.line("message", peer, payload={"text": text, **thread}, **fields or {}))

    async def _append(self, line: Json) -> None:
        if self._file:
            await aside(partial(file.append, self._file, encode(line)))
