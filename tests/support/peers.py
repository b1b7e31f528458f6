"""Other agents for the mesh and twins bridges: a key, a mesh peer's webhook, and settings."""

import base64
import json
import re
import threading
import time
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from diploid_kernel.bridges.twins import lines

from .scripted import do, identity, write_settings

OUTBOX = Path("outbox.jsonl")
KEY = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
OTHER_KEY = Ed25519PrivateKey.from_private_bytes(bytes(range(1, 33)))


def public(key=KEY):
    return base64.b64encode(key.public_key().public_bytes_raw()).decode()


def start(agent, bridge, **options):
    """Returns its address, if it listens, and its public key."""
    write_settings(json.dumps({"bridges": {bridge: options}}))
    said = agent.command(f"/bridge start {bridge}")
    address = re.search(r"http://127\.0\.0\.1:\S+", said)
    return address and address[0], re.search(r"signs as (\S+)", said)[1]


def asking(*steps):
    """A peer's message that makes the scripted agent take these steps."""
    return "please\n" + do(*steps)


def line(kind="message", key=KEY, source="ada", target="notebook", seal=True, **fields):
    composed = lines.compose(kind, source, target, **fields)
    return lines.signed(lines.sealed(composed) if seal else composed, key)


def message(text, **fields):
    return line(payload={"text": text}, **fields)


def request(tool, id="r1", **params):
    return line("tool_request", request_id=id, tool=tool, params=params)


def write(*pieces):
    with OUTBOX.open("ab") as file:
        file.write(b"".join(each if isinstance(each, bytes) else json.dumps(each).encode() + b"\n" for each in pieces))


def ours(kind):
    found = (json.loads(each) for each in OUTBOX.read_bytes().split(b"\n")[:-1] if b'"signer": "notebook"' in each)
    return [each for each in found if each["type"] == kind]


def set_aside():
    path = identity() / "bridges" / "twins" / "set-aside.jsonl"
    return [json.loads(each) for each in path.read_text().splitlines()] if path.exists() else []


def double(number: int) -> int:
    """Twice the number."""
    return 2 * number


def post(url, **request):
    return httpx.post(url, trust_env=False, timeout=60, **request)


class Webhook(ThreadingHTTPServer):
    """It keeps what it is sent, and gives the `answers` before it accepts."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mesh/receive"
        self.requests, self.answers = [], []

    @property
    def texts(self):
        return [json.loads(body)["text"] for _, body in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        status, answer = self.server.answers.pop(0) if self.server.answers else (202, {"status": "accepted"})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *details):
        pass


@contextmanager
def webhook():
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def mesh_post(url, body, *, key=KEY, signer="dip", age=0, **fields):
    fields = {"from": signer, "to": "notebook", "id": uuid.uuid4().hex, "action": "do", "reply": "yes", **fields}
    text = "[mesh]" + "".join(f"[{name}:{value}]" for name, value in fields.items()) + f" {body}"
    content, timestamp = json.dumps({"from": signer, "text": text}).encode(), str(time.time() - age)
    signature = base64.b64encode(key.sign(f"{timestamp}\n".encode() + content)).decode()
    return post(url, content=content, headers={"X-Mesh-Timestamp": timestamp, "X-Mesh-Signature": signature})
