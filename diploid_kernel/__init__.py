"""Any ACP agent, inside your notebook's kernel."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import DiploidError

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from .agent import Agent
    from .plugins import Plugin
    from .reply import Reply
    from .rooms.api import Room
    from .workspace.describe import describer

__version__ = "0.1.0"
__all__ = ["Agent", "DiploidError", "Plugin", "Reply", "Room", "describer"]

# Imported on first use, so that `%load_ext` costs next to nothing.
_MODULES = {
    "Agent": ".agent",
    "Plugin": ".plugins",
    "Reply": ".reply",
    "Room": ".rooms.api",
    "describer": ".workspace.describe",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def load_ipython_extension(shell: "InteractiveShell") -> None:
    from .notebook.extension import load

    load(shell)


def unload_ipython_extension(shell: "InteractiveShell") -> None:
    from .notebook.extension import unload

    unload(shell)
