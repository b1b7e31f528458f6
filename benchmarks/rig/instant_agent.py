"""An ACP agent that gives every prompt the same reply, whatever a client wraps the prompt in.

Its arguments are a file that holds the reply, the chunks to send each second (0: all at once), and perhaps a file
to which each prompt is added.
"""

import json
import sys
import time
import uuid
from pathlib import Path

CHUNK = 20

reply, rate = Path(sys.argv[1]).read_text("utf-8"), int(sys.argv[2])


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def say_reply(session: str) -> None:
    started = time.monotonic()
    for number, start in enumerate(range(0, len(reply), CHUNK)):
        if rate:
            time.sleep(max(0, started + number / rate - time.monotonic()))
        content = {"type": "text", "text": reply[start : start + CHUNK]}
        update = {"sessionUpdate": "agent_message_chunk", "content": content}
        send(method="session/update", params={"sessionId": session, "update": update})


for request in map(json.loads, sys.stdin.buffer):
    match request["method"]:
        case "initialize":
            about = {"name": "instant", "version": "1"}
            result = {"protocolVersion": 1, "agentInfo": about, "agentCapabilities": {}}
        case "session/new":
            result = {"sessionId": uuid.uuid4().hex}
        case "session/prompt":
            for log in sys.argv[3:]:
                with open(log, "ab", buffering=0) as file:
                    file.write(json.dumps(request["params"]).encode() + b"\n")
            say_reply(request["params"]["sessionId"])
            result = {"stopReason": "end_turn"}
        case _:
            result = {}
    if "id" in request:
        send(id=request["id"], result=result)
