"""A room is a chat whose turns are rounds. So it has the same journal, sessions and replay."""

import asyncio
import json
from dataclasses import replace

from ..chat.chat import Chat
from ..chat.commands import powers
from ..chat.request import Audience, Request
from ..chat.target import Target
from ..errors import UsageError, suggest
from ..journal.act import Act
from ..journal.journal import Journal, file_name
from ..journal.session import lineage
from ..journal.turn import Turn
from ..replay.store import short_digest
from ..serving import refuse_from_within
from ..views.speech import deed
from ..work.guards import ParentsGuards
from .mediator import KINDS
from .names import USER, checked_name, names
from .round import Round
from .setup import Seat, Setup
from .state import RoomState
from .voice import Voice

_CHOICE = "room "


class RoomChat(Chat):
    def __init__(self, parent: Chat, name: str) -> None:
        self.parent, self.room_name = parent, name
        super().__init__(self._open, parent.folder, parent.arguments, parent.workspace)
        self.plugins = ParentsGuards(self, parent)
        self.declared: Setup | None = None  # in this process
        self.reseated: set[str] = set()  # since the last round
        self.unseated: set[str] = set()
        self.replayed_upto: int | None = None  # the last act of the round that has just been replayed
        self._voices: dict[str, Voice] = {}
        self._retired: list[Voice] = []
        self._state = RoomState()
        self._folded: Turn | None = None
        self.on_reopen.append(self._begin_anew)

    @property
    def name(self) -> str:
        """By which a notebook's recordings lead back to its chat."""
        return self.parent.name

    @property
    def setup(self) -> Setup:
        saved = None if self.declared else self.parent.chosen(_CHOICE + self.room_name)
        return self.declared or (Setup.read(saved) if saved else Setup())

    @property
    def state(self) -> RoomState:
        if (head := self.journal.state.session.head) is not self._folded:
            turns = list(lineage(head, until=self._folded))
            if not turns or turns[-1].parent is not self._folded:
                self._state = RoomState()
            for act in (act for turn in reversed(turns) for act in turn.acts):
                self._state.apply(act)
            self._folded = head
        return self._state

    @property
    def so_far(self) -> RoomState:
        """As it was when the round that has just been replayed first ended."""
        state, upto = self.state, self.replayed_upto
        if upto is None or upto >= state.last:
            return state
        earlier = RoomState()
        for act in (act for act in state.acts.values() if act.number <= upto):
            earlier.apply(act)
        return earlier

    def target(self, engine: str | None = None, model: str | None = None) -> Target:
        return self.parent.target(engine, model)

    def declare(self, setup: Setup) -> None:
        old, self.declared = self.setup, setup
        self.unseated = (self.unseated | old.seats.keys()) - setup.seats.keys()
        if (saved := setup.saved()) != self.parent.chosen(key := _CHOICE + self.room_name):
            self.parent.choose(key, saved)

    def seat(self, seat: Seat) -> None:
        self.declare(self.setup.seating(seat))
        self.reseated.add(seat.name)

    def unseat(self, name: str) -> None:
        seats = self.setup.seats
        if (name := name.lower()) not in {*seats, *self.state.present} - {USER}:
            raise UsageError(f"{self.room_name} has no seat {name}. {suggest(name, seats.keys() - {USER})}")
        self.declare(replace(self.setup, seats={each: seat for each, seat in seats.items() if each != name}))
        self.unseated.add(name)

    def is_expected(self, name: str) -> bool:
        """Whoever has left stays away until seated again."""
        return name not in self.state.departed or name in self.reseated or name == USER

    def voice(self, seat: Seat) -> Voice:
        if seat.name not in self._voices:
            self._voices[seat.name] = Voice(self, seat)
        return self._voices[seat.name]

    def variant(self, request: Request) -> str:
        act = request.act and (request.act.saved(), request.act.sender)
        return short_digest(json.dumps([self.setup.saved(), act]))

    def interrupt(self, name: str) -> Act | None:
        """Into the round that is under way, if there is one, without waiting for its end."""
        return (
            self.running.submit(self._checked(Act("interrupt", sender=name)))
            if isinstance(self.running, Round)
            else None
        )

    async def ask(self, request: Request, audience: Audience) -> Turn:
        """A sender could get round the rules as the user, with a role of their choosing, or by a summary."""
        refuse_from_within(self)
        act = request.act or Act("request", request.text)
        is_privileged = act.sender.lower() in ("", USER) or act.kind in ("join", "summary")
        if audience.sender and self.setup.rules and is_privileged:
            words = f"{self.room_name}: {act.sender or USER} {deed(act)} {act.text}"
            await powers.require(self.parent, "room", words, audience)
        return await super().ask(request, audience)

    async def take_turn(self, request: Request, audience: Audience) -> Turn:
        self.parent.refresh_settings()
        if self.settings.replay == "only" and (refusal := self.target().refusal):
            raise refusal
        self.setup.check_functions()
        act = self._checked(request.act or Act("request", request.text))
        self.parent.plugins.refresh()
        self.parent.journal.write()  # it has the set-up
        await self._close_voices(but=self.setup)
        round = Round(self, request, act, audience)
        self.replayed_upto = None
        self._folded = round.turn  # it keeps the state up to date
        return await self.run(round)

    async def close(self) -> None:
        await super().close()
        self._retire_voices()
        await self._close_voices(but=Setup())

    def _checked(self, act: Act) -> Act:
        """Of a person's act, only what is theirs to say."""
        setup, sender = self.setup, checked_name(act.sender or USER)
        if act.kind not in (*KINDS, "summary"):
            raise UsageError(f"There is no act {act.kind}. {suggest(act.kind, KINDS)}")
        if sender in setup.seats and not setup.seats[sender].person:
            raise UsageError(f"{sender} is no person, and speaks only for itself.")
        to = tuple(dict.fromkeys(name for each in names(act.to) for name in self._named(each)))
        if act.kind == "request" and not (to := to or tuple(filter(self.is_expected, setup.askable))):
            raise UsageError(f"Nobody in {self.room_name} can answer. Seat someone: /room seat {self.room_name} NAME")
        if act.kind == "join":
            return Act("join", "person", sender=sender, role=checked_name(act.role or sender))
        return Act(act.kind, act.text, to, act.about, sender)

    def _named(self, whom: str) -> list[str]:
        roles = {name: join.role for name, join in self.state.present.items()}
        roles |= {name: seat.role for name, seat in self.setup.seats.items()}
        if found := [whom] if whom in roles else [name for name, role in roles.items() if role == whom]:
            return found
        raise UsageError(f"{self.room_name} has no seat or role {whom}. {suggest(whom, roles)}")

    def _open(self, identity: str) -> Journal:
        self.parent.refresh_settings(leniently=True)
        return Journal(self.parent.journal.file.path.with_suffix(".rooms") / f"{file_name(self.room_name)}.jsonl")

    def _begin_anew(self) -> None:
        """As another identity."""
        self.plugins, self.replayed_upto = ParentsGuards(self, self.parent), None
        self._retire_voices()

    def _retire_voices(self) -> None:
        self._retired += self._voices.values()
        self._voices = {}

    async def _close_voices(self, but: Setup) -> None:
        outdated = [name for name, voice in self._voices.items() if not voice.fits(but.seats.get(name))]
        voices, self._retired = [*self._retired, *map(self._voices.pop, outdated)], []
        await asyncio.gather(*(voice.chat.close() for voice in voices))


def room_names(chat: Chat) -> list[str]:
    saved = (key.removeprefix(_CHOICE) for key in chat.journal.state.choices if key.startswith(_CHOICE))
    return sorted({*saved, *(name for name, room in chat.rooms.items() if room.declared)})


def rooms_of(chat: Chat) -> list[RoomChat]:
    return [room_of(chat, name) for name in room_names(chat)]


def room_of(chat: Chat, name: str, *, create: bool = False) -> RoomChat:
    chat.refresh_settings()
    if (name := checked_name(name)) not in room_names(chat) and not create:
        nearest = suggest(name, room_names(chat), otherwise=f"Create it with /room new {name}.")
        raise UsageError(f"There is no room {name}. {nearest}")
    if name not in chat.rooms:
        chat.rooms[name] = RoomChat(chat, name)
    chat.rooms[name].refresh_settings(leniently=True)
    return chat.rooms[name]
