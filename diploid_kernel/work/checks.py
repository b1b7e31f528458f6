"""The checks that a user can give a task. Each says whether it has passed, and with what evidence."""

import asyncio
import os
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ..tracebacks import format_error
from ..wording import duration
from ..workspace.workspace import Workspace

_SHOWN = 2000  # bytes, from the end of its output


async def by_command(command: str, folder: Path, seconds: float) -> tuple[bool, str]:
    """It is the user's own command line, so it gets a shell."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            deadline = time.monotonic() + seconds
            while (status := process.poll()) is None and time.monotonic() < deadline:
                await asyncio.sleep(0.05)
        finally:
            _end(process)
        output.seek(max(output.seek(0, os.SEEK_END) - _SHOWN, 0))
        said = output.read().decode(errors="replace").strip()
    outcome = f"did not end within {duration(seconds)}" if status is None else f"exited with {status}"
    return status == 0, f"$ {command}\n{said}\n({outcome})".replace("\n\n(", "\n(")


def by_expression(expression: str, workspace: Workspace) -> tuple[bool, str]:
    try:
        passed = bool(eval(expression, workspace.namespace))
    except Exception as error:
        return False, f"{expression}\n{format_error(error)}"
    return passed, f"{expression} is {passed}"


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(psutil.Error):
        for child in psutil.Process(process.pid).children(recursive=True) if process.poll() is None else ():
            child.kill()
    if hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(process.pid, 9)
    process.kill()
    process.wait()
