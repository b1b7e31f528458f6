"""A script that carries MCP between standard input and output and our HTTP server.

It is for agents that cannot speak HTTP. They give it almost no environment, so it imports only the
standard library, and it ends when its input does.
"""

import json
import os
import sys
import threading
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

_writing = threading.Lock()


def _write(line: bytes) -> None:
    with _writing:
        sys.stdout.buffer.write(line.strip() + b"\n")
        sys.stdout.buffer.flush()


def _carry(url: str, line: bytes) -> None:
    address = urlsplit(url)
    headers = {
        "Authorization": f"Bearer {os.environ['DIPLOID_TOOLS_PASS']}",
        "Accept": "application/json, text/event-stream",
        "Mcp-Session-Id": f"relay-{os.getpid()}",
    }
    connection = HTTPConnection(address.netloc)
    try:
        connection.request("POST", address.path, line, headers)
        response = connection.getresponse()
        if response.status >= 400:
            raise HTTPException(response.reason)
        for answer in response:
            if (message := answer.removeprefix(b"data: ")).startswith(b"{"):
                _write(message)
    except (OSError, HTTPException) as error:
        if (number := json.loads(line).get("id")) is not None:
            failure = {"code": -32603, "message": f"The kernel's tool server cannot be reached: {error}"}
            _write(json.dumps({"jsonrpc": "2.0", "id": number, "error": failure}).encode())
    finally:
        connection.close()


if __name__ == "__main__":
    for received in sys.stdin.buffer:
        threading.Thread(target=_carry, args=(sys.argv[1], received), daemon=True).start()
    os._exit(0)
