"""Takes each message to its chat exactly once. Its text waits in the journal, and where it came from waits here."""

import asyncio
import json
import time
from collections import deque
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from telegram import Message

from ...chat.chat import Chat
from ...chat.report import Report
from ...chat.request import Request
from ...errand import Errand
from ...errors import BridgeError, DiploidError, Unavailable, UsageError, explained
from ...home import write_private
from ...journal.turn import Turn
from .reading import read, typed
from .view import PhoneView

if TYPE_CHECKING:
    from .bridge import Telegram

_REMEMBERED = 500  # updates; Telegram repeats at most 100
_CUT_OFF = "This was cut off by a restart, and is not sent again. /continue goes on from an unfinished turn."
_PHONE = "Your reply is read on a phone, so keep it short. Maths is not rendered. Figures from tools are shown."
_BUSY = (
    "A cell of the notebook is running. read_cells shows what it has printed so far, and list_variables works. "
    "Avoid inspect and run_python: they wait until the cell ends, which may take hours."
)


@dataclass
class Origin:
    place: int
    message: int
    user: int
    name: str


class Inbox:
    def __init__(self, bridge: "Telegram", path: Path) -> None:
        self._bridge, self._hub, self._path = bridge, bridge.hub, path
        self._views: dict[asyncio.Task[None], PhoneView] = {}
        try:
            saved = json.loads(path.read_bytes()) if path.exists() else {"taken": [], "open": {}}
            self._taken = deque(saved["taken"], _REMEMBERED)
            self._open = {key: Origin(**origin) for key, origin in saved["open"].items()}
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise BridgeError(f"{path} cannot be read ({error}). Delete it, and start the bridge again.") from None

    async def take(self, update: int, message: Message) -> None:
        """Unless this raises, the update may be acknowledged."""
        bridge, user = self._bridge, message.from_user
        text = typed(message, bridge.client.bot.username)
        if update in self._taken or text is None or not user or not bridge.admits(user, message.chat):
            return
        if text.split()[:1] != ["/stop"]:
            self._hub.check_available()
        key, origin = (
            f"telegram-{bridge.client.id}-{update}",
            Origin(message.chat_id, message.id, user.id, user.first_name),
        )
        try:
            request = await read(message, text, bridge.client)
            chat = await bridge.chat_for(origin.place)
            if not request.is_command:
                chat.refresh_settings(leniently=True)
                masked = chat.masker().text(request.text)
                chat.journal.write(
                    {"type": "queued", "id": key, "text": masked, "images": request.images, "bridge": bridge.name}
                )
        except DiploidError as error:
            self._mark(update, {})
            bridge.say(origin.place, str(error), origin.message)
            return
        self._mark(update, {key: origin})
        self._begin(key, chat, request)
        self._hub.heard_from(bridge, str(origin.place))

    async def resume(self) -> None:
        """Send what was still waiting when the bridge last stopped."""
        for key, origin in list(self._open.items()):
            try:
                if origin.user not in self._bridge.options["users"] or not self._bridge.reaches(origin.place):
                    self._done(key)
                    continue
                chat = await self._bridge.chat_for(origin.place)
                if not (queued := chat.journal.state.queue.get(key)):
                    raise UsageError(_CUT_OFF)
                if "[masked" in queued["text"]:
                    _unqueue(chat, key)
                    raise UsageError("This waited over a restart, and the secret in it was not kept. Send it again.")
                self._begin(key, chat, Request(queued["text"], images=queued["images"]))
            except DiploidError as error:
                self._bridge.say(origin.place, str(error), origin.message)
                self._done(key)

    async def close(self) -> None:
        """Turns are stopped. Messages that wait stay for the next start."""
        others = {task: view for task, view in self._views.items() if task is not asyncio.current_task()}
        for task, view in others.items():
            if running := next((each for each in view.chat.under_way if each.turn is view.turn), None):
                running.stop()
            elif not view.turn:
                task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def _begin(self, key: str, chat: Chat, request: Request) -> None:
        origin = self._open[key]
        sender = self._bridge.sender(f"{origin.name} ({origin.user})")  # anyone can take any name
        view = PhoneView(self._bridge, chat, sender, origin.place, origin.message)
        task = asyncio.ensure_future(self._answer(key, request, view))
        self._views[task] = view
        task.add_done_callback(self._views.pop)

    async def _answer(self, key: str, request: Request, view: PhoneView) -> None:
        chat, origin = view.chat, self._open[key]
        try:
            try:
                if request.is_command:
                    await self._hub.respond(chat, request, view)
                else:  # it was accepted, so it is served even if a restart has been asked for since
                    work = partial(_in_its_turn, chat, replace(request, message=key))
                    await self._hub.carry_out(chat, view, work, urgent=True)
            except Exception as error:
                if not (view.turn and view.turn.error):
                    self._bridge.say(origin.place, explained(error), origin.message)
                _unqueue(chat, key)
            self._done(key)
        except (OSError, DiploidError) as error:
            self._bridge.note(str(error))

    def _mark(self, update: int, opened: dict[str, Origin]) -> None:
        try:
            self._save([*self._taken, update], self._open | opened)
        except OSError as error:
            raise Unavailable(f"Messages wait at Telegram, since the inbox cannot be saved: {error}") from None
        self._taken.append(update)
        self._open |= opened

    def _done(self, key: str) -> None:
        del self._open[key]
        self._save(list(self._taken), self._open)

    def _save(self, taken: list[int], opened: dict[str, Origin]) -> None:
        state = {"taken": taken, "open": {key: asdict(origin) for key, origin in opened.items()}}
        write_private(self._path, json.dumps(state).encode())


async def _in_its_turn(chat: Chat, request: Request, errand: Errand) -> Turn | Report:
    chat.refresh_settings()
    async with chat.its_turn(errand):
        if request.message not in chat.journal.state.queue:
            return Report("This was not sent: it was taken out of the queue in the notebook.")
        now = time.time()
        is_cell_running = bool(chat.workspace and chat.workspace.last_active() >= now)
        return await chat.take_turn(replace(request, context=[_PHONE, *[_BUSY] * is_cell_running]), errand)


def _unqueue(chat: Chat, key: str) -> None:
    if key in chat.journal.state.queue:
        chat.journal.write({"type": "unqueued", "id": key})
