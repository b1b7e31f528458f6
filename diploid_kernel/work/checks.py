"""The checks that a user can give a task. Each says whether it has passed, and with what evidence."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from ..acp import watchdog
from ..loop import aside
from ..masking import Masker
from ..tracebacks import format_error
from ..wording import duration
from ..workspace.workspace import Workspace

_SHOWN = 2000  # characters, from the end of its output
_READ = 100_000  # bytes: more, since a secret that is cut in two would not be masked


async def by_command(command: str, folder: Path, seconds: float, masker: Masker) -> tuple[bool, str]:
    """It is the user's own command line, so it gets a shell."""
    with tempfile.TemporaryFile() as output:
        async with _watched(command, folder, output) as process:
            deadline = time.monotonic() + seconds
            while (status := process.poll()) is None and time.monotonic() < deadline:
                await asyncio.sleep(0.05)
        output.seek(max(output.seek(0, os.SEEK_END) - _READ, 0))
        said = masker.data(output.read().decode(errors="replace"))[-_SHOWN:].strip()
    outcome = f"did not end within {duration(seconds)}" if status is None else f"exited with {status}"
    return status == 0, f"$ {command}\n{said}\n({outcome})".replace("\n\n(", "\n(")


def by_expression(expression: str, workspace: Workspace) -> tuple[bool, str]:
    try:
        passed = bool(eval(expression, workspace.namespace))
    except Exception as error:
        return False, f"{expression}\n{format_error(error)}"
    return passed, f"{expression} is {passed}"


@asynccontextmanager
async def _watched(command: str, folder: Path, output: IO[bytes]) -> AsyncIterator[subprocess.Popen[bytes]]:
    """As with an engine, all that it starts ends with the block, or with this process if that is killed."""
    owner, nowhere = os.urandom(12).hex(), subprocess.DEVNULL
    start: Callable[..., Any] = partial(subprocess.Popen, start_new_session=True)
    argv, env = [sys.executable, "-P", watchdog.__file__, owner], {**os.environ, watchdog.MARKER: owner}
    with start(argv, bufsize=0, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere) as guard:
        try:
            process = start(command, shell=True, cwd=folder, env=env, stdin=nowhere, stdout=output, stderr=output)
            guard.stdin.write(str(process.pid).encode())
            try:
                yield process
            finally:
                await aside(partial(watchdog.sweep, owner, process.pid))
                process.poll()
        finally:
            guard.kill()
