"""Real JupyterLab on loopback, in the Chromium on PATH."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect, sync_playwright

from .scripted import eventually

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}

_QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
_SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}

expect.set_options(timeout=60_000)


def write_notebook(path, *sources):
    nbformat.write(new_notebook(cells=list(map(new_code_cell, sources)), metadata=KERNEL), path)
    return path


@contextmanager
def open_lab(folder, scratch):
    """The server gets a fresh HOME and none of the environment, apart from our own settings."""
    for name, values in _SETTINGS.items():
        path = scratch / f".jupyter/lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    environment = {name: value for name, value in os.environ.items() if name.startswith("DIPLOID_")}
    environment |= {"HOME": str(scratch), "PATH": str(Path(sys.executable).parent)}
    environment["JUPYTER_RUNTIME_DIR"] = str(scratch / "runtime")
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    with (scratch / "lab.log").open("w") as log:
        command = [sys.executable, "-m", "diploid_kernel", "lab", *options]
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET_BROWSER)
            written = eventually(lambda: [p.read_text() for p in scratch.glob("runtime/jpserver-*.json")], 90)
            yield Lab(browser.new_page(viewport={"width": 1200, "height": 900}), json.loads(written[0]))
    finally:
        server.terminate()
        server.wait()


class Lab:
    def __init__(self, page, server):
        self.page, self._server = page, server
        self.requested = []
        page.on("request", lambda request: self.requested.append(request.url))

    def open(self, notebook):
        self._notebook = notebook
        self.page.goto(f"{self._server['url']}lab/tree/{notebook.name}?reset&token={self._server['token']}")
        self.wait_until_idle()
        self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def wait_until_idle(self):
        status = "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus"
        self.page.wait_for_function(f"{status} === 'idle'", timeout=90_000)

    def command(self, name):
        self.page.evaluate("name => { jupyterapp.commands.execute(name) }", name)

    def restart_and_run_all(self):
        self.command("notebook:restart-run-all")
        self.page.locator(".jp-Dialog .jp-mod-accept").click()

    def output(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index).locator(".jp-OutputArea").first

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def save(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        return nbformat.read(self._notebook, as_version=4)

    def screenshot(self, name):
        """Kept only where SCREENSHOTS names a folder."""
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=Path(folder) / f"{name}.png")
