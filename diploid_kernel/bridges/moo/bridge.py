"""Starts the player, shows it, and lets a person step in."""

import asyncio

from ...chat.commands.table import Call
from ...chat.report import Action, Report, Search, Verbatim
from ...errors import BridgeError, ChatBusy, Unavailable, UsageError
from ...rpc import Json
from ..bridge import Bridge
from ..hub import Hub
from .options import PARSERS, Options
from .player import By, Player
from .seclusion import secluded_chat

_LINE = "/bridge moo"
_ANSWER_PATIENCE = 5
_LAST_COMMANDS = 10  # seconds


class Moo(Bridge):
    name, title, OPTIONS = "moo", "MOO", PARSERS

    def __init__(self, hub: Hub, given: Json) -> None:
        super().__init__(hub, given)
        self._world = Options.of(self.options)
        self._chat = secluded_chat(hub.main, self._world)
        self._player: Player | None = None

    async def start(self) -> None:
        self._chat.refresh_settings()
        try:
            self._chat.journal.watchers.append(self._pass_on)
        except ChatBusy:
            advice = "Stop its moo bridge first."
            raise BridgeError(f"Another kernel or `diploid serve` plays {self._world.player}. {advice}") from None
        persona = self._chat.mind.identity.persona()
        self._player = player = Player(self, self._chat, self._world)
        try:
            await player.link.open()
        except Unavailable as error:
            if not self.hub.restart:  # a person has asked, and can be told
                raise
            self.note(str(error))  # a world that is down must not take the server's other bridges with it
        if not persona.text:
            self.note(f"It has no persona yet. Write one in {self._chat.mind.identity.source / 'SOUL.md'}.")
        self.spawn(player.link.keep_open())
        self.spawn(player.play())

    async def stop(self) -> None:
        if self._player:
            if self.hub.is_draining:  # the commands of the turn that was waited for
                await self._player.sent(_LAST_COMMANDS)
            self._player.drop_all()
            self._player.pause()
            if self._player.thinking:  # so that its turn ends in the journal
                await asyncio.wait([self._player.thinking], timeout=_ANSWER_PATIENCE)
        await super().stop()
        if self._player:
            self._player.link.close()
        await self._chat.close()

    def status(self) -> str:
        if not (player := self._player) or not player.link.session:
            return "disconnected" if player and player.link.problem else f"connecting to {self._world.place}"
        doing = "paused" if player.is_paused else "thinking" if player.thinking else player.thinker.hindrance
        calls = f"{player.thinker.calls_today} of {self._world.calls_per_day} model calls in 24 h"
        return f"{doing or 'playing'} · {self._world.player} · {calls}"

    def board(self) -> Report:
        player = self._player
        switch = "Resume" if player and player.is_paused else "Pause"
        controls = Search("Command for the world", f"{_LINE} do"), Action(switch, f"{_LINE} {switch.lower()}")
        return Report(unsaved=[Verbatim("\n".join(player.shown if player else ()))], controls=controls)

    def note(self, text: str) -> None:
        super().note(text)
        if self._player:
            self._player.shown.append(self.notes[-1])

    async def command(self, call: Call) -> Report:
        word, command, *_ = [*call.argument.split(None, 1), ""]
        match word.lower(), command.strip(), self._player:
            case "pause", "", Player() as player:
                player.pause()
                self.note("Paused.")
                return Report("The persona is paused, and only your commands are sent.")
            case "resume", "", Player() as player:
                player.resume()
                self.note("Resumed.")
                return Report("The persona plays on.")
            case "do", command, Player() as player if command:
                await self._step_in(player, command)
                board = self.board()
                return Report(unsaved=board.unsaved, controls=board.controls, refresh=_LINE)
        raise UsageError(f"Use {_LINE} do COMMAND, {_LINE} pause or {_LINE} resume.")

    async def _step_in(self, player: Player, command: str) -> None:
        if not player.link.session:
            raise BridgeError(player.link.problem or "The world is not connected. Send this again in a moment.")
        player.enqueue(By.you, command)
        await player.sent(_ANSWER_PATIENCE, By.you)

    def _pass_on(self, event: Json) -> None:
        """Nobody reads this chat's turns as they run."""
        if event["type"] == "notice":
            self.note(event["text"])
        elif event["type"] == "tool" and event.get("approval"):
            self.note(f"A tool call was {event['approval']}.")
