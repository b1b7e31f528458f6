"""Carries answers back. Nobody waits for one who could send it again, so it is kept until the peer has it."""

import asyncio
from typing import TYPE_CHECKING

from ...errors import DiploidError, UsageError
from ...wording import clip
from .calling import Declined
from .ledger import Message

if TYPE_CHECKING:
    from .peering import PeerBridge

RETRY = 30.0  # seconds


class Outbox:
    def __init__(self, bridge: "PeerBridge") -> None:
        self._bridge, self._ledger = bridge, bridge.ledger
        self._workers: dict[str, asyncio.Task[None]] = {}
        self._delayed: set[str] = set()  # the peers of whom the user has been told so

    def open(self) -> None:
        for message in list(self._ledger.running.values()):  # their process has died
            self.put(message, self._bridge.failure(message, "interrupted"))
        self._bridge.spawn(self._keep_trying())

    def put(self, message: Message, answer: str) -> None:
        """At the end of each message's turn. An empty answer is none."""
        masked = self._bridge.hub.main.masker().data(answer.strip())
        self._ledger.ended(message, clip(masked, self._bridge.LONGEST_MESSAGE - 100))
        self.look(message.peer)

    def look(self, peer: str) -> None:
        if self._ledger.owed[peer] and (peer not in self._workers or self._workers[peer].done()):
            self._workers[peer] = self._bridge.inbox.spawn(self._work(peer))

    async def _keep_trying(self) -> None:
        while True:
            for peer in list(self._ledger.owed):
                self.look(peer)
            await asyncio.sleep(RETRY)

    async def _work(self, peer: str) -> None:
        bridge, owed = self._bridge, self._ledger.owed[peer]
        while owed:
            message, answer = owed[0]
            try:
                await bridge.answer(message, answer)
                bridge.announce(f"→ {peer}: {answer}")
            except (Declined, UsageError) as error:
                bridge.undelivered(peer, error)
            except DiploidError as error:
                if peer not in self._delayed:
                    bridge.announce(f"An answer to {peer} is kept, and will be tried again. {error}")
                return self._delayed.add(peer)
            self._delayed.discard(peer)
            self._ledger.settled(peer)
