"""One assistant message, put together from the chunks of a stream."""

import json
import uuid
from dataclasses import dataclass, field

from ...rpc import Json
from ..turn import Turn


@dataclass
class Call:
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex[:24]}")
    name: str = ""
    arguments: str = ""

    def parsed(self) -> Json | None:
        """None when the arguments are not a JSON object."""
        try:
            arguments = json.loads(self.arguments or "{}")
        except ValueError:
            return None
        return arguments if isinstance(arguments, dict) else None

    def echo(self) -> Json:
        """Some servers parse the calls in the history, and refuse all of it for one that is malformed."""
        function = {"name": self.name, "arguments": json.dumps(self.parsed() or {}, ensure_ascii=False)}
        return {"id": self.id, "type": "function", "function": function}


class Completion:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._reasoning = ""
        self._call_at: dict[int | None, Call] = {}
        self.text = ""
        self.calls: list[Call] = []
        self.usage: Json = {}
        self.finish_reason: str | None = None

    def add(self, chunk: Json) -> None:
        self.usage = chunk.get("usage") or self.usage
        choice = (chunk.get("choices") or [{}])[0]
        delta = choice.get("delta") or choice.get("message") or {}  # the latter if the server cannot stream
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
            self._reasoning += delta.get("reasoning_content") or ""
            self._turn.think(thought)
        if text := delta.get("content") or delta.get("refusal"):
            self.text += text
            self._turn.say(text)
        for part in delta.get("tool_calls") or []:
            self._extend_call(part)

    def message_with_calls(self) -> Json:
        message = {"role": "assistant", "content": self.text, "tool_calls": [c.echo() for c in self.calls]}
        # A server that uses this field wants it back, to carry on its thought after the results.
        return message | ({"reasoning_content": self._reasoning} if self._reasoning else {})

    def _extend_call(self, part: Json) -> None:
        call = self._call_at.get(part.get("index"))
        # Some servers give every call the same index, or none, so a new id also starts a call.
        if call is None or (part.get("id") or call.id) != call.id:
            call = self._call_at[part.get("index")] = Call(part["id"]) if part.get("id") else Call()
            self.calls.append(call)
        function = part.get("function") or {}
        arguments = function.get("arguments") or ""
        call.name = function.get("name") or call.name
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
