"""Everything that an engine says to the client while it answers one prompt."""

import asyncio
import sys
from typing import Any

from ..rpc import Json, Peer

_CHOICES = [
    {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
    {"optionId": "deny", "name": "Deny", "kind": "reject_once"},
]


class Turn:
    def __init__(self, peer: Peer, session_id: str, client_capabilities: Json) -> None:
        self._peer = peer
        self._address = {"sessionId": session_id}
        self._shows_progress = (client_capabilities.get("_meta") or {}).get("diploid/progress")
        self._shows_notices = (client_capabilities.get("session") or {}).get("notices")
        self._read = self._written = 0

    def update(self, kind: str, /, **fields: Any) -> None:
        self._peer.notify("session/update", {**self._address, "update": {"sessionUpdate": kind, **fields}})

    def say(self, text: str) -> None:
        self.update("agent_message_chunk", content={"type": "text", "text": text})

    def think(self, text: str) -> None:
        self.update("agent_thought_chunk", content={"type": "text", "text": text})

    def warn(self, text: str) -> None:
        if self._shows_notices is None:
            print(text, file=sys.stderr)
        else:
            self.update("notice", severity="warning", title=text)

    def progress(self, label: str, done: int, total: int | None) -> None:
        if self._shows_progress not in (None, False):  # ACP also spells "yes" as an empty object
            fields = {"label": label, "done": done, "total": total}
            self._peer.notify("_diploid/progress", {**self._address, **fields})

    def count(self, read: int, written: int, window: int | None) -> None:
        """Add the tokens of one call to the model."""
        self._read += read
        self._written += written
        if window:
            self.update("usage_update", used=read + written, size=window)

    async def permits(self, tool_call: Json) -> bool:
        params = {**self._address, "toolCall": tool_call, "options": _CHOICES}
        answer = await self._peer.request("session/request_permission", params, withdraw="$/cancel_request")
        if answer["outcome"]["outcome"] == "cancelled":
            raise asyncio.CancelledError
        return bool(answer["outcome"]["optionId"] == "allow")

    def response(self, stop_reason: str) -> Json:
        response: Json = {"stopReason": stop_reason}
        if total := self._read + self._written:
            response["usage"] = {
                "inputTokens": self._read,
                "outputTokens": self._written,
                "totalTokens": total,
            }
        return response
