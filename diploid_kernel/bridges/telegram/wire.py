"""How python-telegram-bot reaches the network: through httpx in threads, and with nothing logged.

Its own way, httpx on asyncio, fails on Python 3.14 once the user has applied nest-asyncio.
"""

import asyncio
import concurrent.futures
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import httpx
from telegram.error import NetworkError, TelegramError
from telegram.request import BaseRequest, RequestData

from ...loop import aside

LONG_POLL = 25  # seconds

_TIMEOUT = httpx.Timeout(LONG_POLL + 15, connect=15)
_LOGGERS = (
    "httpx",  # its lines have the address, and the address has the token
    *(f"httpcore.{part}" for part in ("connection", "http11", "proxy", "socks")),
    *(f"telegram.{part}" for part in ("Bot", "request.BaseRequest")),
)
_is_ours = ContextVar("is_ours", default=False)


class Flood(TelegramError):
    """The library's own RetryAfter cannot be raised without a deprecation warning."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"Telegram asks for a pause of {seconds:g}s.")
        self.seconds = seconds


def _is_not_ours(record: logging.LogRecord) -> bool:
    return not _is_ours.get()


@contextmanager
def unlogged() -> Iterator[None]:
    """The user's own use of these libraries is logged as before."""
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_is_not_ours)
    before = _is_ours.set(True)
    try:
        yield
    finally:
        _is_ours.reset(before)


class Wire(BaseRequest):
    def __init__(self) -> None:
        self._http: httpx.Client | None = None

    @property
    def read_timeout(self) -> None:
        return None

    async def initialize(self) -> None:
        self._http = await aside(lambda: httpx.Client(timeout=_TIMEOUT))  # it reads the certificates

    async def shutdown(self) -> None:
        if self._http:
            self._http.close()

    async def do_request(
        self, url: str, method: str, request_data: RequestData | None = None, *timeouts: Any, **named_timeouts: Any
    ) -> tuple[int, bytes]:
        outcome: concurrent.futures.Future[httpx.Response] = concurrent.futures.Future()
        data, files = (request_data.json_parameters, request_data.multipart_data) if request_data else (None, None)

        def request() -> None:
            try:
                assert self._http
                with unlogged():
                    outcome.set_result(self._http.request(method, url, data=data, files=files))
            except Exception as error:
                outcome.set_exception(NetworkError(str(error) or type(error).__name__))

        outcome.set_running_or_notify_cancel()
        # Not a pool's thread, for which Python would wait at exit until a long poll has ended.
        threading.Thread(target=request, name="diploid telegram", daemon=True).start()
        response = await asyncio.wrap_future(outcome)
        if response.status_code == 429:
            raise Flood(self.parse_json_payload(response.content).get("parameters", {}).get("retry_after", 5))
        return response.status_code, response.content
