"""Inputs that once crashed a parser, were misread, or took time out of all proportion."""

import json
import re
import signal
from concurrent.futures import Future

import pytest
from support.scripted import do, journals, tool, write_file, write_settings

from diploid_kernel.chat.commands import transfer
from diploid_kernel.errors import DiploidError, UsageError
from diploid_kernel.identity.persona import read_persona
from diploid_kernel.job import Job
from diploid_kernel.masking import Masker
from diploid_kernel.settings.layers import load_settings
from diploid_kernel.settings.machine import machine_command
from diploid_kernel.settings.rules import Action, Rule
from diploid_kernel.views.escape import safe_blocks

SETTINGS = """\
model: été
deny:
  - pattern: "rm *"
bridges:
  http: yes
  telegram:
    approve: none
"""
TRANSCRIPT = '{"role": "user", "content": "Café?"}\n{"role": "assistant", "content": "Thé."}\n'
SAVED = {
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: f"\n{text}".replace("\n", "\n \n").encode(),
    "other case": lambda text: text.replace("yes", "Yes").replace("http", "HTTP").replace("role", "Role").encode(),
}


def command(text):
    return Action("shell", "execute", (text,), text)


@pytest.mark.parametrize("save", [*SAVED.values(), lambda text: text.replace(" ", "\xa0")], ids=[*SAVED, "pasted"])
def test_settings_as_people_save_them(workplace, save):
    write_settings(save(SETTINGS))
    settings = load_settings(workplace, {})
    assert (settings.model, settings.deny) == ("été", (Rule(pattern="rm *"),))
    assert settings.bridges == {"http": {}, "telegram": {"approve": "none"}}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_transcripts_as_people_save_them(agent, scripted, workplace, save):
    write_file(workplace / "~old chats" / "a b.jsonl", save(TRANSCRIPT))
    assert agent.command("/import ~old chats/a b.jsonl") == "Imported 1 turn in 1 session."
    agent.ask("And then?")
    assert "Café?" in scripted.context and "Thé." in scripted.context


def test_a_transcript_has_a_limit(agent, workplace, monkeypatch):
    monkeypatch.setattr(transfer, "IMPORT_LIMIT", 2**20)
    write_file(workplace / "big.jsonl", TRANSCRIPT * 20_000)
    with pytest.raises(UsageError, match="over 1 MB"):
        agent.command("/import big.jsonl")


def test_settings_with_dots_add_up(workplace):
    write_settings("bridges.http.port: 0\nbridges.http.approve: none\nbridges.mesh: on\nbudget.caps.memory: 200")
    write_settings("budget: {caps: {memory: 300}}\nbudget.caps.skills: 400", workplace)
    settings = load_settings(workplace, {})
    assert settings.bridges == {"http": {"port": "0", "approve": "none"}, "mesh": {}}
    assert settings.budget == {"caps": {"memory": 300, "skills": 400}}


def test_an_impossible_count_of_tokens_does_not_spoil_the_chat(agent):
    usage = {"sessionUpdate": "usage_update", "used": 10**400, "size": 9000, "cost": {"amount": float("nan")}}
    assert agent.ask(do(("update", usage))).usage.cost is None
    assert agent.ask("hi").text == "You said: hi"


def test_a_response_with_a_null_method_does_not_take_the_reply_with_it(agent, caplog):
    line = json.dumps({"jsonrpc": "2.0", "id": 99, "method": None, "result": {}})
    assert agent.ask(do(("raw", line), ("say", "Heard."))).text == "Heard." and not caplog.records


def test_nor_does_a_message_that_is_nested_too_deeply(agent, caplog):
    steps = do(tool(rawInput="*"), ("say", "Heard.")).replace('"*"', "[" * 700 + "]" * 700)
    assert agent.ask(steps).text == "Heard." and not caplog.records


def test_an_interrupt_just_as_a_job_ends_is_only_an_interrupt():
    class Interrupted(Future):
        def set_result(self, result):
            super().set_result(result)
            signal.raise_signal(signal.SIGINT)

    job = Job(lambda job: 1)
    job.outcome = Interrupted()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    with pytest.raises(KeyboardInterrupt):
        job.run()
    assert job.outcome.result() == 1


def test_repetitive_text_is_read_to_its_end(workplace):
    """Each takes a moment, and would outlast the test's time limit if a pattern backtracked."""
    assert not Rule(pattern="a*b*c*d").allows(command("abc" * 100_000))
    assert machine_command(command("(a=" * 20_000 + "; reboot")) == "reboot"
    assert "[masked]" not in Masker([]).text("_eyJ" * 500_000)
    assert safe_blocks("\\[" * 20_000)
    write_file(workplace / "SOUL.md", "## Context\n" + "[" * 1_000_000)
    assert read_persona(workplace).text.endswith("[")


def test_a_damaged_choice_of_a_plugin_is_named_and_not_skipped(new_agent):
    with new_agent(chat="edited") as agent:
        agent.command("/plugin enable budget tokens=5000")
    (path,) = journals()
    path.write_text(re.sub(r'"value":\{.*\},"over"', '"value":5,"over"', path.read_text()))
    with pytest.raises(DiploidError, match="plugin budget is damaged"):
        new_agent(chat="edited").ask("hi")
