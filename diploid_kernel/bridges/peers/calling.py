"""HTTP requests to other agents, which are bounded in time and size, and follow no redirect."""

import ipaddress
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

import httpx

from ...errors import BridgeError
from ...journal.file import parse
from ...loop import aside
from ...rpc import Json
from ...settings import values
from ...wording import one_line

_LARGEST_ANSWER = 4 * 2**20


class Unreachable(BridgeError):
    """No answer came, so the request may or may not have arrived."""


class Declined(BridgeError):
    """The peer has said no, and would do so again."""


def address(value: object) -> str:
    try:
        if httpx.URL(url := values.address(value)).host:
            return url
    except httpx.InvalidURL:
        pass
    raise ValueError("must be an address such as https://example.org/path.")


def is_loopback(url: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(httpx.URL(url).host).is_loopback
    return httpx.URL(url).host == "localhost"


def check_private(url: str, *, plain_http: bool) -> None:
    if httpx.URL(url).scheme != "https" and not plain_http and not is_loopback(url):
        raise BridgeError(f"{url} would carry messages unencrypted. Use https, or set plain_http: true.")


async def fetch(
    method: str, url: str, body: bytes = b"", headers: Mapping[str, str] = {}, seconds: float = 10
) -> tuple[int, Json]:
    """The status, and the JSON object, which is empty if the answer is none."""

    def exchange() -> tuple[int, Json]:
        deadline, content = time.monotonic() + seconds, bytearray()
        sent = {"Content-Type": "application/json", **headers}
        timeouts = {"timeout": httpx.Timeout(seconds, connect=min(seconds, 5)).as_dict()}
        request = httpx.Request(method, url, content=body, headers=sent, extensions=timeouts)
        response = _transport().handle_request(request)
        try:
            for chunk in response.iter_raw():
                content += chunk
                if len(content) > _LARGEST_ANSWER or time.monotonic() > deadline:
                    raise Unreachable(f"The answer from {url} is over {_LARGEST_ANSWER // 2**20} MB, or too slow.")
        finally:
            response.close()
        return response.status_code, parse(bytes(content)) or {}

    try:
        return await aside(exchange)
    except (httpx.HTTPError, OSError, ValueError, OverflowError) as error:
        raise Unreachable(f"Cannot reach {url}: {one_line(str(error))}. Is it running?") from None


def refusal(who: str, what: str, status: int, answer: Json) -> BridgeError:
    reason = one_line(str(answer.get("reason") or answer.get("error") or "no reason given"), 300).rstrip(".")
    kind = BridgeError if status >= 500 or status == 429 else Declined
    return kind(f"{who} has refused {what}: HTTP {status}, {reason}.")


@cache
def _transport() -> httpx.HTTPTransport:
    """Not a client, which logs each request: in a kernel that could land in some cell."""
    return httpx.HTTPTransport(limits=httpx.Limits(max_keepalive_connections=0))
