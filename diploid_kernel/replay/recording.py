"""A recording: what a turn's output shows, and digests of what the turn depended on."""

import hashlib
import hmac
import json
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, get_origin

from ..chat.report import Report
from ..home import home, write_private
from ..journal.turn import Turn
from ..rpc import Json
from .parts import check_parts, parts_of
from .signing import signature, signing_key
from .store import canonical, short_digest

VERSION = 1
_EXCERPT = 300


class Unreadable(Exception):
    """Its message completes "its recording …"."""


def excerpt(prompt: str) -> str:
    """Enough of a prompt to show how it has changed: whole lines, where there are several."""
    return prompt if len(prompt) <= _EXCERPT else prompt[:_EXCERPT].rsplit("\n", 1)[0]


def request_key(
    prompt: str, schema: str = "", engine: str | None = None, model: str | None = None, chat: str = ""
) -> str:
    return short_digest(prompt.strip().replace("\r\n", "\n"), schema, engine, model, chat)


@dataclass(frozen=True, slots=True)
class Gist:
    """All that a kernel remembers of a turn's recording. The rest is in the output and in the local store."""

    id: str
    key: str
    prompt: str
    answer: str
    first: float
    since: float


@dataclass
class Recording:
    """The fields are described in docs/formats.md."""

    key: str
    prompt: str = ""
    identity: str = ""
    chat: str = ""
    scope: str = ""
    slot: str = ""
    nth: int = 0
    at: float = 0
    first: float = 0
    since: float = 0
    engine: str = ""
    model: str = ""
    stop_reason: str = ""
    images: int = 0
    unusable: str = ""
    parts: list[Json] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)
    results: dict[str, str] = field(default_factory=dict)
    binds: list[str] = field(default_factory=list)
    error: str = ""
    fixes: bool = False
    saw: str = ""
    plugins: str = ""  # JSON, whose numbers a browser cannot rewrite in a string
    report: list[Any] = field(default_factory=list)
    session: int = 0
    signature: str = ""

    @classmethod
    def of(cls, turn: Turn, key: str, *, thoughts: bool, typed: bool) -> "Recording":
        recording = cls(key, excerpt(turn.asked), engine=turn.engine, model=turn.model or "", images=len(turn.images))
        recording.stop_reason, recording.unusable = turn.stop_reason or "", _flaw(turn, typed=typed)
        if not recording.unusable:
            recording.parts = parts_of(turn, thoughts=thoughts)
            recording.plugins = json.dumps(turn.plugin_changes) if turn.plugin_changes else ""
            vars(recording).update(turn.evidence)
        return recording

    @classmethod
    def read(cls, saved: Any) -> "Recording":
        if not isinstance(saved, dict) or not isinstance(saved.get("version"), int):
            raise Unreadable("is damaged")
        if saved["version"] != VERSION:
            raise Unreadable(f"has version {saved['version']}, and this diploid-kernel reads version {VERSION}")
        try:
            recording = cls(**{name: value for name, value in saved.items() if name not in ("version", "id")})
            recording._check()
        except (TypeError, ValueError, LookupError, AttributeError, OverflowError, RecursionError):
            raise Unreadable("is damaged") from None
        if recording.id != saved.get("id"):
            raise Unreadable("is damaged")
        return recording

    def sign(self, key: bytes) -> None:
        """Nothing may change it afterwards."""
        self.signature = signature(self._checksum, key) if key else ""

    def saved(self) -> Json:
        return {"version": VERSION, "id": self.id, **self._content(), "signature": self.signature}

    @property
    def id(self) -> str:
        return self._checksum[:16]

    @cached_property
    def answer(self) -> str:
        """Changes with anything that a later turn of the conversation would have seen."""
        return short_digest(self.key, self.inputs, self.text, self.steps)[:8]

    @property
    def gist(self) -> Gist:
        return Gist(self.id, self.key, self.prompt, self.answer, self.first, self.since)

    @property
    def text(self) -> str:
        kinds = [part["type"] for part in self.parts]
        last_attempt = len(kinds) - kinds[::-1].index("retry") if "retry" in kinds else 0
        return "".join(part["text"] for part in self.parts[last_attempt:] if part["type"] in ("text", "speech"))

    @property
    def steps(self) -> list[str]:
        return [part["input"]["code"] for part in self.parts if part.get("ran")]

    def plugin_events(self) -> list[Json]:
        changes = json.loads(self.plugins or "{}").items()
        return [
            {"type": "plugin", "name": name, "changed": {**each["changed"]}, "gone": [key + "" for key in each["gone"]]}
            for name, each in changes
        ]

    @property
    def is_ours(self) -> bool:
        key, given = signing_key(), self.signature.encode(errors="replace")
        return bool(key) and hmac.compare_digest(given, signature(self._checksum, key).encode())

    @property
    def trusted(self) -> bool:
        return self.is_ours or self._marker.exists()

    def trust(self) -> None:
        write_private(self._marker, b"")

    @property
    def _marker(self) -> Path:
        return home() / "trusted" / f"recording-{self._checksum}"

    @cached_property
    def _checksum(self) -> str:
        return hashlib.sha256(canonical(self._content()).encode()).hexdigest()

    def _content(self) -> Json:
        # A browser saves 1.0 as 1, which must not change the checksum.
        return {
            name: int(value) if type(value) is float and value.is_integer() else value
            for name, value in vars(self).items()
            if value and name in _TYPES and name != "signature"
        }

    def _check(self) -> None:
        if not all(isinstance(getattr(self, name), expected) for name, expected in _TYPES.items()):
            raise TypeError
        "".join((*self.inputs.values(), *self.results.values(), *self.binds))
        check_parts(self.parts)
        Report.from_json(self.report)
        self.plugin_events()
        datetime.fromtimestamp(self.at)


_TYPES: dict[str, Any] = {
    each.name: int | float if each.type is float else get_origin(each.type) or each.type for each in fields(Recording)
}


def _flaw(turn: Turn, *, typed: bool) -> str:
    if turn.stop_reason in ("error", "timeout"):
        return "it failed last time"
    steps = [call for call in turn.calls.values() if call.code and call.ran]
    if turn.stop_reason in ("cancelled", "interrupted", None) or any(
        c.status not in ("completed", "failed") for c in steps
    ):
        return "it was interrupted last time"
    if any("[masked" in call.code for call in steps) or (typed and "[masked" in turn.text):
        return "a secret was masked in its code or its value"
    return ""
