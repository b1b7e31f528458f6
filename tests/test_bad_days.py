"""Agents and disks that misbehave."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest
from support.scripted import do, events, eventually, is_alive, journals, shell_call, tool, write_settings

from diploid_kernel.errors import (
    EngineError,
    EngineExited,
    EngineNotFound,
    EngineTimeout,
    JournalError,
    LoginRequired,
)
from diploid_kernel.journal.journal import Journal


def test_the_agent_is_missing(new_agent, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EngineNotFound, match="npm install -g @google/gemini-cli"):
        new_agent(engine="gemini").ask("kept")
    assert events("prompt")[0]["text"] == "kept"


def test_the_command_is_no_agent(new_agent):
    with pytest.raises(EngineExited, match=r"(?s)status 2.*Unknown option.*starts an ACP agent"):
        new_agent(engine=f"{sys.executable} -Z").ask("hi")


def test_it_never_answers_initialize(new_agent):
    write_settings("start_timeout: 1.5")
    with pytest.raises(EngineTimeout, match=r"(?s)initialize within 1.5s.*licence server"):
        new_agent("--fault=mute").ask("hi")


@pytest.mark.parametrize("code", [-32000, 401])
def test_it_wants_a_login_at_the_prompt(agent, code):
    with pytest.raises(LoginRequired, match="Use /login"):
        agent.ask(do(("fail", code, "no key")))


def test_it_answers_with_an_error(agent):
    with pytest.raises(EngineError, match="overloaded") as failure:
        agent.ask(do(("fail", -32603, "overloaded")))
    assert len(failure.traceback) < 6
    assert agent.ask("hi").text == "You said: hi"


def test_it_exits_mid_reply_while_a_grandchild_holds_its_pipes(agent, scripted):
    prompt = do(("spawn",), tool(title="make", status="in_progress"), ("exit", 3, "out of cheese"))
    with pytest.raises(EngineExited, match=r"(?s)status 3.*out of cheese"):
        agent.ask(prompt)
    pids = re.findall(r"\d+", events("text")[0]["text"])
    assert not any(is_alive(int(pid)) for pid in pids)
    assert agent.ask("next").text == "You said: next"
    assert "Turn 1 failed while running make" in scripted.context
    assert scripted.prompts == [prompt, "next"]


def test_restarts_back_off(agent):
    for _ in range(3):
        with pytest.raises(EngineExited):
            agent.ask(do(("exit", 1, "")))
    agent.ask("hi")
    assert events("link")[-1]["at"] - events("end")[-2]["at"] > 1.9


def test_it_ignores_cancel(agent):
    stream = agent.stream(do(("spawn",), ("ignore_cancel",)))
    for _ in stream:
        break
    assert stream.reply.stop_reason == "cancelled"
    assert not any(is_alive(int(pid)) for pid in re.findall(r"\d+", stream.reply.text))
    assert agent.ask("next").text == "You said: next"


def test_it_outstays_its_input(new_agent):
    with new_agent("--fault=lingers") as agent:
        pids = re.findall(r"\d+", agent.ask(do(("spawn",))).text)
    assert not any(is_alive(int(pid)) for pid in pids)


@pytest.mark.parametrize(
    ("setting", "steps"), [("stall_timeout", [("sleep", 60)]), ("turn_timeout", [("repeat", ".", 999, 0.1)])]
)
def test_a_turn_times_out(agent, setting, steps):
    write_settings(f"{setting}: 0.5")
    with pytest.raises(EngineTimeout, match=setting):
        agent.ask(do(("say", "so far."), *steps))
    assert events("text")[0]["text"].startswith("so far.") and events("end")[0]["stop_reason"] == "timeout"
    assert agent.ask("next").text == "You said: next"


def test_it_prints_what_is_no_message(agent):
    noise = [
        "Loading…",
        "[1, 2]",
        "42",
        '{"a": 1}',
        '{"id": [], "result": 1}',
        '{"id": 99, "result": 1}',
        "[" * 9999,
    ]
    assert agent.ask(do(("say", "a"), *(("raw", line) for line in noise), ("say", "b"))).text == "ab"


def test_it_sends_a_20_mb_line(agent):
    assert agent.ask(do(("flood", 20_000_000))).text == "x" * 20_000_000


def test_it_sends_unknown_and_malformed_updates(agent):
    updates = [
        {"sessionUpdate": "telepathy"},
        {"sessionUpdate": "agent_message_chunk", "content": {"type": "hologram"}},
        {"sessionUpdate": "agent_message_chunk", "content": None},
        {"sessionUpdate": "user_message_chunk", "content": {"type": "text", "text": "not the reply"}},
        {"sessionUpdate": "plan", "entries": [None, {}]},
        {"sessionUpdate": "tool_call_update", "content": 3, "title": [], "kind": "new", "locations": [1]},
        {"sessionUpdate": "usage_update", "used": "many", "cost": 1},
        {"sessionUpdate": "config_option_update", "configOptions": [{"category": "mode", "options": 1}]},
        None,
    ]
    vendor = json.dumps({"jsonrpc": "2.0", "method": "qwen/notify/x", "params": None})
    steps = [*(("update", update) for update in updates), ("raw", vendor), ("say", ""), ("vendor_request",)]
    reply = agent.ask(do(*steps, ("respond", {"stopReason": "bored", "usage": None})))
    assert (reply.text, reply.stop_reason) == ("error -32601", "bored")
    assert reply.tool_calls[0].status == "unfinished"


def test_it_asks_two_permissions_at_once_for_tools_it_never_announced(new_agent):
    agent = new_agent(approve=lambda question: question.detail == "ls")
    reply = agent.ask(do(("permission", shell_call("ls", "a"), shell_call("rm x", "b"), {})))
    assert reply.text.split() == ["[allow_once]", "[reject_once]", "[reject_once]"]
    assert [call.approval for call in reply.tool_calls] == ["allowed", "denied", "denied"]


def test_the_kernel_is_killed_mid_reply(new_kernel, scripted):
    kernel = new_kernel()
    kernel.run("%agent first")
    worker = "import multiprocessing as m, time; p = m.get_context('fork').Process(target=time.sleep, args=[20])"
    kernel.run(f"{worker}; p.start()")
    prompt = do(("spawn",), tool(title="train.py", status="in_progress"), ("ignore_cancel",))
    run = kernel.start(f"%agent {prompt}")
    run.until(lambda: "train" in run.markdown)
    eventually(lambda: events("tool"))
    os.kill(kernel.manager.provisioner.pid, signal.SIGKILL)

    pids = [int(pid) for pid in re.findall(r"\d+", events("text")[-1]["text"])]
    assert len(pids) == 3 and events("prompt")[-1]["text"] == prompt
    eventually(lambda: not any(map(is_alive, pids)), seconds=10)
    after = new_kernel().run("%agent /continue")
    assert "resumed its earlier session. Turn 2 was interrupted while running train.py" in after.markdown
    assert "Turn 2 was interrupted" in scripted.context and "turn 3" in after.markdown
    assert scripted.prompts.count(prompt) == 1


def test_the_journal_opens_when_cut_at_any_byte(agent):
    agent.ask(do(("say", "é"), tool(title="t")))
    agent.close()
    (path,) = journals()
    whole = path.read_bytes()

    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        journal = Journal(path)
        journal.close()
        assert journal.state.damaged_lines == 0
        assert len(events("prompt")) == len(events("end")) == len(journal.state.turns)


def test_a_torn_last_line_is_set_aside(agent):
    agent.ask("first")
    agent.close()
    with journals()[0].open("ab") as file:
        file.write(b'{"type":"prompt","turn":2,"te')
    agent.ask("second")
    assert [(event["turn"], event["text"]) for event in events("prompt")] == [(1, "first"), (2, "second")]
    assert journals()[0].with_suffix(".torn").read_bytes().startswith(b'{"type":"prompt"')


def test_a_damaged_line_is_skipped_and_its_turn_number_not_reused(agent):
    agent.ask("first")
    agent.close()
    (path,) = journals()
    path.write_bytes(path.read_bytes().replace(b'{"type":"prompt"', b"\0\0\0"))
    agent.ask("second")
    assert b'"turn":2,"session":1,"text":"second"' in path.read_bytes() and b"damaged line" in path.read_bytes()


def test_an_unknown_version_is_left_untouched(agent):
    agent.ask("first")
    agent.close()
    (path,) = journals()
    path.write_bytes(newer := path.read_bytes().replace(b'"version":1', b'"version":99') + b'{"torn')
    with pytest.raises(JournalError, match="version 99.*upgrade"):
        agent.ask("second")
    assert path.read_bytes() == newer


FULL_DISK = """
import resource, sys
from diploid_kernel import Agent, DiploidError
from support.scripted import do, journals

def limit(size): resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

with Agent(chat="full") as agent:
    agent.ask("first")
    for room, prompt in ((10, "never sent"), (1000, do(("flood", 2000), ("sleep", 60)))):
        limit(journals()[0].stat().st_size + room)
        try:
            agent.ask(prompt)
        except DiploidError as error:
            print(type(error).__name__)
        limit(resource.RLIM_INFINITY)
        agent.ask("room again")
"""


def test_the_disk_is_full(scripted):
    environment = {**os.environ, "PYTHONPATH": os.path.dirname(__file__)}
    result = subprocess.run([sys.executable, "-c", FULL_DISK], capture_output=True, text=True, env=environment)
    assert (result.stdout.split(), result.stderr) == (["JournalError", "JournalError"], "")
    assert "never sent" not in scripted.prompts and "session/cancel" in scripted.methods
    assert [event["turn"] for event in events("end")] == [1, 2, 3, 4, 5]
    assert "x" * 2000 in [event["text"] for event in events("text")]


def test_a_call_that_only_waited_for_approval_is_not_said_to_have_run(kernel, scripted):
    run = kernel.start("%agent " + do(("call", "run_python", {"code": "1"})))
    run.widgets()
    kernel.manager.interrupt_kernel()
    run.wait()
    kernel.run("%agent well?")
    assert "Turn 1 was stopped before Run Python had begun" in scripted.context
