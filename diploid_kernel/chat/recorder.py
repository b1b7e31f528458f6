"""Writes a turn's events as they arrive: masked, and with a burst of chunks as one event."""

import asyncio
from typing import Any

from ..errors import JournalError
from ..journal.journal import Journal
from ..journal.turn import Turn
from ..masking import MaskedStream, Masker
from ..rpc import Json
from ..tools.tool import PRIVATE
from ..wording import clip
from .request import Audience

TOOL_OUTPUT_LIMIT = 100_000


class Recorder:
    def __init__(self, journal: Journal, turn: Turn, masker: Masker, audience: Audience) -> None:
        self.failure: JournalError | None = None
        self._journal, self._turn, self._masker, self._audience = journal, turn, masker, audience
        self._stream = MaskedStream(masker)
        self._kind = "text"
        self._chunks: list[str] = []
        self._attempt: list[str] = []
        self._write_is_due = False

    @property
    def unmasked_text(self) -> str:
        """The reply's last attempt. A typed value is read from this, since a mask would change it in silence."""
        return "".join(self._attempt)

    def record(self, event: Json) -> None:
        kind = event["type"]
        if kind == "status":
            self._audience.tell(event)
            return
        if kind in ("text", "thought"):
            if kind != self._kind:
                self._release(last=True)
            self._kind = kind
            self._chunks.append(event["text"])
            if kind == "text":
                self._attempt.append(event["text"])
        else:
            if kind == "retry":
                self._attempt.clear()
            # What only updates an earlier part may come between the two halves of a secret.
            is_update = kind in ("usage", "plan", "evidence") or event.get("id") in self._turn.calls
            self._release(last=not is_update)
            if kind != "image":
                event = {key: self._masked(key, item) for key, item in event.items()}
            self._append(event)
        # One of our own calls has several events before it runs, and they can go to the disk together.
        is_preliminary = kind == "tool" and self._turn.calls[event["id"]].ours and "status" not in event
        if not self._write_is_due and not is_preliminary:
            self._write_is_due = True
            asyncio.get_running_loop().call_soon(self.write_quietly)

    def write(self) -> None:
        self._release(last=False)
        self._write_is_due = False
        self._journal.write()

    def write_quietly(self) -> None:
        try:
            self.write()
        except JournalError as error:
            self.failure = error

    def _masked(self, name: str, value: Any) -> Any:
        if name == "output" and PRIVATE in value:
            return "(private, and not kept)"
        if name in ("output", "diff"):
            return clip(self._masker.data(value), TOOL_OUTPUT_LIMIT)
        return value if name in ("outputs", "memories") else self._masker.value(value)  # outputs are masked when made

    def _release(self, *, last: bool) -> None:
        if (self._chunks or last) and (text := self._stream.feed("".join(self._chunks), last=last)):
            self._append({"type": self._kind, "text": text})
        self._chunks.clear()

    def _append(self, event: Json) -> None:
        event = {"type": event["type"], "turn": self._turn.number, **event}
        self._journal.append(event)
        self._audience.tell(event)
