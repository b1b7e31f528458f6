"""How python-telegram-bot reaches the network: with nothing logged, and with no warning in a cell."""

import logging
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
        self._http: httpx.AsyncClient | None = None

    @property
    def read_timeout(self) -> None:
        return None

    async def initialize(self) -> None:
        self._http = await aside(lambda: httpx.AsyncClient(timeout=_TIMEOUT))  # it reads the certificates

    async def shutdown(self) -> None:
        if self._http:
            await self._http.aclose()

    async def do_request(
        self, url: str, method: str, request_data: RequestData | None = None, *timeouts: Any, **named_timeouts: Any
    ) -> tuple[int, bytes]:
        data, files = (request_data.json_parameters, request_data.multipart_data) if request_data else (None, None)
        assert self._http
        try:
            with unlogged():
                response = await self._http.request(method, url, data=data, files=files)
        except Exception as error:
            raise NetworkError(str(error) or type(error).__name__) from None
        if response.status_code == 429:
            raise Flood(self.parse_json_payload(response.content).get("parameters", {}).get("retry_after", 5))
        return response.status_code, response.content
