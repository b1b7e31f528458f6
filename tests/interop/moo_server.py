"""A real django-moo server, its worker and its Redis on loopback, with a fresh home and none of our environment."""

import secrets
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import asyncssh
import psutil
import pytest
from support.environments import ROOT, uv
from support.loopback import LOOPBACK, bare_environment, free_port
from support.scripted import eventually

VERSION = "1.20.0"
START_SECONDS = 300


class Server:
    def __init__(self, python: Path, home: Path, stack: ExitStack) -> None:
        self.port, self.password, self._home, self._stack = free_port(), secrets.token_hex(16), home, stack
        self._redis_port, self._processes = free_port(), {}
        key = asyncssh.generate_private_key("ssh-ed25519")
        key.write_private_key(home / "host_key")
        self.fingerprint = key.get_fingerprint()
        redis = f"redis://:{self.password}@{LOOPBACK}:{self._redis_port}/0"
        self._manage = [python, shutil.copy(Path(__file__).with_name("moo_manage.py"), home)]
        self._environment = {
            **bare_environment(home),
            **dict.fromkeys(("CELERY_BROKER_URL", "CELERY_RESULT_BACKEND"), redis),
            "DJANGO_SETTINGS_MODULE": "moo_manage",
            "MOO_PASSWORD": self.password,
            "MOO_PORT": str(self.port),
            "OTEL_SDK_DISABLED": "true",
        }

    def start(self, redis: str) -> None:
        options = ["--bind", LOOPBACK, "--port", str(self._redis_port), "--requirepass", self.password, "--save", ""]
        self._run("redis", [redis, *options], lambda: _answers(self._redis_port))
        self._run("create", [*self._manage, "create"], lambda: self._processes["create"].poll() == 0)
        self._run("work", [*self._manage, "work"], (self._home / "ready").exists)
        self.listen()

    def listen(self) -> None:
        self._run("listen", [*self._manage, "listen"], lambda: _answers(self.port))

    def crash(self) -> None:
        self._processes["listen"].kill()
        self._processes["listen"].wait()

    def addresses(self) -> set[str]:
        """Those on which any of its processes listens."""
        running = (psutil.Process(each.pid) for each in self._processes.values() if each.poll() is None)
        return {c.laddr.ip for each in running for c in each.net_connections() if c.status == psutil.CONN_LISTEN}

    def _run(self, name: str, command: list, is_ready) -> None:
        log = self._home / f"{name}.log"
        with log.open("ab") as output:
            process = subprocess.Popen(command, cwd=self._home, env=self._environment, stdout=output, stderr=output)
        self._processes[name] = self._stack.enter_context(process)
        self._stack.callback(process.kill)
        eventually(lambda: process.poll() is not None or is_ready(), START_SECONDS)
        assert is_ready(), f"{name} failed:\n{log.read_text()[-4000:]}"


@contextmanager
def running() -> Iterator[Server]:
    redis, python = _redis(), _python()
    with TemporaryDirectory() as home, ExitStack() as stack:
        server = Server(python, Path(home), stack)
        server.start(redis)
        yield server


def _python() -> Path:
    """It runs on Python 3.11 alone. uWSGI serves only its web pages, and would have to be compiled."""
    folder = ROOT / ".cache" / f"django-moo-{VERSION}"
    uv("venv", "--allow-existing", "--python", "3.11", folder)
    (left_out := folder / "left-out.txt").write_text("uwsgi\n")
    uv("pip", "install", "--python", folder, "--excludes", left_out, f"django-moo=={VERSION}")
    return folder / "bin" / "python"


def _redis() -> str:
    folder = ROOT / ".cache" / "redis"
    if found := shutil.which("redis-server") or shutil.which("redis-server", path=folder / "bin"):
        return found
    if not shutil.which("micromamba"):
        pytest.fail("django-moo needs redis-server on PATH, or micromamba to fetch it.", pytrace=False)
    subprocess.run(["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", "redis-server"], check=True)
    return str(folder / "bin" / "redis-server")


def _answers(port: int) -> bool:
    with suppress(OSError), socket.create_connection((LOOPBACK, port)):
        return True
    return False
