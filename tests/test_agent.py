"""The Python API."""

import asyncio
import gc
import subprocess
import sys
import threading

import pytest
from support.scripted import do, events, eventually, is_alive, journals, python, tool

from diploid_kernel import Agent, DiploidError
from diploid_kernel.errors import ChatBusy, UsageError


def test_a_reply_has_its_text_calls_and_usage(agent):
    reply = agent.ask(
        do(
            ("say", "Look", "ing."),
            tool(title="Read a.csv", rawInput={"path": "a.csv"}),
            tool(update="tool_call_update", status="completed", rawOutput="3 rows"),
            ("say", "Three rows."),
            ("update", {"sessionUpdate": "usage_update", "used": 50, "size": 1000}),
            ("respond", {"stopReason": "max_tokens", "usage": {"inputTokens": 40, "outputTokens": 10}}),
        )
    )
    assert str(reply) == reply.text == "Looking.\n\nThree rows."
    assert [(c.title, c.status, c.input, c.output) for c in reply.tool_calls] == [
        ("Read a.csv", "completed", {"path": "a.csv"}, "3 rows")
    ]
    assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.usage.context_size) == (40, 10, 1000)
    assert (reply.stop_reason, reply.model, reply.replayed) == ("max_tokens", "small", False)


def test_text_streams_before_the_turn_ends(agent, tmp_path):
    stream = agent.stream(do(("say", "one."), ("wait_for", str(tmp_path / "go")), ("say", " two")))
    chunks = []
    for chunk in stream:
        chunks.append(chunk)
        (tmp_path / "go").touch()
    assert chunks == ["one.", " two"]
    assert stream.reply.text == "one. two"


def test_leaving_a_stream_cancels_and_keeps_the_partial_reply(agent, scripted):
    stream = agent.stream(do(("say", "half."), ("sleep", 60)))
    for _ in stream:
        break
    assert (stream.reply.text, stream.reply.stop_reason) == ("half.", "cancelled")
    assert "session/cancel" in scripted.methods
    agent.command("/continue")
    assert "Turn 1 was stopped in the middle of its reply" in scripted.context
    assert scripted.methods.count("initialize") == 1


def test_stop_from_another_thread(agent):
    stopper = threading.Thread(target=lambda: eventually(lambda: events("text")) and agent.command("/stop"))
    stopper.start()
    reply = agent.ask(do(("say", "half."), ("sleep", 60)))
    stopper.join()
    assert (reply.text, reply.stop_reason) == ("half.", "cancelled")


def test_concurrent_prompts_go_one_at_a_time(agent):
    async def ask_all():
        slow = (agent.ask_async(do(("say", f"{n}a"), ("sleep", 0.05), ("say", f"{n}b"))) for n in range(4))
        replies = await asyncio.gather(*slow)
        return [reply.text for reply in replies], [text async for text in agent.stream("x")]

    texts, streamed = asyncio.run(ask_all())
    assert texts == [f"{n}a{n}b" for n in range(4)]
    assert "".join(streamed) == "You said: x"


def test_a_call_that_waits_behind_a_stream_serves_it(new_agent):
    agent, texts = new_agent(approve="all"), []
    for text in agent.stream(do(("say", "First."), ("sleep", 0.1), python("6 * 7"))):
        texts += [text, agent.ask("queued").text] if not texts else [text]
    assert texts == ["First.", "You said: queued", "42\n"]


def test_a_failed_cell_can_be_run_again_with_the_same_chat(kernel):
    cell = "from diploid_kernel import Agent\nagent = Agent(chat='c', model={!r})\nprint(agent.ask('hi'))"
    assert kernel.run(cell.format("nope")).error
    assert kernel.run(cell.format("large")).printed == "You said: hi\n"


def test_cancelling_the_task_cancels_the_turn(agent):
    async def give_up():
        task = asyncio.ensure_future(agent.ask_async(do(("say", "half."), ("sleep", 60))))
        await asyncio.to_thread(eventually, lambda: events("text"))
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(give_up())
    assert [end["stop_reason"] for end in events("end")] == ["cancelled"]


def test_a_named_chat_has_one_writer(agent, new_agent):
    agent.ask("mine")
    before = journals()[0].read_bytes()
    second = new_agent(chat="test")
    with pytest.raises(ChatBusy, match="test is open in another"):
        second.ask("also mine")
    assert journals()[0].read_bytes() == before
    agent.close()
    assert second.ask("now mine").text == "You said: now mine"


def test_an_agent_that_is_replaced_frees_its_chat_and_its_process(scripted):
    agent = Agent(chat="again")
    pids = [int(word) for word in agent.ask(do(("spawn",))).text.rstrip(".").split()[1:]]
    agent = Agent(chat="again")
    gc.collect()
    with agent:
        assert agent.ask("hello").text == "You said: hello"
    eventually(lambda: not any(map(is_alive, pids)))


def test_a_new_agent_waits_for_the_one_that_it_replaces_to_close(scripted):
    agent = Agent(chat="again")
    agent.command("/subagent " + do(("sleep", 60)))  # which makes closing slow
    eventually(lambda: scripted.prompts)
    agent = Agent(chat="again")
    with agent:
        assert "unfinished" in agent.command("/subagents")


def test_a_temporary_agent_streams_to_the_end(scripted):
    assert "".join(Agent().stream(do(("say", "a"), ("sleep", 0.2), ("say", "b")))) == "ab"


@pytest.mark.parametrize("name", ["../../escape", "A b/c", "日本語", "x" * 500])
def test_any_chat_name_stays_in_its_folder(new_agent, name):
    new_agent(chat=name).ask("hi")
    assert len(journals()) == 1


def test_identities_share_no_chat(new_agent, scripted):
    new_agent(chat="same", identity="ada").ask("for ada")
    new_agent(chat="same", identity="Ada").ask("for another")
    assert "for ada" not in scripted.context
    assert len(journals()) == 2


def test_state_is_private(agent):
    agent.ask("hi")
    home = journals()[0].parents[3]
    assert {path.stat().st_mode & 0o077 for path in (home, *home.rglob("*"))} == {0}


@pytest.mark.parametrize("prompt", ["", "  \n", None, 3])
def test_a_prompt_must_be_text(agent, prompt):
    with pytest.raises(UsageError):
        agent.ask(prompt)


def test_a_wrong_argument_lists_the_right_ones():
    with pytest.raises(DiploidError, match="approve cannot be yes. Choose from: none, ask, recorded, all"):
        Agent(approve="yes")


def test_it_works_whatever_the_event_loop_policy(scripted):
    code = """
import asyncio, nest_asyncio
class NoLoops(asyncio.DefaultEventLoopPolicy):
    def new_event_loop(self): raise NotImplementedError
    def get_child_watcher(self): raise NotImplementedError
nest_asyncio.apply(asyncio.new_event_loop())
asyncio.set_event_loop_policy(NoLoops())
from diploid_kernel import Agent
print(Agent().ask("hi"))
"""
    result = subprocess.run([sys.executable, "-Wignore", "-c", code], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("You said: hi\n", "")
