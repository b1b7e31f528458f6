"""The four kinds of line, and their signatures.

The format signs a line's payload, but not its target, result, error or state. So the payload of ours holds a seal:
a hash of all the other fields. Any reader can verify such a line, and one that knows the seal can rely on all of it.
"""

import base64
import hashlib
import json
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from ...rpc import Json
from ..peers import signing

SEPARATORS = {"0.2": (",", ":"), "0.1": (", ", ": ")}  # by the version of the signature
SIGNS = ("content", "envelope", "nothing")  # what a peer's signature has to cover
LONGEST_LINE = 2 * 2**20

_REQUIRED: dict[str, dict[str, type]] = {
    "message": {},
    "tool_request": {"request_id": str, "tool": str},
    "tool_result": {"request_id": str},
    "state_update": {"state": dict},
}
_OPTIONAL = {"target": str, "id": str, "timestamp": str, "payload": dict, "params": dict}
_LONGEST_ID = 200


def compose(kind: str, source: str, target: str, **fields: Any) -> Json:
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"type": kind, "source": source, "target": target, "timestamp": now, "id": str(uuid.uuid4()), **fields}


def sealed(line: Json) -> Json:
    return {**line, "payload": {**line.get("payload", {}), "seal": _seal(line)}}


def signed(line: Json, key: signing.PrivateKey, version: str = "0.2") -> Json:
    return {**line, "signer": line["source"], "signature": signing.sign(key, _signed_part(line, version))}


def check_shape(line: Json) -> None:
    """Raises ValueError, as the other checks do, with words that complete "It was set aside: …"."""
    kind = line.get("type")
    if not isinstance(kind, str) or kind not in _REQUIRED:
        raise ValueError(f"its type is none of {', '.join(_REQUIRED)}")
    given = {name: expected for name, expected in _OPTIONAL.items() if line.get(name) is not None}
    for name, expected in {"source": str, **given, **_REQUIRED[kind]}.items():
        if not isinstance(line.get(name), expected):
            raise ValueError(f"its {name} must be {'text' if expected is str else 'an object'}")
    if len(identity(line)) > _LONGEST_ID:
        raise ValueError(f"its id has over {_LONGEST_ID} characters")
    if kind == "message" and not text_of(line):
        raise ValueError("it has no text")


def check_signature(line: Json, key: signing.PublicKey | None, signs: str) -> None:
    source, payload = line["source"], line.get("payload") or {}
    if not key or "signature" not in line:
        if signs != "nothing":
            raise ValueError(f"it claims to be from {source}, and is not signed")
        return
    if line.get("signer") != source:
        raise ValueError(f"it is forged: its source is {source}, and its signer is not")
    if not signing.is_signed(key, line["signature"], (_signed_part(line, version) for version in SEPARATORS)):
        raise ValueError(f"it is forged or altered: the signature is not that of {source}")
    if "seal" in payload:
        if payload["seal"] != _seal(line):
            raise ValueError(f"it was altered after {source} had signed it")
    elif signs == "content" and not _has_signed_content(line):
        advice = f"To take such lines, set peers > {source} > signs: envelope"
        raise ValueError(f"its signature does not cover what it says. {advice}")


def identity(line: Json) -> str:
    """What makes a second line a repeat. All of it is signed."""
    if line["type"] == "tool_request":
        return f"request {line['request_id']}"
    return line.get("id") or _hash([_signed_part(line, "0.2").decode(), text_of(line)])


def text_of(line: Json) -> str:
    """twin-protocol's own class writes it beside the payload, not in it."""
    text = (line.get("payload") or {}).get("text", line.get("text"))
    return text.strip() if isinstance(text, str) else ""


def age(line: Json) -> float:
    """In seconds, either way. Infinite if its time cannot be read."""
    with suppress(ValueError, TypeError, KeyError, OverflowError):
        written = datetime.fromisoformat(line["timestamp"])
        return abs(time.time() - written.replace(tzinfo=written.tzinfo or UTC).timestamp())
    return float("inf")


def _has_signed_content(line: Json) -> bool:
    return line["type"] == "tool_request" or (line["type"] == "message" and "text" in (line.get("payload") or {}))


def _seal(line: Json) -> str:
    return _hash({name: value for name, value in line.items() if name not in ("payload", "signer", "signature")})


def _signed_part(line: Json, version: str) -> bytes:
    part = {name: line.get(name, "") for name in ("type", "source", "timestamp", "id")}
    part |= {name: line[name] for name in ("tool", "request_id") if name in line}
    if line.get("payload"):
        part["payload_hash"] = _hash(line["payload"], version)
    if "params" in line:
        part["params_hash"] = _hash(line["params"], version)
    return _canonical(part, version)


def _canonical(value: Any, version: str) -> bytes:
    return json.dumps(value, sort_keys=True, separators=SEPARATORS[version]).encode()


def _hash(value: Any, version: str = "0.2") -> str:
    return base64.b64encode(hashlib.sha256(_canonical(value, version)).digest()).decode()
