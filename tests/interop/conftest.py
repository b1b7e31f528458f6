"""Runs each test once for every real agent, in an environment that holds only the agent's recipe."""

import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import pytest
from recipes import RECIPES, Recipe
from schema import validate
from support.model import MockModel

NODE_MODULES = Path(__file__).parent / "node_modules"
OLDEST_NODE = 22


@pytest.fixture(scope="session")
def node() -> Path:
    program = shutil.which("node")
    if program is None:
        pytest.fail(f"The agents need node {OLDEST_NODE} or newer, and none is on PATH.", pytrace=False)
    version = subprocess.check_output([program, "-p", "process.versions.node"], text=True).strip()
    if int(version.partition(".")[0]) < OLDEST_NODE:
        pytest.fail(f"The agents need node {OLDEST_NODE} or newer; {program} is {version}.", pytrace=False)
    return Path(program)


@pytest.fixture(params=RECIPES)
def engine(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture
def model() -> Iterator[MockModel]:
    with MockModel() as model:
        yield model
    assert model.strays == [], "the agent tried to reach the internet"


@pytest.fixture
def recipe(engine: str, model: MockModel) -> Recipe:
    return RECIPES[engine](model.url)


@pytest.fixture
def shim(recipe: Recipe, tmp_path: Path) -> Iterator[Path]:
    """The real agent under its usual name. Afterwards, all that it was sent must be valid ACP."""
    program = min(NODE_MODULES.glob(recipe.program), default=None)
    if program is None:
        pytest.fail(f"{recipe.command} is not installed. Run `make interop`.", pytrace=False)
    shim = tmp_path / "bin" / recipe.command
    # Not a pipeline: with exec, the process that we start and watch is the agent itself.
    tap = f"<(exec tee {shlex.quote(str(tmp_path))}/sent-$$.jsonl)"
    write(shim, f'#!/usr/bin/env bash\nexec {shlex.quote(str(program))} "$@" < {tap}\n')
    shim.chmod(0o755)
    yield shim

    sent = [line for log in tmp_path.glob("sent-*.jsonl") for line in log.read_bytes().splitlines()]
    assert sent, "the agent was never spoken to"
    for line in sent:
        validate(json.loads(line))


@pytest.fixture(autouse=True)
def sandbox(
    recipe: Recipe, model: MockModel, shim: Path, node: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> Iterator[None]:
    """Replaces this process's environment, so no key or setting of the developer's can reach an agent."""
    for folder in "home", "tmp", "project":
        (tmp_path / folder).mkdir()
    for name, text in recipe.files.items():
        write(tmp_path / "home" / name, text)
    env = {
        "DIPLOID_HOME": str(tmp_path / "diploid"),
        "HOME": str(tmp_path / "home"),
        "TMPDIR": str(tmp_path / "tmp"),
        "PATH": os.pathsep.join([str(shim.parent), str(node.parent), os.defpath]),
        "HTTP_PROXY": model.url,
        "HTTPS_PROXY": model.url,
        "NO_PROXY": "127.0.0.1,localhost",
        "NO_BROWSER": "1",
    }
    monkeypatch.chdir(tmp_path / "project")
    with patch.dict(os.environ, env | recipe.env, clear=True):
        yield


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
