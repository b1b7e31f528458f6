"""Runs a server on loopback, with a fresh home and none of our environment."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.loopback import LOOPBACK, bare_environment


@contextmanager
def serving(command: list[str], port: int, home: Path) -> Iterator[None]:
    log = home / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen(command, cwd=home, env=bare_environment(home), stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 60
        while not _is_listening(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The server did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield
    finally:
        server.terminate()
        server.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
