"""Starts and stops the bot, fetches its updates, and knows who is listed."""

import asyncio
import re
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, ClassVar

import telegram
from filelock import FileLock, Timeout
from telegram.error import TelegramError

from ...chat.chat import Chat
from ...errors import BridgeError, Unavailable
from ...home import home, private_folder
from ...rpc import Json
from ...settings import values
from ...wording import count
from ..bridge import Bridge
from .approvals import Approvals
from .client import Client, api_address, delay
from .inbox import Inbox
from .outbox import Outbox
from .passage import Passage
from .reading import menu
from .wire import LONG_POLL

if TYPE_CHECKING:
    from ..hub import Hub

_DEFAULTS = {"users": (), "groups": (), "api_url": "https://api.telegram.org", "pace": 1, "pause": 3, "heartbeat": 30}
_LAST_DELIVERIES = 5
_MOST_STRANGERS = 1000


def _ids(form: str, example: str) -> values.Parser:
    def parse(value: Any) -> tuple[int, ...]:
        words = values.texts([str(each) for each in value] if isinstance(value, list) else str(value))
        if wrong := next((word for word in words if not re.fullmatch(form, word, re.A)), None):
            advice = "Leave it out and write to the bot: /bridge telegram then shows the number."
            raise ValueError(f"must be numbers such as {example}, not {wrong}. {advice}")
        return tuple(dict.fromkeys(map(int, words)))

    return parse


class Telegram(Bridge):
    name, title = "telegram", "Telegram"
    OPTIONS: ClassVar[dict[str, values.Parser]] = {
        "users": _ids(r"\d{1,19}", "123456789"),  # a username can pass to someone else
        "groups": _ids(r"-\d{1,19}", "-1001234567890"),
        "separate_chats": values.yes_or_no,
        "api_url": api_address,
        **dict.fromkeys(("pace", "pause", "heartbeat"), values.seconds),
    }

    def __init__(self, hub: "Hub", given: Json) -> None:
        super().__init__(hub, given)
        self.options = {**_DEFAULTS, "separate_chats": not hub.main.workspace, **self.options}
        self.client, self.approvals = Client(self.options["api_url"]), Approvals(self)
        self.is_on = False
        self._problem = ""
        self._strangers: set[tuple[int, int]] = set()
        self._undo = AsyncExitStack()

    async def start(self) -> None:
        client, undo = self.client, self._undo
        lock_file = private_folder(home() / "bridges") / f"telegram-{client.id}.lock"
        try:
            undo.enter_context(FileLock(lock_file, 0, 0o600, thread_local=False).acquire())
        except Timeout:
            advice = "Run /bridge stop telegram there, or use another bot."
            raise BridgeError(f"Another notebook or `diploid serve` is using this bot. {advice}") from None
        undo.push_async_callback(client.close)
        try:
            await client.open()
            await client.updates()  # a webhook fails this
        except TelegramError as error:
            raise BridgeError(client.explain(error)) from None

        self.outbox = Outbox(self, self.folder / client.id / "outbox")
        self._inbox = Inbox(self, self.folder / client.id / "inbox.json")
        undo.push_async_callback(super().stop)
        undo.push_async_callback(self.outbox.close, _LAST_DELIVERIES)
        undo.push_async_callback(self._inbox.close)
        undo.callback(self.approvals.close)
        self.is_on = True
        self.outbox.open()
        self.outbox.try_once(lambda bot: bot.set_my_commands(menu()))
        await self._inbox.resume()
        undo.callback(self.spawn(self._poll()).cancel)

    async def stop(self) -> None:
        self.is_on = False
        await self._undo.aclose()

    def status(self) -> str:
        if not self.is_on:
            return "starting"
        bot, users, waiting = self.client.bot.name, self.options["users"], self.outbox.waiting
        if not users:
            return f"{bot} answers nobody yet. Write to it, and /bridge telegram shows the number to put in `users`."
        facts = (f"{bot} for {count(len(users), 'user')}", waiting and f"{waiting} to deliver", self._problem)
        return " · ".join(str(fact) for fact in facts if fact)

    def mirror(self, text: str) -> None:
        for user in self.options["users"] if self.is_on else ():
            self.say(user, text, is_silent=True)

    def restarted(self, place: str, text: str) -> None:
        self.say(int(place), text)

    def say(self, place: int, text: str, reply_to: int | None = None, *, is_silent: bool = False) -> None:
        for post in Passage(place, [text], reply_to, is_silent).changed_posts(self.hub.main.masker()):
            self.outbox.put(post)

    async def chat_for(self, place: int) -> Chat:
        return await self.hub.chat(f"telegram-{place}" if self.options["separate_chats"] else None)

    def reaches(self, place: int) -> bool:
        """A private chat has its user's number."""
        return place in (*self.options["users"], *self.options["groups"])

    def admits(self, user: telegram.User, chat: telegram.Chat | None) -> bool:
        """A stranger gets no answer, and is noted once."""
        place = chat.id if chat else 0
        if user.id in self.options["users"] and self.reaches(place):
            return True
        if (user.id, place) not in self._strangers and len(self._strangers) < _MOST_STRANGERS:
            self._strangers.add((user.id, place))
            where = f" in group {place}" * (place < 0)
            self.note(f"Ignored user {user.id}{where}: not listed. Their name is {user.full_name}.")
        return False

    async def _poll(self) -> None:
        client, offset, failures = self.client, None, 0
        while True:
            try:
                updates = await client.updates(offset, LONG_POLL)
            except Exception as error:
                self._report(client.explain(error))
                await asyncio.sleep(delay(error, failures))
                failures += 1
                continue
            refusals = {each["update_id"]: words for each in updates if (words := await self._take(each))}
            # An offset acknowledges all before it. It is not kept, since after a quiet week the numbers start anew.
            offset, failures = min(refusals, default=updates[-1]["update_id"] + 1 if updates else None), 0
            self._report(next(iter(refusals.values()), ""))
            if refusals:
                await asyncio.sleep(self.options["pace"])

    async def _take(self, unparsed: Json) -> str:
        """The reason, if Telegram is to keep it for later."""
        try:
            update = telegram.Update.de_json(unparsed, self.client.bot)
            if update.callback_query:
                self.approvals.click(update.callback_query)
            elif update.message:
                await self._inbox.take(update.update_id, update.message)
        except Unavailable as refusal:
            return str(refusal)
        except Exception as error:  # one update must not hold up all that follow
            self.note(f"Update {unparsed['update_id']} is skipped: {error!r}")
        return ""

    def _report(self, problem: str) -> None:
        if problem != self._problem:
            self._problem = problem
            self.note(problem or "Messages arrive again.")
