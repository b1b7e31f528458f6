"""A real Hindsight server and its PostgreSQL on loopback, with a fresh home and none of our environment.

It has no language model, so it stores texts as they are: enough to test the contract, and no measure of its quality.
"""

import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from huggingface_hub import hf_hub_download
from support.environments import ROOT, environment
from support.loopback import LOOPBACK, bare_environment, free_port

VERSION = "1.2.0"
MODEL = "Xenova/all-MiniLM-L6-v2"
NOBODY = 65534
START_SECONDS = 400


class Server:
    def __init__(self, programs: Path, home: Path, database: str) -> None:
        files = ("onnx/model.onnx", "config.json", "tokenizer_config.json", "tokenizer.json")
        graph, *_, tokenizer = (Path(hf_hub_download(MODEL, file)) for file in files)
        self.key, port = secrets.token_hex(16), free_port()
        self.url = f"http://{LOOPBACK}:{port}"
        settings = {
            "HOST": LOOPBACK,
            "PORT": port,
            "DATABASE_URL": database,
            "LLM_PROVIDER": "none",
            "RERANKER_PROVIDER": "rrf",
            "MCP_ENABLED": "false",
            "OTEL_TRACES_ENABLED": "false",
            "EMBEDDINGS_PROVIDER": "onnx",
            "EMBEDDINGS_ONNX_MODEL_ID": MODEL,
            "EMBEDDINGS_ONNX_MODEL_PATH": graph,
            "EMBEDDINGS_ONNX_TOKENIZER_NAME_OR_PATH": tokenizer.parent,
            "EMBEDDINGS_ONNX_QUERY_PREFIX": "",
            "EMBEDDINGS_ONNX_PASSAGE_PREFIX": "",
            "TENANT_EXTENSION": "hindsight_api.extensions.builtin.tenant:ApiKeyTenantExtension",
            "TENANT_API_KEY": self.key,
        }
        switches = ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY", "DO_NOT_TRACK")
        self._environment = {
            **bare_environment(home),
            **{f"HINDSIGHT_API_{name}": str(value) for name, value in settings.items()},
            **dict.fromkeys((*switches, "OMP_NUM_THREADS"), "1"),
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        }
        (home / ".env").touch()  # it would otherwise look for one in the folders above
        self._program, self._home = programs / "hindsight-api", home
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        log = self._home / "server.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [self._program], cwd=self._home, env=self._environment, stdout=output, stderr=output
            )
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if httpx.get(f"{self.url}/health", trust_env=False).is_success:
                    return
            time.sleep(0.2)
        raise RuntimeError(f"Hindsight did not start:\n{log.read_text()[-4000:]}")

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def documents(self, bank: str) -> dict[str, str]:
        """What the server holds, asked without our own client."""
        headers = {"Authorization": f"Bearer {self.key}"}
        with httpx.Client(base_url=f"{self.url}/v1/default/banks/{bank}", headers=headers, trust_env=False) as client:
            ids = [item["id"] for item in client.get("/documents", timeout=30).json().get("items", [])]
            return {id: client.get(f"/documents/{id}", timeout=30).json().get("original_text", "") for id in ids}


@contextmanager
def running() -> Iterator[Server]:
    requirement = f"hindsight-api-slim[local-onnx,embedded-db]=={VERSION}"
    programs = environment(ROOT / ".cache" / f"hindsight-{VERSION}", requirement)
    with TemporaryDirectory() as home, _postgres(next(programs.parent.glob("lib/*/site-packages/pg0/bin/pg0"))) as url:
        server = Server(programs, Path(home), url)
        try:
            server.start()
            yield server
        finally:
            server.kill()


@contextmanager
def _postgres(program: Path) -> Iterator[str]:
    """PostgreSQL refuses to run as root, which everyone is in a container."""
    with TemporaryDirectory() as home:
        pg0, port, password = shutil.copy(program, home), free_port(), secrets.token_hex(16)
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        if user:
            os.chown(home, NOBODY, NOBODY)

        def run(*arguments: str) -> None:
            subprocess.run(
                [pg0, *arguments], cwd=home, env=bare_environment(home), check=True, stdout=subprocess.DEVNULL, **user
            )

        run("start", "--port", str(port), "--password", password, "--config", f"listen_addresses={LOOPBACK}")
        try:
            yield f"postgresql://postgres:{password}@{LOOPBACK}:{port}/postgres"
        finally:
            run("stop")
