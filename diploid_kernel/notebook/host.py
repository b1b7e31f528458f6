"""What the kernel can tell us about the notebook, and about the request that it is serving."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell

if TYPE_CHECKING:
    from .cell import CellView


@dataclass
class Notebook:
    path: Path | None
    folder: Path
    loading_cell: str | None

    @classmethod
    def current(cls, shell: InteractiveShell) -> "Notebook":
        hints = (
            os.environ.get("DIPLOID_NOTEBOOK"),
            shell.user_ns.get("__vsc_ipynb_file__"),
            os.environ.get("JPY_SESSION_NAME") if kernel_of(shell) else None,
        )
        path = next((Path(hint).resolve() for hint in hints if hint and os.path.isfile(hint)), None)
        return cls(path, path.parent if path else Path.cwd(), cell_id(shell))


def kernel_of(shell: InteractiveShell | None) -> Any:
    """The Jupyter kernel, or None in a terminal."""
    return getattr(shell, "kernel", None)


def request(shell: InteractiveShell) -> dict[str, Any]:
    kernel = kernel_of(shell)
    return kernel.get_parent("shell") if kernel else {}


def cell_id(shell: InteractiveShell) -> str | None:
    """None in a batch run and in a console."""
    metadata = request(shell).get("metadata") or {}
    found = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
    return str(found) if found else None


def running_source(shell: InteractiveShell) -> str:
    typed = shell.history_manager.input_hist_raw[-1] if shell.history_manager else ""
    return str(request(shell).get("content", {}).get("code", typed))


def cell_view(*, text: bool = True) -> "CellView | None":
    """A view in the running cell, if this is a kernel."""
    shell = get_ipython()
    if not shell or not kernel_of(shell):
        return None
    from .cell import CellView

    return CellView(shell, text=text)
