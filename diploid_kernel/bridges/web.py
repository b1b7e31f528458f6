"""What the bridges that listen share: a server on the background loop, and JSON in and out."""

import asyncio
import json
import secrets
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler

from ..errors import BridgeError, DiploidError, explained
from ..rpc import Json
from ..settings import values

LISTENER_OPTIONS = {"host": values.text, "port": values.port}
BODY_LIMIT = 16 * 2**20

_STATUSES = {
    "UsageError": 400,
    "Refused": 403,
    "ChatBusy": 409,
    "MemoryConflict": 409,
    "OutputError": 422,
    "LimitReached": 429,
    "EngineTimeout": 504,
    "EngineError": 502,
    "SeatFailed": 502,
    "Unavailable": 503,
    "ReplayError": 503,
}


def status_of(error: BaseException) -> int:
    return next((_STATUSES[kind.__name__] for kind in type(error).__mro__ if kind.__name__ in _STATUSES), 500)


class Rejection(HTTPError):
    def __init__(self, status: int, words: str) -> None:
        super().__init__(status)
        self.words = words


class JsonHandler(RequestHandler):
    """Its errors are JSON too, and none is printed: in a kernel that would land in some cell."""

    @cached_property
    def body(self) -> Json:
        try:
            parsed = json.loads(self.request.body or b"{}")
        except (ValueError, RecursionError) as error:
            raise Rejection(400, f"The body is not JSON: {error}") from None
        if not isinstance(parsed, dict):
            raise Rejection(400, "The body must be a JSON object.")
        return parsed

    def require_key(self, key: str) -> None:
        headers = self.request.headers
        given = headers.get("X-API-Key") or headers.get("Authorization", "").removeprefix("Bearer ")
        if not secrets.compare_digest(given.encode(), key.encode()):
            self.set_header("WWW-Authenticate", "Bearer")
            raise Rejection(403 if given else 401, "Send the key as X-API-Key, or as a Bearer token.")

    def send(self, value: Any, status: int = 200) -> None:
        self.set_status(status)
        self.set_header("Content-Type", "application/json")
        self.finish(json.dumps(value))

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details.get("exc_info", (None, None))[1]
        if isinstance(error, DiploidError):
            self.send({"error": str(error), "type": type(error).__name__}, status_of(error))
        else:
            fallback = self._reason if isinstance(error, HTTPError) else explained(error)
            self.send({"error": getattr(error, "words", fallback)}, status_code)

    def log_exception(self, *details: Any) -> None:
        pass


class _NotFound(JsonHandler):
    def prepare(self) -> None:
        raise Rejection(404, "There is no such path.")


class Listener:
    def __init__(self, routes: Sequence[Any], options: Json, default_port: int) -> None:
        host, port = options.get("host", "127.0.0.1"), options.get("port", default_port)
        try:
            sockets = bind_sockets(port, host, backlog=512)
        except OSError as error:
            raise BridgeError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another port.") from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{sockets[0].getsockname()[1]}"
        application = Application(list(routes), default_handler_class=_NotFound, log_function=lambda handler: None)
        self._server = HTTPServer(application, max_body_size=BODY_LIMIT, body_timeout=60)
        self._server.add_sockets(sockets)

    async def close(self) -> None:
        self._server.stop()
        await asyncio.sleep(0.01)  # for the last answers to be written
        await self._server.close_all_connections()
