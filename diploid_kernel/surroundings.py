"""What the Python API finds where it is called: in a notebook, a console or a script."""

import sys
import threading

from .views.terminal import TerminalView
from .views.view import View
from .workspace.workspace import Workspace


def own_workspace() -> Workspace:
    """The notebook's variables, or the script's globals."""
    if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        from .notebook.workspace import ShellWorkspace

        return ShellWorkspace(shell)
    return Workspace(vars(sys.modules["__main__"]))


def side_view() -> View:
    """Shows approvals and tool calls, where there is a person to see them. The text is the caller's."""
    if threading.current_thread() is not threading.main_thread():
        return View()
    if "ipykernel" in sys.modules:
        from .notebook.host import cell_view

        if view := cell_view(text=False):
            return view
    return TerminalView(None, sys.stderr) if sys.stderr and sys.stderr.isatty() else View()
