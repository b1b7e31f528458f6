"""Checks what we send to an agent against the official SDK's JSON schema."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator

SCHEMA = Path(__file__).parent / "node_modules/@agentclientprotocol/sdk/schema/v1/schema.unstable.json"
REMOVED = {"session/set_model"}  # gone from the protocol, yet Gemini has no other way to switch


def validate(message: dict[str, Any]) -> None:
    """The schema's top level lets anything pass as an extension, so pick the definition by method."""
    assert message["jsonrpc"] == "2.0"
    if "error" in message:
        _check(message["error"], "Error")
    elif "result" in message:
        _check(message["result"], "RequestPermissionResponse")  # the only request that we serve
    elif message["method"] not in REMOVED:
        _check(message["params"], _definition_of(message))


@cache
def _definitions() -> dict[str, Any]:
    return json.loads(SCHEMA.read_text())["$defs"]


def _definition_of(message: dict[str, Any]) -> str:
    kind = "Request" if "id" in message else "Notification"
    for name, definition in _definitions().items():
        if definition.get("x-method") == message["method"] and name.endswith(kind):
            return name
    raise AssertionError(f"ACP has no {kind.lower()} named {message['method']}")


def _check(value: Any, name: str) -> None:
    Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": _definitions()}).validate(value)
