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
from ..peers.peering import PEER_OPTIONS, Command, PeerBridge
from ..web import LISTENER_OPTIONS, Listener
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
        self.directory = Directory(self)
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

    def briefing(self, message: Message) -> str:
        purpose = "asks you to do something" if message.details["action"] == "do" else "informs you"
        return f"You are {self.own_name} on a mesh of agents. This one {purpose}. {_ON_REPLY[message.details['reply']]}"

    async def answer(self, message: Message, text: str) -> None:
        await self._send(message.peer, text, _thread(message), is_news=False)

    async def report_failure(self, message: Message, reason: str) -> None:
        notice = failure_notice("internal-error", f"The message arrived, but its turn ended early ({reason}).")
        await self._send(message.peer, notice, _thread(message), is_news=False)

    async def send_for_agent(self, chat: Chat, name: str, text: str, fields: Json) -> str:
        peer = self.vault.get(name).name
        answered, hint = self.spend_send(chat, peer)
        id = await self._send(peer, text, _thread(answered) | fields if answered else fields, is_news=not answered)
        if answered:
            answered.is_answered = True
        return f"Delivered as {id}.{hint}"

    async def _send_for_user(self, name: str, text: str, **fields: str) -> str:
        self.attend(peer := self.vault.get(name).name)
        await self._send(peer, text, fields, is_news=True)
        return f"Delivered to {peer}. To see what comes back: /bridge mesh read {peer}"

    async def _send(self, name: str, text: str, fields: Json, *, is_news: bool) -> str:
        peer = self.vault.get(name)
        check_private(peer.url, plain_http=self.plain_http)
        try:
            envelope = Envelope(self.own_name, peer.name, text.lstrip(), **fields)
        except ValueError as error:
            raise UsageError(str(error)) from None
        if not envelope.is_notice and self._is_closed(peer.name, envelope.ref):
            raise UsageError(f"Nothing was sent: the thread with {peer.name} is closed.")

        async def carry(masked: str) -> None:
            await post(replace(envelope, body=masked), peer.url, self.key)

        await self.transmit(peer.name, envelope.body, carry, is_news=is_news)
        self._close_if_last(peer.name, envelope)
        return envelope.id

    def _is_closed(self, peer: str, ref: str) -> bool:
        return f"closed {peer} {ref}" in self.ledger.facts

    def _close_if_last(self, peer: str, envelope: Envelope) -> None:
        if envelope.reply == "end":
            self.ledger.keep(f"closed {peer} {envelope.id}", True)


def _thread(message: Message) -> Json:
    """An answer goes back to the session that the message came from."""
    ours, theirs = message.details["session"], message.details["from_session"]
    return {"ref": message.id, "session": theirs or ours, "from_session": ours or theirs}
