"""The browser page, where our JupyterLab extension runs in it. It greets the kernel before we load, so this is light.

The page speaks on the control channel, which is read even while a cell runs, and listens on IOPub.
"""

import concurrent.futures
import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell

from . import host, questions, tap
from .history import history_of

_PATIENCE = 10  # seconds


class PageError(Exception):
    """The page has refused a request, or has not answered it."""


class Page:
    def __init__(self, shell: InteractiveShell) -> None:
        self._shell, self._kernel = shell, host.kernel_of(shell)
        self.is_there = False
        self.has_greeted = False
        self._in_use = ""  # of several tabs, the one that the user last asked from
        self._requests: dict[str, concurrent.futures.Future[dict[str, Any]]] = {}

    def greeted(self, greeting: dict[str, Any]) -> None:
        if not self.has_greeted:
            tap.listen_to_control(self._kernel, self._receive)
            questions.watchers.append(lambda: self.send({"asking": bool(questions.waiting)}))
        self.is_there = self.has_greeted = True
        path = Path(greeting["root"]).expanduser() / greeting["path"]
        # A kernel on another machine has other folders.
        path = path.resolve() if path.parent.is_dir() else Path.cwd() / path.name
        host.notebook_of(self._shell).meet(path, greeting["cells"])

    def send(self, message: dict[str, Any]) -> None:
        self._kernel.session.send(self._kernel.iopub_socket, tap.MESSAGE_TYPE, json.dumps(message).encode())

    def ask(self, action: str, page: str = "", **arguments: Any) -> dict[str, Any]:
        """Blocks until a page answers. Its answer has its id, by which one of several can be asked again."""
        request = os.urandom(8).hex()
        answer = self._requests[request] = concurrent.futures.Future()
        try:
            whom = {"page": page, "preferred": self._in_use}
            self.send({"request": request, "action": action, "arguments": arguments, **whom})
            result = answer.result(_PATIENCE)
        except TimeoutError:
            self.is_there = False
            raise PageError("The notebook is not open in a browser.") from None
        finally:
            del self._requests[request]
        if "error" in result:
            raise PageError(result["error"])
        if self._in_use == whom["preferred"] and not page:  # another answers only if that one has gone
            self._in_use = result["page"]
        return result

    def _receive(self, message: dict[str, Any]) -> None:
        self.is_there, self._in_use = True, message.get("claim") or self._in_use
        if "request" in message:
            with suppress(KeyError, concurrent.futures.InvalidStateError):  # too late, or another page was first
                self._requests[message["request"]].set_result(message)
        elif message.get("action") == "back":  # after a reload, which has taken a cell's buttons with it
            self.send({"call": message.get("call"), "result": bool(questions.waiting)})
        elif "call" in message:
            from ..loop import background_loop
            from .extension import load

            background_loop().call_soon_threadsafe(lambda: load(self._shell).magic.panel.receive(message, self.send))


page_of = cache(Page)


def greet() -> None:
    """The page has this run, with its greeting in the request's metadata."""
    shell = get_ipython()
    assert shell
    history_of(shell)  # now, while the last result is still that of the user's last cell
    page_of(shell).greeted(host.request(shell)["metadata"]["diploid"])
