"""The mesh bridge: threads of signed messages with other agents."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

from ...chat.chat import Chat
from ...errors import UsageError
from ...rpc import Json
from ...settings import values
from ...tools.tool import Tool
from ..peers import signing
from ..peers.calling import address, check_private
from ..peers.ledger import Message
from ..peers.options import PEER_OPTIONS
from ..peers.peering import Command, PeerBridge
from ..web import LISTENER_OPTIONS, Listener
from .chatmap import ChatMap
from .directory import Directory
from .envelope import Envelope, failure_notice
from .tools import mesh_tools
from .vault import Vault
from .webhook import PATHS, Receiver, post

DEFAULT_PORT = 4100

_ON_REPLY = {
    "yes": "It wants an answer. Your final text is sent as that, unless you answer with mesh_send.",
    "no": "It wants no answer, and your text is not sent.",
    "end": "It closes the thread. Nothing can be sent back.",
}
_IN_PRIVATE = "It wants an answer. Your text is only for the user: answer with mesh_send, which needs their approval."


class Mesh(PeerBridge):
    name, title = "mesh", "Mesh"
    OPTIONS: ClassVar = {
        **PEER_OPTIONS,
        **LISTENER_OPTIONS,
        **dict.fromkeys(("url", "registry"), address),
        **dict.fromkeys(("vault", "role", "description"), values.text),
    }

    async def connect(self) -> None:
        self.own_name = self.own_name.lower()
        self.vault = Vault(self.path(self.options.get("vault", str(self.folder))))
        self.chat_map, self.directory = ChatMap(self.ledger, self.vault), Directory(self)
        self._listener = Listener([(path, Receiver, {"mesh": self}) for path in PATHS], self.options, DEFAULT_PORT)
        self.url: str = self.options.get("url", self._listener.url + PATHS[0])

    async def disconnect(self) -> None:
        await self._listener.close()

    def status(self) -> str:
        return f"{self.own_name} is at {self.url} and signs as {signing.as_base64(self.key.public_key())}"

    def tools(self, chat: Chat) -> list[Tool]:
        return mesh_tools(self, chat)

    def commands(self) -> dict[str, Command]:
        return {
            "send PEER TEXT": partial(self._send_for_user, action="do", reply="yes"),
            "tell PEER TEXT": partial(self._send_for_user, reply="no"),
            "end PEER TEXT": partial(self._send_for_user, reply="end"),
            **super().commands(),
            "peers": self.directory.peers,
            "health": self.directory.health,
            "join": self.directory.join,
            "leave": self.directory.leave,
            "sync [PEER]": self.directory.sync,
            "add PEER URL KEY": self.directory.add,
            "forget PEER": self.directory.forget,
            "chats": self.chat_map.text,
            "map PEER[/SESSION] CHAT": self.chat_map.add,
            "unmap PEER[/SESSION]": self.chat_map.remove,
        }

    def receive(self, envelope: Envelope) -> bool:
        """False for a repeat. Raises ValueError for what will never be taken."""
        peer = envelope.sender.lower()
        if (peer, envelope.id) in self.ledger.seen:
            return False
        if len(envelope.body) > self.LONGEST_MESSAGE:
            raise ValueError(f"A message may have {self.LONGEST_MESSAGE:,} characters.")
        if envelope.is_notice:
            notice = self.hub.main.masker().data(f"Notice from {peer} about {envelope.ref}: {envelope.body}")
            self.ledger.remark(peer, notice)
            self.ledger.saw(peer, envelope.id)
            self.announce(notice)
            return True
        if self._is_closed(peer, envelope.ref):
            raise ValueError(f"THREAD_CLOSED: {envelope.ref}")
        self.hub.check_available()
        details = {name: getattr(envelope, name) for name in ("action", "reply", "session", "from_session")}
        self.inbox.take(Message(peer, envelope.id, envelope.body, envelope.reply == "yes", details))
        self._close_if_last(peer, envelope)
        return True

    def knows(self, peer: str) -> bool:
        return peer in self.vault.names()

    def chat_name(self, message: Message) -> str | None:
        return self.chat_map.chat_name(message, super().chat_name(message))

    def briefing(self, message: Message, *, is_private: bool) -> str:
        purpose = "asks you to do something" if message.details["action"] == "do" else "informs you"
        on_reply = _IN_PRIVATE if is_private and message.wants_answer else _ON_REPLY[message.details["reply"]]
        return f"You are {self.own_name} on a mesh of agents. This one {purpose}. {on_reply}"

    async def answer(self, message: Message, text: str) -> None:
        fields = {"id": message.answer_id(self.own_name), **_thread(message)}
        await self._post(self._envelope(message.peer, text, fields))

    def failure(self, message: Message, reason: str) -> str:
        return failure_notice("internal-error", f"The message arrived, but its turn ended early ({reason}).")

    async def send_for_agent(self, chat: Chat, name: str, text: str, fields: Json) -> str:
        answered, hint = self.spend_send(chat, peer := self.vault.get(name).name)
        id = await self._send(chat, peer, text, fields, answered)
        if answered:
            answered.is_answered = True
        return f"Delivered as {id}.{hint}"

    async def _send_for_user(self, name: str, text: str, **fields: str) -> str:
        self.attend(peer := self.vault.get(name).name)
        await self._send(self.hub.main, peer, text, fields, None)
        return f"Delivered to {peer}. To see what comes back: /bridge mesh read {peer}"

    async def _send(self, chat: Chat, peer: str, text: str, fields: Json, answered: Message | None) -> str:
        thread = _thread(answered) if answered else {"from_session": self.chat_map.session_of(chat, peer)}
        envelope = self._envelope(peer, text, thread | fields)
        await self.transmit(
            peer, envelope.body, lambda masked: self._post(replace(envelope, body=masked)), is_news=not answered
        )
        return envelope.id

    def _envelope(self, peer: str, text: str, fields: Json) -> Envelope:
        try:
            envelope = Envelope(self.own_name, peer, text.lstrip(), **fields)
        except ValueError as error:
            raise UsageError(str(error)) from None
        if not envelope.is_notice and self._is_closed(peer, envelope.ref):
            raise UsageError(f"Nothing was sent: the thread with {peer} is closed.")
        return envelope

    async def _post(self, envelope: Envelope) -> None:
        peer = self.vault.get(envelope.recipient)
        check_private(peer.url, plain_http=self.plain_http)
        await post(envelope, peer.url, self.key)
        self._close_if_last(peer.name, envelope)

    def _is_closed(self, peer: str, ref: str) -> bool:
        return f"closed {peer} {ref}" in self.ledger.facts

    def _close_if_last(self, peer: str, envelope: Envelope) -> None:
        if envelope.reply == "end":
            self.ledger.keep(f"closed {peer} {envelope.id}", True)


def _thread(message: Message) -> Json:
    """An answer goes back to the session that the message came from."""
    ours, theirs = message.details["session"], message.details["from_session"]
    return {"ref": message.id, "session": theirs or ours, "from_session": ours or theirs}
