"""Stands where JupyterLab does: on a kernel's websocket, behind a Jupyter server with default limits."""

import json
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import websocket
from jupyter_client.session import Session
from jupyter_server.services.kernels.connection.base import deserialize_msg_from_ws_v1, serialize_msg_to_ws_v1
from support.loopback import LOOPBACK, free_port

from .server import serving


@dataclass
class Received:
    """All that came over the websocket while one cell ran."""

    size: int = 0
    rate_limits: int = 0
    pages: dict[str, str] = field(default_factory=dict)  # the Markdown last shown, by display id
    growth: list[float] = field(default_factory=list)  # when the cell began, then each time it showed more

    def show(self, display_id: str, markdown: str) -> None:
        # A status line changes by a few characters, and is not more of the reply.
        if len(markdown) > len(self.pages.get(display_id, "")) + 100:
            self.growth.append(time.monotonic())
        self.pages[display_id] = markdown


class FrontEnd:
    def __init__(self, socket: websocket.WebSocket) -> None:
        self._socket, self._session = socket, Session()

    def run(self, code: str) -> Received:
        content = {"code": code, "silent": False, "allow_stdin": True}
        request = self._session.msg("execute_request", content, metadata={"cellId": str(uuid.uuid4())})
        self._socket.send_binary(serialize_msg_to_ws_v1(request, "shell", self._session.pack))
        received = Received(growth=[time.monotonic()])
        while True:
            frame = self._socket.recv()
            received.size += len(frame)
            header, parent, _, content = map(json.loads, deserialize_msg_from_ws_v1(frame)[1][:4])
            match header["msg_type"]:
                case "display_data" | "update_display_data":
                    received.show(content["transient"]["display_id"], content["data"].get("text/markdown", ""))
                case "stream":
                    received.rate_limits += "rate exceeded" in content["text"]
                case "error":
                    raise RuntimeError(f"The cell failed: {content['evalue']}")
                case "status" if content["execution_state"] == "idle":
                    if parent.get("msg_id") == request["msg_id"]:
                        return received


@contextmanager
def front_end(home: Path) -> Iterator[FrontEnd]:
    port, token = free_port(), uuid.uuid4().hex
    command = [sys.executable, "-m", "jupyter_server", "--allow-root", f"--ip={LOOPBACK}", f"--port={port}"]
    command += ["--port-retries=0", f"--IdentityProvider.token={token}"]
    kernels, login = f"{LOOPBACK}:{port}/api/kernels", {"Authorization": f"token {token}"}
    with serving(command, port, home):
        kernel = httpx.post(f"http://{kernels}", headers=login, timeout=60, trust_env=False).json()["id"]
        socket = websocket.create_connection(
            f"ws://{kernels}/{kernel}/channels?session_id={uuid.uuid4()}",
            timeout=120,
            header=login,
            subprotocols=["v1.kernel.websocket.jupyter.org"],
            http_no_proxy=[LOOPBACK],
        )
        with closing(socket):
            yield FrontEnd(socket)
