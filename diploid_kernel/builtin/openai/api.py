"""The two calls that we make to an OpenAI-compatible address."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx

from ...rpc import INTERNAL_ERROR, LOGIN_REQUIRED, Json, RpcError
from .completion import Completion
from .web import cause, client_for, complaint, message_in, payloads

DEFAULT_ADDRESS = "https://api.openai.com/v1"
_CHECK_ADDRESS = "Check that the server runs and that OPENAI_BASE_URL is its address, usually ending in /v1."
_ADVICE = {
    400: "If the conversation has outgrown the model, start again with /new.",
    401: "Set OPENAI_API_KEY to a valid key, then /restart.",
    404: "Check the model's name with /models, and that OPENAI_BASE_URL is right; it usually ends in /v1.",
    429: "Wait and ask again, or check the account's quota.",
}


class Rejected(RpcError):
    """The server answered with an error status."""

    def __init__(self, address: str, status: int, reason: str) -> None:
        advice = _ADVICE.get(status, "Ask again, or look at the server's log.")
        code = LOGIN_REQUIRED if status == 401 else INTERNAL_ERROR
        super().__init__(code, f"{address} answered HTTP {status}: {reason}\n{advice}")
        self.status = status
        self.reason = reason


class Api:
    def __init__(self) -> None:
        self._base = (os.environ.get("OPENAI_BASE_URL") or DEFAULT_ADDRESS).rstrip("/")
        self.is_default = self._base == DEFAULT_ADDRESS
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if self.is_default and not key:
            message = "Set OPENAI_API_KEY, or set OPENAI_BASE_URL to a server that needs no key."
            raise RpcError(LOGIN_REQUIRED, message)
        if not (key.isascii() and key.isprintable()):  # httpx would quote the key in its error
            raise RpcError(LOGIN_REQUIRED, "OPENAI_API_KEY holds characters that no key has. Set it again.")
        if not self._base.startswith(("http://", "https://")):
            raise RpcError(INTERNAL_ERROR, "OPENAI_BASE_URL must start with http:// or https://.")
        self._address = str(httpx.URL(self._base).copy_with(userinfo=b""))  # for messages: no password
        self._http = client_for(self._base, {"Authorization": f"Bearer {key}"} if key else {})

    async def models(self) -> dict[str, int | None]:
        """Each model's context window, where the server tells it. Empty if the server has no list."""
        try:
            async with self._request("GET", "models", timeout=10) as response:
                return {model["id"]: _window(model) for model in json.loads(await response.aread())["data"]}
        except Rejected as rejection:
            if rejection.status == 401:
                raise
        except (ValueError, LookupError, TypeError):
            pass
        return {}

    async def complete(self, request: Json, completion: Completion) -> None:
        async with self._request("POST", "chat/completions", request) as response:
            async for payload in payloads(response):
                if payload == b"[DONE]":
                    return
                completion.add(self._chunk(payload))
        if not completion.finish_reason:
            raise RpcError(INTERNAL_ERROR, f"{self._address} broke off before the reply's end.\nAsk again.")

    async def close(self) -> None:
        await self._http.aclose()

    def _chunk(self, payload: bytes) -> Json:
        try:
            chunk = dict(json.loads(payload))
        except (ValueError, TypeError):
            raise RpcError(INTERNAL_ERROR, f"{self._address} sent no completion.\n{_CHECK_ADDRESS}") from None
        if chunk.get("error"):
            message = f"{self._address} failed while answering: {message_in(chunk)}\nAsk again."
            raise RpcError(INTERNAL_ERROR, message)
        return chunk

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, body: Json | None = None, timeout: float | None = None
    ) -> AsyncIterator[httpx.Response]:
        try:
            async with self._http.stream(
                method,
                f"{self._base}/{path}",
                content=json.dumps(body) if body else None,  # `json=` fails on half a surrogate pair
                headers={"Content-Type": "application/json"},
                timeout=timeout or self._http.timeout,
            ) as response:
                if not response.is_success:
                    raise Rejected(self._address, response.status_code, await complaint(response))
                yield response
        except httpx.HTTPError as error:
            message = f"The connection to {self._address} failed: {cause(error)}\n{_CHECK_ADDRESS}"
            raise RpcError(INTERNAL_ERROR, message) from error


def _window(model: Json) -> int | None:
    fields = model | (model.get("meta") or {})
    sizes = (fields.get(name) for name in ("max_model_len", "context_length", "context_window", "n_ctx"))
    return next((size for size in sizes if isinstance(size, int)), None)
