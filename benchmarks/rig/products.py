"""The chat panels that are compared: how each is installed, set up and opened."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from support.environments import environment

from .. import ROOT
from .browser import Page

OPEN_PANEL = "diploid:open-panel"


@dataclass(frozen=True)
class Product:
    name: str
    new_chat: Callable[[Page], None]
    box: str  # a selector, as is the next
    replies: str
    renders_markdown: bool = True
    release: str = ""  # ours has none to install
    configuration: str = ""  # of the server; it may name {port} and {spare_port}

    def install(self) -> Path:
        """The folder of its programs. A peer gets the JupyterLab and the ipykernel that we have."""
        if not self.release:
            return Path(sys.executable).parent
        shared = [f"{name}=={version(name)}" for name in ("jupyterlab", "jupyter-server", "ipykernel")]
        return environment(ROOT / ".cache" / f"{self.name}-{self.release}", f"{self.name}=={self.release}", *shared)


def _run(page: Page, command: str, arguments: str = "{}") -> None:
    page.evaluate(f"jupyterapp.commands.execute({command!r}, {arguments}).then(() => {{}})")


def open_panel(page: Page) -> None:
    if not page.evaluate("!!document.querySelector('.dk-panel')"):
        _run(page, OPEN_PANEL)
    page.wait_for("document.querySelector('.dk-session select')")


def _new_session(page: Page) -> None:
    open_panel(page)
    page.act_on("[aria-label='New session']", "click")
    page.wait_for("!document.querySelector('.dk-turn')")


def _new_acp_chat(page: Page) -> None:
    page.evaluate("[...jupyterapp.shell.widgets('main')].slice(1).forEach(widget => widget.dispose())")
    _run(page, "jupyterlab-acp:new-chat")
    page.act_on("#jp-main-dock-panel .jacp-agent-card", "click")
    page.wait_for("document.querySelector('.jacp-input')")
    time.sleep(0.5)  # its box appears before its websocket is open


def _new_ai_chat(page: Page) -> None:
    page.evaluate("[...jupyterapp.shell.widgets('main')].slice(1).forEach(widget => widget.dispose())")
    _run(page, "jupyterlab-chat:createAndOpen", "{name: `chat-${Date.now()}`}")
    page.wait_for("document.querySelector('.jp-chat-input-container')?.textContent.includes('Claude')")


OURS = Product("diploid-kernel", _new_session, box=".dk-panel textarea[aria-label=Message]", replies=".dk-reply")
JUPYTERLAB_ACP = Product(
    "jupyterlab-acp",
    _new_acp_chat,
    box=".jacp-input textarea",
    replies=".jacp-msg",
    renders_markdown=False,
    release="0.2.0",
    configuration="""
import functools, jupyterlab_acp.extension as acp
acp.AcpRegistry = functools.partial(acp.AcpRegistry, url="http://127.0.0.1:{port}/api")  # which lists no agents
""",
)
JUPYTER_AI = Product(
    "jupyter-ai",
    _new_ai_chat,
    box=".jp-chat-input-textfield textarea",
    replies=".jp-chat-rendered-message",
    release="3.2.0",
    configuration="""
c.PersonaManager.default_persona_id = "jupyter-ai-personas::jupyter_ai_acp_client::ClaudeAcpPersona"
c.MCPExtensionApp.mcp_port = {spare_port}
""",
)
