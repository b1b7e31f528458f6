"""JupyterLab on loopback with one product's chat panel, in a browser of its own."""

import json
import shlex
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import httpx
import psutil
from support.lab import write_notebook
from support.loopback import LOOPBACK, free_port

from .browser import Page, browser
from .cues import AGENT, Cue, agent_reading, mixed
from .products import Product
from .replies import PROMPT
from .server import serving

_WATCH = Path(__file__).with_name("watch.js").read_text()
_KEY_GAP = 0.03  # seconds
_SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
}


@dataclass
class Seen:
    """Times are in milliseconds. Chromium reports no task under 50, and no key under 16."""

    time: float
    longest_task: float
    slowest_key: float
    text: str
    is_markdown: bool
    cpu_seconds: float = 0
    lost_keys: int = 0


class Lab:
    def __init__(self, product: Product, page: Page, server: httpx.Client, home: Path) -> None:
        self.product, self.page, self.home, self._server = product, page, home, server
        self.cue_file = home / "cue"

    def load(self, notebook: str) -> None:
        """A fresh page with nothing cached, on this notebook, with a fresh kernel that is idle."""
        self.leave()
        if not (self.home / "work" / notebook).exists():
            write_notebook(self.home / "work" / notebook, "")
        self.page.call("Network.clearBrowserCache")
        address = self._server.build_request("GET", f"lab/tree/{notebook}").url
        self.page.call("Page.navigate", url=f"{address}&reset")
        self.page.wait_for("window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'")
        self.page.wait_for("!document.querySelector('#jupyterlab-splash')")
        self.page.evaluate(f"{_WATCH}; jupyterapp.shell.collapseLeft()")

    def leave(self) -> None:
        """The kernel is shut down too."""
        self.page.call("Page.navigate", url="about:blank")
        for session in self._server.get("api/sessions").json():
            self._server.delete(f"api/sessions/{session['id']}")

    def new_chat(self) -> None:
        """With one short turn in it, so that the engine is running."""
        self.product.new_chat(self.page)
        self.turn(mixed(1))

    def time_command(self, command: str, mark: str) -> Seen:
        self._watch(mark)
        self.page.evaluate(f"seen.started = performance.now(); void jupyterapp.commands.execute({command!r})")
        return Seen(**self.page.evaluate("seen.result"))

    def turn(self, cue: Cue, *, typing: bool = False) -> Seen:
        self.page.act_on(self.product.box, "select")
        self.page.call("Input.insertText", text=PROMPT)
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 30)))")
        self._watch(cue.give(self.cue_file))
        before = self._cpu_seconds()
        self.page.press("Enter")
        lost_keys = self._type_until_shown() if typing else 0
        result = self.page.evaluate("seen.result")
        used = sum(seconds - before.get(pid, 0) for pid, seconds in self._cpu_seconds().items())
        seen = Seen(**result, cpu_seconds=used, lost_keys=lost_keys)
        if not cue.is_all_in(seen.text) or seen.is_markdown != self.product.renders_markdown:
            raise RuntimeError(f"{self.product.name} did not show the whole reply. It ends: {seen.text[-200:]}")
        return seen

    def _watch(self, mark: str) -> None:
        self.page.evaluate(f"watch({mark!r}, {self.product.replies!r})")

    def _type_until_shown(self) -> int:
        """Returns how many keys are not in their place in the box."""
        typed, keys = "", cycle("and what about april ")
        while not typed or not self.page.evaluate("seen.isShown"):
            time.sleep(_KEY_GAP)
            typed += next(keys)
            self.page.press(typed[-1])
        held = self.page.evaluate(f"document.querySelector({self.product.box!r}).value")
        return sum(a != b for a, b in zip(typed, held, strict=False)) + abs(len(typed) - len(held))

    def _cpu_seconds(self) -> dict[int, float]:
        """Of the server, the browser and all that they have started, apart from the agent."""
        roots = [child for child in psutil.Process().children() if f"{self.home}/" in " ".join(child.cmdline())]
        used = {}
        for process in (each for root in roots for each in (root, *root.children(recursive=True))):
            with suppress(psutil.NoSuchProcess):
                if str(AGENT) not in process.cmdline():
                    used[process.pid] = sum(process.cpu_times()[:2])
        return used


@contextmanager
def running_lab(product: Product, folder: Path) -> Iterator[Lab]:
    home, port, token = folder / product.name, free_port(), uuid.uuid4().hex
    engine = shlex.join(agent_reading(home / "cue"))
    files = {
        "bin/claude-agent-acp": f"#!/bin/sh\nexec {engine}\n",  # both peers know this name
        "settings/overrides.json": json.dumps(_SETTINGS),
        ".jupyter/jupyter_server_config.py": product.configuration.format(port=port, spare_port=free_port()),
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(text)
    (home / "bin/claude-agent-acp").chmod(0o755)
    (home / "work").mkdir()

    programs = product.install()
    command = ["env", f"PATH={home / 'bin'}:{programs}", "FASTMCP_CHECK_FOR_UPDATES=off"]
    command += [f"DIPLOID_HOME={folder / 'state'}", f"DIPLOID_ENGINE={engine}", f"JUPYTER_TOKEN={token}"]
    command += [str(programs / "python"), "-m", "jupyterlab", "--no-browser", "--allow-root", "--expose-app-in-browser"]
    command += [f"--ip={LOOPBACK}", f"--port={port}", "--port-retries=0", f"--notebook-dir={home / 'work'}"]
    command += [f"--LabApp.app_settings_dir={home / 'settings'}", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    server = httpx.Client(base_url=f"http://{LOOPBACK}:{port}", params={"token": token}, timeout=60, trust_env=False)
    with serving(command, port, home), server, browser(home / "browser") as page:
        lab = Lab(product, page, server, home)
        lab.load("chat.ipynb")
        yield lab
