"""What others' servers are run with: a free port on loopback, a fresh home, and none of our environment."""

import os
import socket
from pathlib import Path

LOOPBACK = "127.0.0.1"


def bare_environment(home: Path | str) -> dict[str, str]:
    return {"PATH": os.defpath, "HOME": str(home), "TMPDIR": str(home)}


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]
