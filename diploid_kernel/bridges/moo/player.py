"""Decides what is sent and when: a person's commands first, then reflexes, then the model's."""

import asyncio
import re
import time
from collections import deque
from enum import IntEnum

from ...chat.chat import Chat
from ...errors import DiploidError, Refused
from ...journal.turn import Turn
from ..bridge import Bridge
from . import speech
from .link import Link
from .options import Options
from .reflexes import MOST_REPEATS, Habits
from .thinker import Thinker

_TICK = 0.05
_SETTLE, _LONGEST_SETTLE = 0.3, 3  # the model waits for the rest of a description, but not for a crowd to hush
_AFTERMATH = 1  # seconds after a command in which the world's lines are put down to it
_MOST_WAITING = 20
_MOST_FAILURES = 3
_SHOWN = 100
_ASKS_SECRET = re.compile(r"pass(word|phrase)\W*$", re.I)


class By(IntEnum):
    you = 0
    reflex = 1
    model = 2


class Player:
    def __init__(self, bridge: Bridge, chat: Chat, options: Options) -> None:
        self._bridge, self._chat, self._options = bridge, chat, options
        self.link = Link(options, bridge.hub.main.folder, self._hear, self.drop_all, bridge.note)
        self.thinker = Thinker(bridge.hub, chat, bridge.sender(f"the world at {options.place}"), options)
        self.shown: deque[str] = deque(maxlen=_SHOWN)
        self.waiting: list[tuple[By, str]] = []
        self.is_paused = False
        self.thinking: asyncio.Task[None] | None = None
        self._habits = Habits(chat, bridge.note)
        self._last_line, self._last_by = "", By.you
        self._heard_at = self._answered_at = self._news_since = 0.0
        self._failures, self._complaint = 0, ""
        self._is_outdated = False  # what the model is working on

    async def play(self) -> None:
        while True:
            await asyncio.sleep(_TICK)
            now = time.monotonic()
            if not self.link.is_ready:
                self._answered_at = now
            elif self.waiting and now - self.link.sent_at >= self._options.command_seconds:
                self._send(*self.waiting.pop(0))
            elif not self.waiting and self._should_think(now):
                self._news_since, self._is_outdated = 0, False
                self.thinking = self._bridge.spawn(self._think())
                self._bridge.hub.main.boards.changed()

    def enqueue(self, by: By, command: str) -> None:
        if sum(other <= by for other, _ in self.waiting) >= _MOST_WAITING:
            raise Refused(f"{_MOST_WAITING} commands are waiting already. Try again in a moment.")
        self.waiting = sorted([*self.waiting, (by, speech.one_line_only(command))], key=lambda each: each[0])
        if by is By.you:
            self.thinker.alone = 0

    def pause(self) -> None:
        self.is_paused = True
        self._abandon(keep=By.you)

    def resume(self) -> None:
        self.is_paused, self._failures, self.thinker.alone = False, 0, 0
        self._news_since = time.monotonic()

    async def sent(self, seconds: float, down_to: By = By.model) -> None:
        """Wait, but no longer, until the commands of that rank and above have been answered."""
        deadline = time.monotonic() + seconds
        while self.link.session and time.monotonic() < deadline:
            if not self.link.is_answering and not any(by <= down_to for by, _ in self.waiting):
                return
            await asyncio.sleep(_TICK)

    def drop_all(self) -> None:
        """What was meant for one moment is not sent in another."""
        if self.waiting:
            self._bridge.note(f"Commands that were waiting are not sent: {len(self.waiting)}.")
        self._abandon(keep=None)

    def _abandon(self, keep: By | None) -> None:
        self.waiting, self._is_outdated = [each for each in self.waiting if each[0] is keep], True
        if self._chat.running:
            self._chat.running.stop()

    def _record(self, line: str, shown: str) -> None:
        main = self._bridge.hub.main
        mask = main.masker().data
        self.thinker.see(mask(line))
        self.shown.append(mask(shown))
        main.boards.changed()

    def _send(self, by: By, command: str) -> None:
        self.link.send(command)
        command = "(a password)" if by is By.you and _ASKS_SECRET.search(self._last_line) else command
        self._record(f"> {command}", f"{by.name}> {command}")
        self._last_line, self._last_by, self._answered_at = "", by, time.monotonic()

    def _hear(self, line: str) -> None:
        now, is_answer = time.monotonic(), not self.link.is_ready
        is_own_doing = is_answer or now - self._answered_at < _AFTERMATH
        self._last_line, self._heard_at = line, now
        self._record(f"| {line}", f"  {line}")
        if not is_own_doing:
            self.thinker.alone = 0
        if (
            not self.is_paused
            and not self._react(line, is_own_doing)
            and not (is_answer and self._last_by is By.reflex)
        ):
            self._news_since = self._news_since or now

    def _react(self, line: str, is_own_doing: bool) -> bool:
        try:
            if not (command := self._habits.react(line, verbs=False)):
                return False
            if (By.reflex, command := self._habits.meaning(command) or command) in self.waiting:
                return True
            if (run := self._habits.run_of(command, is_own_doing=is_own_doing)) <= MOST_REPEATS:
                self.enqueue(By.reflex, command)
            elif run == MOST_REPEATS + 1:
                self._bridge.note(f"The reflex {command} has fired {MOST_REPEATS} times in a row, and now rests.")
            return run <= MOST_REPEATS
        except DiploidError as error:  # the persona may be in the middle of an edit
            if str(error) != self._complaint:
                self._bridge.note(f"No reflex: {error}")
            self._complaint = str(error)
            return False

    def _should_think(self, now: float) -> bool:
        thinker, options = self.thinker, self._options
        if self.is_paused or self.thinking or self._bridge.hub.is_draining or thinker.hindrance:
            return False
        if now - thinker.ended_at < options.call_seconds:
            return False
        if self._news_since:
            return now - self._heard_at > _SETTLE or now - self._news_since > _LONGEST_SETTLE
        return now - max(thinker.ended_at, self._answered_at) > options.idle_seconds

    async def _think(self) -> None:
        try:
            turn = await self.thinker.think()
            self._failures = 0
            if not self._is_outdated:
                self._obey(turn)
        except DiploidError as error:
            self._bridge.note(f"The model has failed: {error}")
            self._failures += 1
            if self._failures >= _MOST_FAILURES:
                self.pause()
                self._bridge.note(f"Paused after {_MOST_FAILURES} failures in a row. Mend the cause, and resume.")
        finally:
            self.thinking = None
            self._bridge.hub.main.boards.changed()

    def _obey(self, turn: Turn) -> None:
        if thought := speech.thought(turn.text):
            self.shown.append(f"({self._bridge.hub.main.masker().data(thought)})")
        commands = [each for each in speech.directives(turn.text) if each[0] != "goal"]
        for number, (kind, command) in enumerate(commands[: speech.MOST_COMMANDS + 1]):
            try:
                if turn.stop_reason != "end_turn":
                    raise Refused(f"The reply ended early ({turn.stop_reason}), so it may be cut short.")
                if number == speech.MOST_COMMANDS:
                    raise Refused(f"A reply may have {speech.MOST_COMMANDS} commands.")
                if kind == "script":
                    raise Refused("SCRIPT is not taken. Each command needs a COMMAND line of its own.")
                masked = self._bridge.hub.main.masker().data(command)
                self.enqueue(By.model, self._habits.meaning(masked) or speech.one_command(masked, self._options.forbid))
            except Refused as refusal:
                self.thinker.see(f"(Not sent: {refusal})")
                self._bridge.note(f"Not sent: {refusal}")
                return  # what follows may rest on it
