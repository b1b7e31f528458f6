"""What someone meets first: the help, a partial installation, and a colleague's notebook."""

import re
import subprocess
import sys

import pytest

from diploid_kernel.chat.commands.table import COMMANDS
from diploid_kernel.errors import UsageError


def test_help_has_each_command_once_under_a_topic(agent):
    text = agent.command("/help")
    assert sorted(re.findall(r"^/([\w-]+)", text, re.M)) == sorted(COMMANDS)
    assert text.index("Start here") < text.index("/engines") < text.index("Memory") and "\nMore" not in text


def test_help_shows_what_one_command_takes(agent):
    assert "[--tag TAG]" in agent.command("/help remember") == agent.command("/help /Remember")
    with pytest.raises(UsageError, match="Did you mean /memory"):
        agent.command("/help memroy")


def test_the_bare_program_prints_its_help():
    assert "%load_ext" in subprocess.check_output([sys.executable, "-m", "diploid_kernel"], text=True)


def test_starter_without_its_extra_is_not_called_ready(new_agent, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    agent = new_agent(engine="starter")
    assert re.search(r"✗ +Engine .*ctranslate2 not installed", agent.command("/doctor"))
    assert re.search(r"starter +needs the local extra", agent.command("/engines"))


def test_run_all_gives_no_engine_the_model_of_another(new_book, scripted, monkeypatch, tmp_path):
    book = new_book(model="%agent /model large", ask="%agent hello", status="%agent /status").run_all()
    monkeypatch.setenv("DIPLOID_HOME", str(tmp_path / "their state"))
    assert "large" in book.run_all().shown("status")

    monkeypatch.setenv("DIPLOID_ENGINE", "starter")
    for _ in range(2):  # the second time from what the first has saved
        book.run_all()
        assert "the engine here is starter" in book.shown("model")
        assert "replayed" in book.shown("ask") and "large" not in book.shown("status")
