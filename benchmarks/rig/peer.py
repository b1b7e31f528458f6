"""diploid-agent, installed in an environment of its own and spoken to over HTTP."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import mkdtemp

from support.environments import uv
from support.loopback import LOOPBACK, free_port

from .. import ROOT
from .server import serving

VERSION = "0.6.15"
PERSONA = "You are a helpful analyst.\n"


def install() -> Path | None:
    """The peer's Python, or None if this machine has none that is new enough."""
    folder = ROOT / ".cache" / f"diploid-agent-{VERSION}"
    python = folder / "bin" / "python"
    if not python.exists():
        search = [sys.executable, "-m", "uv", "python", "find", "--system", ">=3.12"]
        if not (found := subprocess.run(search, capture_output=True, text=True).stdout.strip()):
            return None
        uv("venv", "--clear", "--python", found, folder)
    uv("pip", "install", "--python", python, f"diploid-agent=={VERSION}")
    return python


@contextmanager
def chat(python: Path, agent: list[str], folder: Path, facts: Iterable[str] = ()) -> Iterator[Callable[[str], str]]:
    """A function that takes one turn in a new server that remembers these facts, and returns the reply."""
    home, port = Path(mkdtemp(dir=folder)), free_port()
    (home / "SOUL.md").write_text(PERSONA)
    engine = {"provider": "generic", "bin": agent[0], "start_args": agent[1:]}
    settings = {
        "engine": {**engine, "model": "instant", "context_window": 200_000},
        "persona": {"name": "analyst", "profile_root": str(home)},
        "harness": {
            "listen_host": LOOPBACK,
            "listen_port": port,
            "sessions_root": str(home / "sessions"),
            "session_store_path": str(home / "sessions.jsonl"),
        },
        "secrets": {"WINDSURF_API_KEY": "placeholder"},  # required, whatever the engine
    }
    (home / "harness.yaml").write_text(json.dumps(settings))
    main = "from diploid_agent.transport.http.app import main; main()"
    command = [str(python), "-c", main, "--config", "harness.yaml"]

    # The lightest client, on one connection, so that little but the server's time is counted.
    with serving(command, port, home), closing(HTTPConnection(LOOPBACK, port, timeout=60)) as connection:

        def post(route: str, **fields: str) -> str:
            body = json.dumps({"chat_id": "benchmark", **fields}).encode()
            connection.request("POST", route, body, {"Content-Type": "application/json"})
            return json.load(connection.getresponse())["reply"]

        for fact in facts:
            post("/retain", content=fact)
        yield lambda prompt: post("/chat", message=prompt)
