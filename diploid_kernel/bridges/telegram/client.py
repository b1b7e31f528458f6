"""The bot and its token, which no error may show."""

import os
import re
from collections.abc import Awaitable
from typing import Any, TypeVar
from urllib.parse import urlsplit

from telegram import Bot
from telegram.error import Conflict, InvalidToken

from ...errors import SettingsError
from ...rpc import Json
from ...settings import values
from .wire import Flood, Wire, unlogged

T = TypeVar("T")

VARIABLE = "TELEGRAM_BOT_TOKEN"


def api_address(value: Any) -> str:
    address = urlsplit(values.address(value))
    if address.scheme != "https" and address.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise ValueError("must start with https:// unless it is on this machine, since the token is sent to it.")
    return address.geturl().rstrip("/")


class Client:
    def __init__(self, address: str) -> None:
        token = os.environ.get(VARIABLE, "").strip()
        if not re.fullmatch(r"\d+:[\w-]{16,}", token, re.A):
            problem = "is not of the form 123456:ABC…" if token else "is not set"
            raise SettingsError(f"{VARIABLE} {problem}. Set it to the token that @BotFather gives for your bot.")
        self.id, _, self._secret = token.partition(":")
        self._address, self._wire = address, Wire()
        with unlogged():
            self.bot = Bot(token, f"{address}/bot", f"{address}/file/bot", self._wire, self._wire)

    async def open(self) -> None:
        await self._wire.initialize()
        await self.quietly(self.bot.get_me())

    async def close(self) -> None:
        await self.quietly(self._wire.shutdown())

    async def updates(self, offset: int | None = None, seconds: int = 0) -> list[Json]:
        """Unparsed, since `get_updates` fails for good on one that is newer than the library.

        Telegram ignores a method's case, and the library warns of a name that it has.
        """
        asked = {"offset": offset, "timeout": seconds, "allowed_updates": ["message", "callback_query"]}
        return list(await self.quietly(self.bot.do_api_request("getupdates", asked)))

    async def quietly(self, call: Awaitable[T]) -> T:
        """Every call goes through here."""
        with unlogged():
            return await call

    def explain(self, error: Exception) -> str:
        if isinstance(error, InvalidToken):
            return f"Telegram has refused the token in {VARIABLE}. Get the bot's current one from @BotFather."
        words = str(error).replace(self._secret, "[masked]").rstrip(".")
        if isinstance(error, Conflict):
            return f"Another program gets this bot's messages. Stop it, or use another bot. ({words})"
        return f"A call to {self._address} has failed: {words}."


def delay(error: Exception, failures: int) -> float:
    """Seconds until the next try: what Telegram asks for, or else more after each failure in a row."""
    return error.seconds if isinstance(error, Flood) else float(min(2 ** min(failures, 7) / 2, 60))
