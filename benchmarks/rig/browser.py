"""A page in headless Chromium, driven over the DevTools protocol.

Playwright has every websocket frame copied to it, which would slow most the panel that sends the most frames.
"""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import httpx
import websocket
from support.lab import CHROMIUM
from support.loopback import LOOPBACK, free_port
from support.scripted import eventually

from .server import serving

_PATIENCE = 120  # seconds
_FLAGS = [
    "--headless",
    "--no-sandbox",
    "--no-first-run",
    "--window-size=1200,900",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-background-networking",
    "--disable-component-update",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
]


class Page:
    def __init__(self, socket: websocket.WebSocket) -> None:
        self._socket, self._ids = socket, count()

    def call(self, method: str, **parameters: object) -> dict[str, Any]:
        sent = self._send(method, **parameters)
        while (answer := json.loads(self._socket.recv())).get("id") != sent:
            if answer.get("method") == "Page.javascriptDialogOpening":  # about leaving with unsaved changes
                self._send("Page.handleJavaScriptDialog", accept=True)
        if "error" in answer:
            raise RuntimeError(f"{method} failed: {answer['error']}")
        return answer["result"]

    def evaluate(self, script: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(f"The script failed: {script[:200]}\n{answer['result'].get('description')}")
        return answer["result"].get("value")

    def wait_for(self, condition: str) -> None:
        eventually(lambda: self.evaluate(f"!!({condition})"), _PATIENCE)

    def act_on(self, selector: str, method: str) -> None:
        element = f"document.querySelector({selector!r})"
        self.wait_for(element)
        self.evaluate(f"{element}.{method}()")

    def press(self, key: str) -> None:
        """Enter, a space or a letter, by the way that a keyboard's events take."""
        text = "\r" if key == "Enter" else key
        event = {"key": key, "windowsVirtualKeyCode": ord(text.upper())}
        self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def _send(self, method: str, **parameters: object) -> int:
        self._socket.send(json.dumps({"id": (number := next(self._ids)), "method": method, "params": parameters}))
        return number


@contextmanager
def browser(home: Path) -> Iterator[Page]:
    home.mkdir()
    port = free_port()
    command = [CHROMIUM, *_FLAGS, f"--remote-debugging-port={port}", f"--user-data-dir={home}", "about:blank"]

    def pages() -> list[str]:
        targets = httpx.get(f"http://{LOOPBACK}:{port}/json", timeout=_PATIENCE, trust_env=False).json()
        return [target["webSocketDebuggerUrl"] for target in targets if target["type"] == "page"]

    with serving(command, port, home):
        options = {"suppress_origin": True, "skip_utf8_validation": True, "http_no_proxy": [LOOPBACK]}
        with closing(websocket.create_connection(eventually(pages, _PATIENCE)[0], _PATIENCE, **options)) as socket:
            page = Page(socket)
            page.call("Emulation.setFocusEmulationEnabled", enabled=True)
            page.call("Page.enable")
            yield page
