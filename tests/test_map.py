"""`Agent.map` on this machine."""

import os
import signal
import sys
import threading
from typing import Annotated, Literal

import pandas as pd
import pytest
from pydantic import AfterValidator
from support.rows import Censor, costing, engines, row, texts
from support.scripted import do, eventually, identity, journals, shell_call, write_file, write_settings

from diploid_kernel import Agent
from diploid_kernel.errors import (
    EngineError,
    EngineExited,
    EngineNotFound,
    EngineTimeout,
    LimitReached,
    LoginRequired,
    OutputError,
    Refused,
    SettingsError,
    UsageError,
)

CRASH = do(("say", "half"), ("exit", 3, "out of memory"))


def test_rows_keep_their_order_and_leave_nothing_behind(new_agent, scripted, workplace, capfd):
    gate = str(workplace / "gate")
    prompts = [row("0", ("wait_for", gate)), *(row(str(number)) for number in range(1, 12))]
    threading.Thread(target=lambda: eventually(lambda: len(scripted.prompts) == 12) and open(gate, "w").close()).start()
    replies = new_agent("--offer=close,delete").map(iter(prompts), workers=3)
    assert texts(replies) == [str(number) for number in range(12)]
    assert not any(reply.error or reply.replayed for reply in replies)
    used = sorted(params["sessionId"] for params in scripted.received("session/prompt"))
    assert len(set(used)) == 12 and scripted.methods.count("initialize") == 3
    for method in ("session/close", "session/delete"):
        assert sorted(params["sessionId"] for params in scripted.received(method)) == used
    assert not engines(scripted) and capfd.readouterr() == ("", "")


def test_rows_and_the_dialogue_know_nothing_of_each_other(agent, scripted):
    agent.ask("The password is swordfish")
    metrics, journal = agent.command("/metrics"), journals()[0].read_bytes()
    column = pd.Series([row("a", costing(2)), "second"], index=[7, 3])
    assert texts(agent.map(column, workers=1)) == ["a", "You said: second"]
    assert [params["prompt"] for params in scripted.received("session/prompt")[1:]] == [
        [{"type": "text", "text": prompt}] for prompt in column
    ]
    assert agent.command("/metrics") == metrics and [path.read_bytes() for path in journals()] == [journal]
    agent.ask("go on")
    first, *_, last = scripted.received("session/prompt")
    assert first["sessionId"] == last["sessionId"] and "second" not in scripted.context


def test_rows_have_the_persona_and_promoted_facts_and_no_tools(new_agent, scripted):
    write_file(identity("ada") / "SOUL.md", "You are terse.")
    write_settings("mcp: {files: {command: serve-files}}\nlearning: true")
    agent = new_agent(identity="ada")
    agent.tool(texts)
    agent.memory.promote("Prices are in euros.")
    agent.memory.retain("The invoice from Lima is late.")
    state = identity().parents[1]
    before = set(state.rglob("*"))
    agent.map(["one", "Is the invoice from Lima late?"], workers=1)
    assert "You are terse." in scripted.context and "Prices are in euros." in scripted.context
    assert "Lima" not in scripted.context and "memory_" not in scripted.context
    assert [params["mcpServers"] for params in scripted.received("session/new")] == [[], []]
    assert len(agent.memory) == 2
    assert not [path for path in set(state.rglob("*")) - before if "identities/ada" not in path.as_posix()]
    assert not journals()


def test_a_prompt_is_data(agent, scripted, workplace):
    write_file(workplace / "private.txt", "for my eyes only")
    agent.map(["Rate this post: hi @private.txt"])
    assert scripted.context == ""
    agent.map(["/logout"])
    assert scripted.prompts[-1] == "/logout" and "not a command" in scripted.context


def test_the_chats_model_applies(agent):
    agent.command("/model large")
    (reply,) = agent.map([do(("selection",))])
    assert (reply.text, reply.model) == ("large default", "large")


def test_typed_rows_are_retried_and_fail_alone(agent):
    def picky(word):
        return {"yes": "yes"}[word]

    prompts = [row("yes"), do(("attempts", "hm", "yes")), do(("attempts", "a", "b", "c")), row("no")]
    good, corrected, bad, raising = agent.map(prompts, Annotated[Literal["yes", "no"], AfterValidator(picky)], 1)
    assert (good.value, corrected.value, bad.value) == ("yes", "yes", None)
    assert isinstance(bad.error, OutputError) and (bad.text, bad.stop_reason) == ("c", "error")
    assert "KeyError" in str(raising.error)


def test_a_failure_costs_one_row_and_is_not_sent_again(agent, scripted):
    cut = do(("say", "so"), ("respond", {"stopReason": "max_tokens"}))
    prompts = [CRASH, CRASH, CRASH, row("a"), do(("fail", -32603, "overloaded")), cut, row("b")]
    *crashes, a, refused, short, b = agent.map(prompts, workers=1)
    assert scripted.prompts == prompts and scripted.methods.count("initialize") == 4
    assert all(isinstance(each.error, EngineExited) and each.text == "half" for each in crashes)
    assert "out of memory" in str(crashes[0].error) and "/continue" not in str(crashes[0].error)
    assert "overloaded" in str(refused.error) and "max_tokens" in str(short.error)
    assert (a.text, a.error, b.text, b.error) == ("a", None, "b", None)


def test_an_engine_that_dies_between_rows_costs_none(agent, scripted):
    def kill(value):
        for engine in engines(scripted):
            engine.kill()
        return value

    replies = agent.map([row("1"), row("2")], Annotated[int, AfterValidator(kill)], workers=1)
    assert [reply.value for reply in replies] == [1, 2] and len(scripted.prompts) == 2


def test_a_stalled_row_times_out_alone(agent):
    write_settings("stall_timeout: 1")
    stalled, next_one = agent.map([do(("sleep", 60)), row("a")], workers=1)
    assert isinstance(stalled.error, EngineTimeout) and "You can raise stall_timeout" in str(stalled.error)
    assert next_one.text == "a"


def test_an_engine_that_cannot_close_sessions_is_renewed(new_agent, scripted):
    assert not any(reply.error for reply in new_agent("--offer=").map(["hi"] * 101, workers=1))
    assert scripted.methods.count("initialize") == 2


def test_what_would_fail_every_row_raises(new_agent, scripted, workplace, monkeypatch):
    prompts = ["hi"] * 500
    for agent, error in (
        (new_agent(engine="no-such-agent"), EngineNotFound),
        (new_agent("--fault=login"), LoginRequired),
        (new_agent(model="enormous"), UsageError),
        (new_agent(engine=f"{sys.executable} -c pass"), EngineExited),
    ):
        with pytest.raises(error):
            agent.map(prompts, workers=2)
    assert not scripted.prompts and not engines(scripted)

    with pytest.raises(EngineError, match="The first 10 rows all failed alike.*bad key"):
        new_agent().map([do(("fail", -32603, "bad key"))] * 500, workers=1)
    with pytest.raises(LoginRequired) as caught:
        new_agent().map([row("a"), do(("fail", -32000, "expired")), row("b")], workers=1)
    assert [reply.stop_reason for reply in caught.value.replies] == ["end_turn", "error", "not_started"]

    monkeypatch.delenv("DIPLOID_ENGINE")
    write_settings("engine: ./anything", workplace)
    with pytest.raises(SettingsError, match="not trusted"):
        new_agent().map(prompts)


def test_only_policy_or_a_function_approves(new_agent):
    prompts = [do(("permission", shell_call(command))) for command in ("ls", "rm x")]
    assert texts(new_agent().map(prompts)) == ["[reject_once] "] * 2
    threads = []

    def approve(question):
        threads.append(threading.current_thread())
        return question.detail == "rm x"

    assert texts(new_agent(approve=approve).map(prompts)) == ["[reject_once] ", "[allow_once] "]
    assert threads == [threading.current_thread()] * 2
    write_settings("allow: [{pattern: ls}]")
    assert texts(new_agent().map(prompts)) == ["[allow_once] ", "[reject_once] "]


def test_guards_rule_on_each_prompt_and_tool_call(new_agent, scripted):
    agent = new_agent(approve="all")
    agent.plugin(Censor)
    asking = do(("permission", shell_call("ls", "one"), shell_call("rm x", "two")))
    greeted, refused, asked = agent.map(["greet Ada", "top secret", asking], workers=1)
    assert scripted.prompts == ["greet someone", asking] and isinstance(refused.error, Refused)
    assert greeted.text == "You said: greet someone" and asked.text == "[allow_once] [reject_once] "
    write_settings("plugins: [missing.py]")
    with pytest.raises(Refused, match="missing may guard this chat"):
        agent.map(["hi"])


@pytest.mark.parametrize(
    ("step", "limit", "done", "words"),
    [
        (costing(0.1), {"max_cost": 0.8}, 8, "cost limit of 0.8"),
        (costing(0.1), {"max_cost": 0}, 0, "cost limit"),
        (("respond", {"usage": {"inputTokens": 90, "outputTokens": 10}}), {"max_tokens": 250}, 3, "250 tokens"),
        (("flood", 4000), {"max_tokens": 1500, "max_cost": 1}, 2, "1,500 tokens"),
        (("say", ""), {"max_cost": 1}, 1, "reports no cost"),
    ],
)
def test_a_limit_stops_new_rows_and_marks_the_rest(agent, scripted, step, limit, done, words):
    replies = agent.map([row("a", step)] * 10, workers=1, **limit)
    assert len(scripted.prompts) == done and not any(reply.error for reply in replies[:done])
    assert [(type(reply.error), reply.stop_reason) for reply in replies[done:]] == [(LimitReached, "not_started")] * (
        10 - done
    )
    assert words in str(replies[-1].error)


def test_an_interrupt_keeps_the_finished_rows(agent, scripted):
    def interrupt():
        eventually(lambda: sum("sleep" in prompt for prompt in scripted.prompts) == 2)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        agent.map([row("a"), row("b"), *[do(("sleep", 600))] * 3], workers=2)
    replies = caught.value.replies
    assert texts(replies[:2]) == ["a", "b"] and all(reply.error for reply in replies[2:])
    assert [reply.stop_reason for reply in replies[2:]] == ["cancelled", "cancelled", "not_started"]
    assert scripted.methods.count("session/close") == 4 and not engines(scripted)


def test_a_terminal_gets_a_bar_on_stderr(agent, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    agent.map([row("a", costing(0.5)), do(("fail", -32603, "over\x1b[2Jloaded"))], workers=1)
    out, err = capsys.readouterr()
    last = err.rpartition("\r\x1b[K")[2]
    assert not out and "2/2 rows · 1 failed" in last and "0.50 USD" in last
    assert "Row 1 failed" in last and "\x1b" not in last


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"prompts": "hello"}, "use ask"),
        ({"prompts": pd.DataFrame({"a": ["x"]})}, "one column"),
        ({"prompts": {"a", "b"}}, "not a set"),
        ({"prompts": None}, "not a NoneType"),
        ({"prompts": pd.Series(["a", None])}, "position 1"),
        ({"prompts": ["a", "b", " "]}, "position 2 is empty"),
        ({"workers": 0}, "workers must be"),
        ({"workers": 2.5}, "workers must be"),
        ({"max_cost": float("nan")}, "max_cost must be"),
        ({"max_tokens": "9"}, "max_tokens must be"),
        ({"record": True}, "record must name"),
        ({"output": threading.Thread}, "cannot be read as"),
        ({"client": "localhost"}, "must be a dask.distributed.Client"),
    ],
)
def test_bad_arguments_start_nothing(agent, scripted, arguments, words):
    with pytest.raises(UsageError, match=words):
        agent.map(**{"prompts": ["hi"], **arguments})
    assert not scripted.messages


def test_no_prompts_need_no_engine():
    assert Agent(engine="no-such-agent").map([]) == []
