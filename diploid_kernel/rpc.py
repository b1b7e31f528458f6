"""One JSON-RPC peer for ACP and MCP, on either side and over any transport."""

import asyncio
import itertools
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

Json = dict[str, Any]
RequestHandler = Callable[[Json], Awaitable[Any]]
NotificationHandler = Callable[[Json], None]

LOGIN_REQUIRED = -32000
NOT_FOUND = -32002
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
CANCELLED = -32800

DEEPEST = 100  # levels in a message; masking and showing one take a call for each

_WITHDRAWALS = ("$/cancel_request", "notifications/cancelled")


class RpcError(Exception):
    """An error response: raised by `Peer.request`, and by a handler to send one."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


def encode(message: Json) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def decode(line: bytes) -> Json | None:
    """The message on a line, or None when the line holds something else."""
    try:
        message = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    if not isinstance(message, dict) or (line.count(b"{") + line.count(b"[") > DEEPEST and _is_too_deep(message)):
        return None
    if not isinstance(message.get("method"), str):  # some libraries write null for each field that a response lacks
        message.pop("method", None)
    is_message = isinstance(message.get("id"), str | int | float | None) and message.keys() & {
        "method",
        "result",
        "error",
    }
    return message if is_message else None


def _is_too_deep(message: Json) -> bool:
    level: list[Any] = [message]
    for _ in range(DEEPEST):
        inside = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
        level = [item for item in inside if isinstance(item, dict | list)]
    return bool(level)


def is_amount(value: Any) -> bool:
    """A count, a time or a cost. JSON readers also take NaN, and integers that no float can hold."""
    return type(value) in (int, float) and 0 <= value < 1e15


class Peer:
    """Notifications are handled in order as they arrive; each request runs as a task of its own."""

    def __init__(
        self,
        send: Callable[[Json], None],
        requests: Mapping[str, RequestHandler] | None = None,
        notifications: Mapping[str, NotificationHandler] | None = None,
    ) -> None:
        self._send = send
        self._requests = requests or {}
        self._notifications = notifications or {}
        self._ids = itertools.count(1)
        self._awaited: dict[Any, asyncio.Future[Any]] = {}
        self._serving: dict[Any, asyncio.Future[Any]] = {}
        self._failure: Exception | None = None

    async def request(self, method: str, params: Json, *, withdraw: str | None = None) -> Any:
        """Wait for the result. If the wait is cancelled, tell the other side by the `withdraw` method."""
        if self._failure:
            raise self._failure
        number = next(self._ids)
        response = self._awaited[number] = asyncio.get_running_loop().create_future()
        self._send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        try:
            return await response
        except asyncio.CancelledError:
            if withdraw:
                self.notify(withdraw, {"requestId": number})
            raise
        finally:
            del self._awaited[number]

    def notify(self, method: str, params: Json) -> None:
        self._send({"jsonrpc": "2.0", "method": method, "params": params})

    def receive(self, message: Json) -> None:
        method, params = message.get("method"), message.get("params")
        if not isinstance(params, dict):
            params = {}
        if method is None:
            self._settle(message)
        elif "id" in message:
            self._serve(message["id"], method, params)
        elif method in _WITHDRAWALS:
            for number, task in self._serving.items():
                if number == params.get("requestId"):
                    task.cancel()
        elif handler := self._notifications.get(method):
            handler(params)

    def close(self, failure: Exception) -> None:
        """The other side is gone: fail what we wait for, and drop what it waited for."""
        self._failure = failure
        for response in self._awaited.values():
            if not response.done():
                response.set_exception(failure)
        for task in self._serving.values():
            task.cancel()

    def _settle(self, message: Json) -> None:
        response = self._awaited.get(message.get("id"))
        if response is None or response.done():
            return
        error = message.get("error")
        if error is None:
            response.set_result(message.get("result"))
            return
        fields = error if isinstance(error, dict) else {"message": error}
        code = fields.get("code", INTERNAL_ERROR)
        response.set_exception(RpcError(code, str(fields.get("message")), fields.get("data")))

    def _serve(self, number: Any, method: str, params: Json) -> None:
        async def handle() -> Any:
            if method not in self._requests:
                raise RpcError(METHOD_NOT_FOUND, f"Method not found: {method}")
            return await self._requests[method](params)

        def respond(task: asyncio.Future[Any]) -> None:
            self._serving.pop(number, None)
            self._send({"jsonrpc": "2.0", "id": number, **_outcome(task)})

        self._serving[number] = asyncio.ensure_future(handle())
        self._serving[number].add_done_callback(respond)


def _outcome(task: asyncio.Future[Any]) -> Json:
    if task.cancelled():
        return {"error": {"code": CANCELLED, "message": "Request cancelled"}}
    if error := task.exception():
        code = error.code if isinstance(error, RpcError) else INTERNAL_ERROR
        return {"error": {"code": code, "message": str(error) or type(error).__name__}}
    return {"result": task.result()}
