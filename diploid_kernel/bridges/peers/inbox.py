"""Gives each peer's messages a turn, in order and in a chat of that peer's, until the peer's turns are used up."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from ...chat.chat import Chat
from ...chat.request import Request
from ...chat.sender import Sender
from ...errors import DiploidError, Unavailable
from ...home import private_folder
from ...journal.turn import Turn
from ...rpc import Json
from ...tools.tool import SERVER_NAME
from ...wording import clip, count
from ..remote import Remote
from .ledger import Message
from .options import PRIVATE_BLOCKS

if TYPE_CHECKING:
    from .peering import PeerBridge

T = TypeVar("T")

MOST_WAITING = 100
_LAST_WORDS = 15  # seconds that a stopping bridge leaves for turns to end and for answers to go out


class _Delivery(Remote):
    def __init__(self, bridge: "PeerBridge", sender: Sender, begun: Callable[[], object]) -> None:
        super().__init__(bridge.hub, sender)
        self._begun = begun

    def begin(self, turn: Turn, *, thoughts: bool) -> None:
        super().begin(turn, thoughts=thoughts)
        self._begun()


class Inbox:
    def __init__(self, bridge: "PeerBridge") -> None:
        self._bridge, self._hub, self._ledger = bridge, bridge.hub, bridge.ledger
        self._workers: dict[str, asyncio.Task[None]] = {}
        self._under_way: set[asyncio.Task[Any]] = set()
        self._is_closing = False
        self._held: set[str] = set()  # the peers of whom the user has been told so
        self._answering: dict[str, tuple[Turn | None, Message]] = {}  # by peer

    def take(self, message: Message) -> None:
        """It is on the disk when this returns."""
        peer = message.peer
        if len(self._ledger.waiting[peer]) >= MOST_WAITING:
            raise Unavailable(f"{MOST_WAITING} messages from {peer} are waiting. Send this again later.")
        message.text = self._hub.main.masker().data(message.text)
        self._ledger.received(message)
        self._bridge.note(f"← {peer}: {message.text}")
        self.look(peer)

    def look(self, peer: str) -> None:
        if peer not in self._workers or self._workers[peer].done():
            self._workers[peer] = self.spawn(self._work(peer))

    def spawn(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        """Work for a peer, which gets a moment to tell it when the bridge stops."""
        self._under_way.add(task := self._bridge.spawn(work))
        task.add_done_callback(self._under_way.discard)
        return task

    def answered_by(self, turn: Turn | None, peer: str) -> Message | None:
        """That peer's message, if this turn is for one."""
        running, message = self._answering.get(peer, (None, None))
        return message if running is turn else None

    async def close(self) -> None:
        """It looks again and again, since a turn that ends lets the next one begin."""
        self._is_closing, deadline = True, time.monotonic() + _LAST_WORDS
        while self._under_way and time.monotonic() < deadline:
            for running in filter(None, (chat.running for chat in self._hub.chats)):
                if (sender := running.audience.sender) and sender.bridge == self._bridge.name:
                    running.stop()
            await asyncio.sleep(0.02)

    async def _work(self, peer: str) -> None:
        bridge, waiting = self._bridge, self._ledger.waiting[peer]
        resume = f"/bridge {bridge.name} resume {peer}"
        while waiting and not self._is_closing and not self._hub.is_draining and bridge.knows(peer):
            if self._ledger.turns[peer] >= bridge.max_turns:
                notice = f"{peer} has had {count(bridge.max_turns, 'turn')} without you. To let it go on: {resume}"
                tell = bridge.note if peer in self._held else bridge.announce
                self._held.add(peer)
                return tell(notice)
            self._held.discard(peer)
            message = next(iter(waiting.values()))
            try:
                await self._deliver(message)
            except DiploidError as error:
                if message.id in waiting:
                    return bridge.announce(f"A message from {peer} has to wait. {error} Then run {resume}")
                bridge.note(str(error))

    async def _seclude(self, chat: Chat) -> None:
        """Its answer leaves unasked, and engines read their own folder without asking."""
        shared = self._bridge.options.get("share", ())
        chat.arguments["budget"] = {"caps": dict.fromkeys(set(PRIVATE_BLOCKS) - set(shared), 0)}
        empty = chat.journal.file.path.with_suffix(".folder")
        if chat.engines.folder != (folder := chat.folder if "folder" in shared else private_folder(empty)):
            async with chat.exclusive:
                chat.engines.folder = folder
                await chat.engines.stop_all()

    async def _deliver(self, message: Message) -> None:
        bridge, peer = self._bridge, message.peer
        chat = await self._hub.chat(bridge.chat_name(message))
        if not (is_private := chat is self._hub.main):
            await self._seclude(chat)

        def is_answer(call: Json) -> bool:
            is_send = call.get("ours") and call.get("name") == f"mcp__{SERVER_NAME}__{bridge.name}_send"
            is_due = message.wants_answer and not is_private and self.answered_by(view.turn, peer) is message
            return bool(is_send and is_due and call["input"]["agent"].lower() == peer)

        def begun() -> None:
            chat.journal.write()  # so that the message is always in one of the two files
            self._ledger.begun(message)
            self._answering[peer] = view.turn, message

        news = [f"Since the last turn here:\n{clip(text, 4000)}" for text in self._ledger.untold[peer]]
        request = Request(f"[{peer}] {message.text}", context=[*news, bridge.briefing(message, is_private=is_private)])
        view = _Delivery(bridge, bridge.sender(peer, answers_by=is_answer), begun)
        try:
            await self._hub.respond(chat, request, view)
        except DiploidError as error:
            if message.id in self._ledger.waiting[peer]:
                raise
            bridge.note(f"The turn for {peer} has failed. {error}")
        finally:
            self._answering.pop(peer, None)
        if not (turn := view.turn):
            return
        answer = ""
        if not message.is_answered and turn.stop_reason != "end_turn":
            answer = bridge.failure(message, turn.stop_reason or "interrupted")
        elif not message.is_answered and is_private:
            bridge.announce(f"On a message from {peer}, and not sent to it: {turn.final_segment}")
        elif not message.is_answered and message.wants_answer:
            answer = turn.final_segment
        bridge.outbox.put(message, answer)
