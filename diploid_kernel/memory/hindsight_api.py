"""The few calls that we make to a Hindsight server. Its own client fails inside a running event loop."""

from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import quote

from ..rpc import Json

if TYPE_CHECKING:
    import httpx

_CONNECT_SECONDS = 2
_RECALL_SECONDS = 8
_WRITE_SECONDS = 300  # the server may have a language model read each item


class Unavailable(Exception):
    """The message completes "Hindsight …". What was sent is worth sending again."""

    def __init__(self, problem: str, *, is_slow: bool = False) -> None:
        super().__init__(problem)
        self.is_slow = is_slow


class Refused(Unavailable):
    """The server will never take what was sent."""


class Api:
    def __init__(self, url: str, bank: str, key: str) -> None:
        self._url = url.rstrip("/")
        self._bank = f"{self._url}/v1/default/banks/{quote(bank, safe='')}"
        self._headers = {"Authorization": key if key.startswith("Bearer ") else f"Bearer {key}"} if key else {}

    def retain(self, items: list[Json]) -> None:
        # Not "async": a deletion could overtake the write, and a failure would come after our copy is gone.
        if not self._call("POST", "memories", _WRITE_SECONDS, {"items": items, "async": False}).get("success"):
            raise Unavailable("did not confirm a write (check its url)")

    def recall(self, query: str, tags: list[str]) -> list[Json]:
        # Plain "any" would also match every untagged memory. Observations have no document to be traced to.
        body = {"query": query, "tags": tags, "tags_match": "any_strict", "types": ["world", "experience"]}
        results = self._call("POST", "memories/recall", _RECALL_SECONDS, body).get("results", [])
        if not isinstance(results, list):
            raise Unavailable("gave an answer that is not Hindsight's (check its url)")
        return [result for result in results if isinstance(result, dict)]

    def delete(self, document: str) -> None:
        self._call("DELETE", f"documents/{quote(document, safe='')}", _WRITE_SECONDS)

    def close(self) -> None:
        if client := vars(self).pop("_client", None):
            client.close()

    @cached_property
    def _client(self) -> "httpx.Client":
        import httpx

        return httpx.Client(headers=self._headers)

    def _request(self, method: str, url: str, seconds: float, body: Json | None = None) -> "httpx.Response":
        import httpx

        try:
            return self._client.request(
                method, url, json=body, timeout=httpx.Timeout(seconds, connect=_CONNECT_SECONDS)
            )
        except Exception as error:  # a bad proxy or certificate setting raises errors that are not httpx's
            raise Unavailable("cannot be reached", is_slow=isinstance(error, httpx.TimeoutException)) from None

    def _call(self, method: str, path: str, seconds: float, body: Json | None = None) -> Json:
        response = self._request(method, f"{self._bank}/{path}", seconds, body)
        status = response.status_code
        # A bank does not exist before its first write, nor a document after its deletion. A wrong url is 404 too.
        if status == 404 and self._request("GET", f"{self._url}/health", _RECALL_SECONDS).status_code != 404:
            return {}
        if status in (401, 403):
            raise Unavailable("refused the key")
        if not response.is_success:
            raise (Refused if status in (413, 422) else Unavailable)(
                f"answered with HTTP {status}" + " (check its url)" * (status == 404)
            )
        try:
            return dict(response.json()) if response.content else {}
        except (ValueError, TypeError):
            raise Unavailable("gave an answer that is not Hindsight's (check its url)") from None
