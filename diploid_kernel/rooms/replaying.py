"""Replays a room's rounds."""

from ..chat.report import Report
from ..chat.request import Audience, Request
from ..journal.turn import Turn
from ..replay.place import Places
from ..replay.replayer import Replayer
from .chat import RoomChat


class RoomReplayer(Replayer):
    """The journal has the later rounds too, which the code that follows a replayed one must not see yet."""

    def __init__(self, room: RoomChat, places: Places) -> None:
        super().__init__(room, places, f"room {room.room_name}")
        self._room = room

    async def respond(self, request: Request, audience: Audience) -> Turn | Report:
        result = await super().respond(request, audience)
        if not isinstance(result, Turn) or result.acts:
            self._room.replayed_upto = result.acts[-1].number if isinstance(result, Turn) and result.replayed else None
        return result
