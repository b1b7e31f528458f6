"""`diploid replay`: runs a notebook with no engine, and changes no file."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ..home import home
from ..settings.files import NAME
from ..views.escape import printable
from ..wording import count, one_line
from .store import MIME
from .unrepeated import NOT_RUN


def check(path: Path) -> tuple[bool, str]:
    """Whether everything replays, and a report. It has no local store, so it passes here only if it would anywhere."""
    import nbformat
    from jupyter_client.kernelspec import find_kernel_specs
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError

    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
    except (OSError, ValueError, AttributeError, AssertionError, nbformat.ValidationError) as error:
        return False, f"{path}: not a notebook that can be read: {one_line(str(error))}"
    wanted = notebook.metadata.get("kernelspec", {}).get("name")
    reached: list[int] = []
    client = NotebookClient(
        notebook,
        kernel_name=wanted if wanted in find_kernel_specs() else "python3",
        extra_arguments=["--IPKernelApp.log_level=ERROR"],
        resources={"metadata": {"path": str(path.resolve().parent)}},
        on_cell_start=lambda cell, cell_index: reached.append(cell_index),
    )
    with tempfile.TemporaryDirectory() as state:
        if (home() / NAME).is_file():
            shutil.copy(home() / NAME, state)
        ours = {"HOME": state, "REPLAY": "only", "APPROVE": "recorded", "NOTEBOOK": str(path.resolve())}
        try:
            client.execute(env={**os.environ, **{f"DIPLOID_{name}": value for name, value in ours.items()}})
        except (CellExecutionError, RuntimeError) as error:
            if not reached:
                return False, f"{path}: its kernel did not start: {one_line(str(error))}"
            cause = f"{error.ename}: {error.evalue}" if isinstance(error, CellExecutionError) else "The kernel died."
            source = one_line(notebook.cells[reached[-1]].source, 70)
            failure = f"{path}: cell {reached[-1] + 1} ({source}) does not replay.\n{cause}"
            return False, printable(failure + _gaps(notebook.cells[: reached[-1]]))
    outputs = (output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ()))
    turns = count(sum("parts" in data.get(MIME, ()) for data in outputs), "turn")
    return True, printable(f"{path}: {turns} replayed.{_gaps(notebook.cells)}")


def _gaps(cells: list[Any]) -> str:
    """What the outputs say of background work that was not repeated."""
    return "".join(
        f"\nCell {number}: {words}"
        for number, cell in enumerate(cells, 1)
        for output in cell.get("outputs", ())
        if MIME in output.get("data", ())
        for words in re.split(r"\n| · ", output["data"].get("text/plain", ""))
        if NOT_RUN in words
    )
