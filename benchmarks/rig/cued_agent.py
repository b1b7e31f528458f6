"""An ACP agent that answers each prompt with what a file holds at that moment, so one chat can get many replies.

The file's first line is the updates to send each second (0: all at once). Each further line is an update.
"""

import json
import sys
import time
import uuid
from pathlib import Path


def play(session: str) -> None:
    first, *updates = Path(sys.argv[1]).read_text().splitlines()
    rate, started = int(first), time.monotonic()
    opening = f'{{"jsonrpc": "2.0", "method": "session/update", "params": {{"sessionId": "{session}", "update": '
    for number, update in enumerate(updates):
        if rate:
            time.sleep(max(0, started + number / rate - time.monotonic()))
        print(opening + update + "}}", flush=True)


for request in map(json.loads, sys.stdin.buffer):
    match request["method"]:
        case "initialize":
            result = {"protocolVersion": 1, "agentInfo": {"name": "cued", "version": "1"}, "agentCapabilities": {}}
        case "session/new":
            result = {"sessionId": uuid.uuid4().hex}
        case "session/prompt":
            play(request["params"]["sessionId"])
            result = {"stopReason": "end_turn"}
        case _:
            result = {}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
