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

from .scripted import eventually, write_file

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}

_NOTEBOOK = "jupyterapp.shell.currentWidget"
_QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
_CLIPBOARD = ["clipboard-read", "clipboard-write"]
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
_TIDY = """async () => {
    const {shell, commands, serviceManager} = jupyterapp;
    shell.collapseRight();
    [...shell.widgets('main')].filter(widget => widget.context).forEach(widget => widget.dispose());
    document.querySelectorAll('.jp-Notification-Toast-Close').forEach(button => button.click());
    await serviceManager.sessions.shutdownAll();
    sessionStorage.clear();
    if (document.body.dataset.jpThemeLight === 'false')
        await commands.execute('apputils:change-theme', {theme: 'JupyterLab Light'});
}"""

_browsers = []

expect.set_options(timeout=60_000)


def write_notebook(path, *sources):
    nbformat.write(new_notebook(cells=list(map(new_code_cell, sources)), metadata=KERNEL), path)
    return path


@contextmanager
def _chromium():
    """The one that is open, if any, since Playwright cannot be started twice."""
    if _browsers:
        yield _browsers[0]
        return
    with sync_playwright() as playwright:
        _browsers.append(playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET_BROWSER))
        try:
            yield _browsers[0]
        finally:
            _browsers.clear()


@contextmanager
def open_lab(folder, scratch, program=("diploid_kernel", "lab"), settings=os.environ):
    """The server gets a fresh HOME and none of the environment, apart from our own settings."""
    for name, values in _SETTINGS.items():
        write_file(scratch / f".jupyter/lab/user-settings/@jupyterlab/{name}.jupyterlab-settings", json.dumps(values))
    environment = {name: value for name, value in settings.items() if name.startswith("DIPLOID_")}
    environment |= {"HOME": str(scratch), "PATH": str(Path(sys.executable).parent)}
    environment |= {"JUPYTER_RUNTIME_DIR": str(scratch / "runtime"), "JUPYTER_PATH": str(scratch)}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly", f"--ServerApp.root_dir={folder}"]
    with (scratch / "lab.log").open("w") as log:
        command = [sys.executable, "-m", *program, *options]
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        with _chromium() as browser:
            written = eventually(lambda: "".join(p.read_text() for p in scratch.glob("runtime/jpserver-*.json")), 90)
            with browser.new_context(viewport={"width": 1200, "height": 900}, permissions=_CLIPBOARD) as window:
                lab = Lab(window.new_page(), json.loads(written), scratch)
                yield lab
            assert not lab.errors
    finally:
        server.terminate()
        server.wait()


class Lab:
    def __init__(self, page, server, scratch):
        self.page, self._server, self._scratch = page, server, scratch
        self.requested, self.errors = [], []
        page.on("pageerror", lambda error: "diploid-kernel/static" in (error.stack or "") and self.errors.append(error))
        page.on("request", lambda request: self.requested.append(request.url))

    def open(self, notebook, route="lab/tree"):
        self._notebook = notebook
        if self.page.evaluate("!!window.jupyterapp"):
            self.page.evaluate(
                "async path => { await jupyterapp.commands.execute('docmanager:open', {path}) }", notebook.name
            )
        else:
            self.page.goto(f"{self._server['url']}{route}/{notebook.name}?reset&token={self._server['token']}")
        self.wait_until_idle()
        self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def tidy(self, *, thoroughly):
        """Leave no notebook, kernel or other tab to the next test. Thoroughly, it gets a new page too."""
        for tab in self.page.context.pages[1:]:
            tab.close()
        if self.page.evaluate("!!window.jupyterapp"):
            self.page.evaluate(_TIDY)
            expect(self.page.locator("#jupyterlab-splash")).to_be_hidden()
        if thoroughly:
            self.page.goto("about:blank")

    def add_kernel(self, name, python, language="python", env=None):
        argv = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        spec = {"argv": argv, "display_name": name, "language": language, "env": env or {}}
        spec["metadata"] = {"debugger": True}  # as in ipykernel's own; the debugger shares our control channel
        write_file(self._scratch / "kernels" / name / "kernel.json", json.dumps(spec))

    def another_tab(self):
        tab = Lab(self.page.context.new_page(), self._server, self._scratch)
        tab.page.goto(f"{self._server['url']}lab/workspaces/another/tree/{self._notebook.name}")
        return tab

    def open_panel(self):
        self.command("diploid:open-panel")
        expect(self.panel.get_by_label("Session", exact=True)).to_be_visible()

    @property
    def panel(self):
        return self.page.get_by_role("region", name="Agent chat")

    @property
    def box(self):
        return self.page.get_by_role("textbox", name="Message")

    def send(self, text):
        self.box.fill(text)
        self.box.press("Enter")

    def turn(self, number):
        return self.panel.get_by_role("article", name=f"Turn {number}", exact=True)

    def sources(self):
        return self.page.evaluate(f"[...{_NOTEBOOK}.model.cells].map(cell => cell.sharedModel.getSource())")

    def set_source(self, index, text):
        self.page.evaluate(f"text => {_NOTEBOOK}.model.cells.get({index}).sharedModel.setSource(text)", text)

    def run_cell(self, index):
        self.page.evaluate(f"{_NOTEBOOK}.content.activeCellIndex = {index}")
        self.command("notebook:run-cell")

    def wait_until_idle(self):
        status = "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus"
        self.page.wait_for_function(f"{status} === 'idle'", timeout=90_000)

    def command(self, name, **arguments):
        self.page.evaluate("([name, given]) => { jupyterapp.commands.execute(name, given) }", [name, arguments])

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
