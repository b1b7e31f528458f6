"""A real mesh-peer-registry, and a diploid-agent with diploid-mesh, on loopback and with none of our environment."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
from support.environments import ROOT, uv

sys.path.append(str(ROOT))  # the benchmarks run diploid-agent too

from support.loopback import LOOPBACK, free_port

from benchmarks.rig.peer import install
from benchmarks.rig.server import serving

REQUIREMENTS = ("diploid-mesh==0.1.3", "mesh-peer-registry==0.1.10")


def programs() -> Path:
    if not (python := install()):
        pytest.fail("diploid-agent needs Python 3.12 or newer on PATH.", pytrace=False)
    uv("pip", "install", "--python", python, *REQUIREMENTS)
    return python.parent


@contextmanager
def registry(programs: Path, home: Path) -> Iterator[str]:
    home.mkdir()
    port = free_port()
    command = [str(programs / "mesh-peer-registry"), "--host", LOOPBACK, "--port", str(port)]
    with serving(["env", "MESH_REGISTRY_ALLOW_INSECURE=1", *command], port, home):  # its switch for plain HTTP
        yield f"http://{LOOPBACK}:{port}"


class DiploidAgent:
    """It is called dip."""

    def __init__(self, programs: Path, home: Path, registry: str) -> None:
        self._python, self.home, self._registry, self._port = str(programs / "python"), home, registry, free_port()

    @contextmanager
    def running(self, engine: list[str]) -> Iterator[None]:
        self.home.mkdir()
        (self.home / "SOUL.md").write_text("You are dip.\n")
        mesh = {"enabled": True, "agent_name": "dip", "ingress_module": "diploid_mesh.ingress", "allow_loopback": True}
        places = {"sessions_root": str(self.home / "sessions"), "session_store_path": str(self.home / "s.jsonl")}
        settings = {
            "engine": {"provider": "generic", "bin": engine[0], "start_args": engine[1:], "model": "small"},
            "persona": {"name": "dip", "profile_root": str(self.home)},
            "harness": {"listen_host": LOOPBACK, "listen_port": self._port, "mesh": mesh, **places},
            "secrets": {"WINDSURF_API_KEY": "placeholder"},
        }
        (self.home / "harness.yaml").write_text(json.dumps(settings))
        main = "from diploid_agent.transport.http.app import main; main()"
        with serving([self._python, "-c", main, "--config", "harness.yaml"], self._port, self.home):
            yield

    def tool(self, name: str, **arguments: Any) -> str:
        """Call diploid-mesh's MCP server, as its agent would."""
        environment = {
            "HOME": str(self.home),
            "MESH_AGENT_NAME": "dip",
            "MESH_REGISTRY_URL": self._registry,
            "MESH_REGISTRY_ALLOW_INSECURE": "1",
            "MESH_ALLOW_LOOPBACK": "1",
            "HARNESS_URL": f"http://{LOOPBACK}:{self._port}",
        }
        command = [self._python, "-m", "diploid_mesh.mcp", "--chat-id", "mesh:notebook", "--sessions-root", "sessions"]
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        answer = subprocess.check_output(command, input=json.dumps(call), env=environment, cwd=self.home, text=True)
        return json.loads(answer)["result"]["content"][0]["text"]
