"""Which chat a message goes to, by its sender and by the session that it names."""

import re

from ...chat.chat import Chat
from ...errors import UsageError, suggest
from ..peers.ledger import Ledger, Message
from .envelope import TOKEN
from .vault import Vault

OWN, ANYONE = "own", "*"
_PREFIX = "mesh_chat-"  # no peer's name gives this, and it keeps peers out of the user's other chats
_CHAT = re.compile(r"[a-z0-9_-]{1,40}")
_FACT = "chat map"


class ChatMap:
    """A route is PEER or PEER/SESSION."""

    def __init__(self, ledger: Ledger, vault: Vault) -> None:
        self._ledger, self._vault = ledger, vault

    @property
    def _routes(self) -> dict[str, str]:
        return dict(self._ledger.facts.get(_FACT, {}))

    def chat_name(self, message: Message, default: str | None) -> str | None:
        """None for the user's own chat."""
        routes, session = self._routes, message.details["session"].lower()
        wanted = (f"{message.peer}/{session}", f"{ANYONE}/{session}", message.peer, ANYONE)
        return next((_full_name(routes[route]) for route in wanted if route in routes), default)

    def session_of(self, chat: Chat, peer: str) -> str:
        """One by which that peer's answer comes back to this chat."""
        name = chat.name if chat.is_for_outsiders else None
        leading_here = [route.partition("/") for route, target in self._routes.items() if _full_name(target) == name]
        return next((session for who, _, session in leading_here if session and who in (peer, ANYONE)), "")

    async def text(self) -> str:
        lines = (f"{route} → {_full_name(chat) or 'your own chat'}" for route, chat in self._routes.items())
        return "\n".join([*lines, "Any other message goes to the chat of its sender, mesh-PEER."])

    async def add(self, route: str, chat: str) -> str:
        peer, slash, session = route.lower().partition("/")
        if peer != ANYONE:
            self._vault.get(peer)
        if slash and not TOKEN.fullmatch(session):
            raise UsageError("A session's name has 1 to 128 ASCII letters, digits and _ . : -")
        if not _CHAT.fullmatch(chat := chat.lower()):
            raise UsageError(f"The chat is `{OWN}`, or a name of up to 40 ASCII letters, digits, _ and -.")
        self._ledger.keep(_FACT, self._routes | {route.lower(): chat})
        return await self.text()

    async def remove(self, route: str) -> str:
        routes = self._routes
        if not routes.pop(route.lower(), None):
            raise UsageError(f"{route} is not mapped. {suggest(route, routes)}")
        self._ledger.keep(_FACT, routes)
        return await self.text()

    def forget(self, peer: str) -> None:
        """The next to be pinned under that name may be someone else."""
        self._ledger.keep(_FACT, {r: chat for r, chat in self._routes.items() if r.partition("/")[0] != peer.lower()})


def _full_name(chat: str) -> str | None:
    return None if chat == OWN else _PREFIX + chat
