import os

import pytest
from support.kernel import Kernel
from support.scripted import Scripted, write_file

from diploid_kernel import Agent


def pytest_addoption(parser):
    parser.addoption("--nest-asyncio", action="store_true", help="every kernel applies it, as many users do")


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, request):
    """Each test has its own state and project folder, and none of the developer's settings."""
    for name in [name for name in os.environ if name.startswith("DIPLOID_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DIPLOID_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))  # where a Lab with this home looks too
    if request.config.getoption("--nest-asyncio"):
        write_file(tmp_path / ".ipython/profile_default/startup/nest.py", "__import__('nest_asyncio').apply()")
    folder = tmp_path / "my project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """The scripted agent, set as the engine."""
    engine = Scripted(tmp_path / "received.jsonl")
    monkeypatch.setenv("DIPLOID_ENGINE", engine.command())
    return engine


@pytest.fixture
def new_agent(scripted):
    agents = []

    def make(*flags, **arguments):
        agents.append(Agent(**{"engine": scripted.command(*flags) if flags else None, **arguments}))
        return agents[-1]

    yield make
    for agent in agents:
        agent.close()


@pytest.fixture
def agent(new_agent):
    return new_agent(chat="test")


@pytest.fixture
def new_kernel(scripted):
    kernels = []

    def start(**arguments):
        kernels.append(Kernel(**arguments))
        return kernels[-1]

    yield start
    for kernel in kernels:
        kernel.stop()


@pytest.fixture
def kernel(new_kernel):
    return new_kernel()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture
def lab(scripted, workplace, tmp_path):
    from support.lab import CHROMIUM, open_lab

    if not CHROMIUM:
        pytest.skip("Browser tests need Chromium on PATH.")
    with open_lab(workplace, tmp_path) as opened:
        yield opened


@pytest.fixture
def new_book(new_kernel, workplace, monkeypatch):
    """Its kernels approve everything."""
    from support.runs import Book

    monkeypatch.setenv("DIPLOID_APPROVE", "all")
    return lambda **cells: Book(workplace / "book.ipynb", new_kernel, **cells)
