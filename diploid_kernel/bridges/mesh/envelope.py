"""The mesh's envelope, and the signed request that carries it."""

import json
import re
import time
import uuid
from dataclasses import dataclass, field

from ..peers import signing

WINDOW = 300  # seconds by which a request's time may differ from ours
TOKEN = re.compile(r"[A-Za-z0-9_.:-]{1,128}")

# In the order in which they are written, which some readers rely on.
_FIELDS = {
    "from": "sender",
    "to": "recipient",
    "id": "id",
    "session": "session",
    "from_session": "from_session",
    "action": "action",
    "reply": "reply",
    "ref": "ref",
}
_FIELD = re.compile(rf"\[(v|{'|'.join(_FIELDS)}):([^\]]*)\]")
_NOTICE = "[mesh-dsn]"


@dataclass(frozen=True)
class Envelope:
    """Raises ValueError for a field that the format cannot carry."""

    sender: str
    recipient: str
    body: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    action: str = "info"
    reply: str = "no"
    ref: str = ""
    session: str = ""
    from_session: str = ""

    def __post_init__(self) -> None:
        for key, name in _FIELDS.items():
            value = getattr(self, name)
            if (value or key in ("from", "to", "id")) and not TOKEN.fullmatch(value):
                raise ValueError(f"The envelope's {key} must have 1 to 128 ASCII letters, digits and _ . : -")
        if self.action not in ("do", "info") or self.reply not in ("yes", "no", "end"):
            raise ValueError("The envelope's action must be do or info, and its reply yes, no or end.")

    @classmethod
    def parse(cls, text: str) -> "Envelope":
        if not text.startswith("[mesh]"):
            raise ValueError("The text must start with [mesh].")
        found, position = {}, len("[mesh]")
        while (match := _FIELD.match(text, position)) and match[1] not in found:
            found[match[1]], position = match[2], match.end()
        given = {name: found[key] for key, name in _FIELDS.items() if key in found}
        return cls(**{"sender": "", "recipient": "", "id": "", **given}, body=text[position:].lstrip())

    @property
    def is_notice(self) -> bool:
        """By its body, since the header that says so is not signed."""
        return self.body.startswith(_NOTICE)

    def __str__(self) -> str:
        header = "".join(f"[{key}:{getattr(self, name)}]" for key, name in _FIELDS.items() if getattr(self, name))
        return f"[mesh]{header} {self.body}"


def failure_notice(reason: str, words: str) -> str:
    return f"{_NOTICE}[status:failed][reason:{reason[:32]}] {words}"


def signed_request(envelope: Envelope, key: signing.PrivateKey, now: float = 0) -> tuple[bytes, dict[str, str]]:
    body, timestamp = json.dumps({"from": envelope.sender, "text": str(envelope)}).encode(), str(now or time.time())
    headers = {"X-Mesh-Timestamp": timestamp, "X-Mesh-Signature": signing.sign(key, signed_part(timestamp, body))}
    return body, headers | {"X-Mesh-DSN": "1"} if envelope.is_notice else headers


def signed_part(timestamp: str, body: bytes) -> bytes:
    return timestamp.encode() + b"\n" + body
