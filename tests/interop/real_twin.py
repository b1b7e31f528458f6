"""The twin called ada, made of twin-protocol alone. It runs in that package's environment."""

import json
import sys
from pathlib import Path

from twin_protocol import transport
from twin_protocol.identity import AgentIdentity, AgentIdentity_v02
from twin_protocol.message import ToolRequest, ToolResult, TwinsMessage, parse_line

ada = AgentIdentity_v02("ada")
if not ada.load():
    ada.generate()


def signed(version, kind, fields):
    if kind == "tool_request":
        message = ToolRequest("ada", **fields)
    else:
        message = ToolResult("ada", **fields) if kind == "tool_result" else TwinsMessage(kind, "ada", payload=fields)
    return (ada.sign_v02 if version == "0.2" else ada.sign)(message.to_dict())


def write(*arguments):
    with open("outbox.jsonl", "a", encoding="utf-8") as file:
        file.write(json.dumps(signed(*arguments), ensure_ascii=False) + "\n")


def verify(version, key):
    def is_valid(line, keys):
        if version == "0.2":
            return AgentIdentity_v02.verify_message_v02(line, keys)["valid"]
        return AgentIdentity.verify_message(line, keys).valid

    lines = [line for line in Path("outbox.jsonl").read_text("utf-8").splitlines() if '"signer": "notebook"' in line]
    valid = [json.loads(line)["type"] for line in lines if is_valid(json.loads(line), {"notebook": bytes.fromhex(key)})]
    texts = [getattr(parse_line(line), "payload", {}).get("text") for line in lines]
    return {"lines": len(lines), "valid": valid, "texts": texts}


def send(url, *arguments):
    return transport.send(url, signed(*arguments))


def serve(port):
    transport.serve("127.0.0.1", port, lambda source, tool, params: {"stdout": f"{source} {tool} {params['word']}"})


name, *arguments = json.loads(sys.argv[1])
functions = {"write": write, "verify": verify, "send": send, "serve": serve, "start": lambda: None}
print(json.dumps((functions | {"request": transport.request, "ping": transport.ping})[name](*arguments)))
