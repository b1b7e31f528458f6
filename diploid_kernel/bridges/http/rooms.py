"""A person's acts in a room, and the room's events as they happen."""

import asyncio
from dataclasses import asdict

from ...errors import suggest
from ...journal.act import Act
from ...journal.turn import Turn
from ...rooms.chat import RoomChat, room_names, room_of
from ...rooms.requests import request_for
from ...rpc import Json
from ...views.view import View
from ..web import Rejection
from .handler import KEEP_ALIVE, Handler


class _InRoom(Handler):
    async def room(self, name: str) -> RoomChat:
        (chat := await self.chat()).refresh_settings()
        if name.lower() not in room_names(chat):
            raise Rejection(404, f"There is no room {name}. {suggest(name, room_names(chat))}".strip())
        return room_of(chat, name)


class Acts(_InRoom):
    async def get(self, name: str) -> None:
        acts, after = (await self.room(name)).state.acts, self.number("after")
        self.send({"acts": [asdict(act) for number, act in acts.items() if number > after]})

    async def post(self, name: str) -> None:
        to = [self.body["to"]] if isinstance(self.body.get("to"), str) else self.field("to", list, [])
        if not all(isinstance(each, str) for each in to):
            raise Rejection(400, "to must be a list of names.")
        kind, text, sender, role = (self.field(each, str, "") for each in ("kind", "text", "sender", "role"))
        act = Act(kind or "request", text, tuple(to), self.field("about", int, 0), sender, role)
        room = await self.room(name)

        async def run(view: View) -> Json:
            if act.kind == "interrupt" and (cut := room.interrupt(sender)):
                return {"acts": [asdict(cut)]}
            turn = await self.hub.respond(room, request_for(act), view)
            assert isinstance(turn, Turn)
            return {"acts": [asdict(each) for each in turn.acts]}

        await self.answer(run)


class Events(_InRoom):
    async def get(self, name: str) -> None:
        room = await self.room(name)
        journal, after = room.journal, self.number("after", self.request.headers.get("Last-Event-ID", "0"))

        def pass_on(event: Json) -> None:
            if event["type"] == "speech":
                act = journal.state.turns[event["turn"]].speeches[event["key"]].act if "act" in event else None
                if act:
                    self.event("act", asdict(act), act.number)
                else:
                    self.event("speech", {"sender": event["sender"], "text": event["text"]})

        self.push(": open\n\n")
        for number, act in room.state.acts.items():
            if number > after:
                self.event("act", asdict(act), number)
        journal.watchers.append(pass_on)
        try:
            while room.mind.opened is journal and not (await asyncio.wait([self.gone], timeout=KEEP_ALIVE))[0]:
                self.push(": quiet\n\n")
        finally:
            journal.watchers[:] = [each for each in journal.watchers if each is not pass_on]
