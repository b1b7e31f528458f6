"""The prompt budget: blocks, calibration, pruning and summaries."""

import json
import re
from collections import Counter

import pytest
from support.scripted import do, events, eventually, identity, journals, shell_call, tool, write_file, write_settings

from diploid_kernel.chat.budget.table import BLOCKS, block
from diploid_kernel.errors import EngineError, SettingsError
from diploid_kernel.journal import file as journal_file

SUMMARISE = "Summarise the conversation"


def usage(used, size=100_000):
    return ("update", {"sessionUpdate": "usage_update", "used": used, "size": size})


def summary_calls(scripted):
    return [prompt for prompt in scripted.prompts if prompt.startswith(SUMMARISE)]


@pytest.fixture
def replying(new_agent, tmp_path):
    """An agent that takes these steps for prompts that start so."""
    return lambda steps, **arguments: new_agent(
        f"--replies={write_file(tmp_path / 'replies.json', json.dumps(steps))}", **arguments
    )


def test_500_turns_stay_within_the_window_and_keep_a_promoted_fact(replying, scripted):
    write_settings("budget.window: 16,000")
    agent = replying({"Question": [("flood", 1000)]})
    for number in range(1, 501):
        if number == 3:
            agent.command("/promote The launch code word is plum")
        agent.ask(f"Question {number}")

    sessions = {}
    for sent in scripted.received("session/prompt"):
        sessions.setdefault(sent["sessionId"], []).append("".join(part["text"] for part in sent["prompt"]))
    assert max(sum(len(prompt) + 1000 for prompt in prompts) for prompts in sessions.values()) <= 16_000 * 4
    rebuilt = [prompts[0] for prompts in sessions.values() if SUMMARISE not in prompts[0]][1:]
    assert len(rebuilt) > 5 and all("plum" in prompt and "<summary of turns 1-" in prompt for prompt in rebuilt)
    assert not any("left out." in prompt for prompt in rebuilt) and len(summary_calls(scripted)) <= 25

    journal = [None, *journal_file.read(journals()[0])]
    assert sum(len(event["text"]) for event in events("text")) == 500_000
    for summary in events("summary"):
        first, last = (journal[number] for number in summary["events"])
        assert summary["turns"] == [[1, summary["last"]]]
        assert (first["type"], first["turn"], last["type"], last["turn"]) == ("prompt", 1, "end", summary["last"])


def test_a_summary_is_written_aside_with_no_tools_and_no_approvals(replying, scripted, workplace):
    steps = [("wait_for", str(workplace / "go")), ("permission", shell_call())]
    agent = replying({SUMMARISE: steps}, approve="all")
    for _ in range(8):
        agent.ask(do(("flood", 10_000), tool(title="ls"), usage(50_000)))
    assert not summary_calls(scripted)
    agent.ask(do(usage(82_000)))
    eventually(lambda: summary_calls(scripted))
    agent.ask(do(("say", "nobody waits"), usage(83_000)))
    assert scripted.context == "" and scripted.received("session/new")[1]["mcpServers"] == []

    (workplace / "go").touch()
    (summary,) = eventually(lambda: events("summary"))
    assert summary["text"] == "[reject_once]" and summary["calls"][:2] == ["1/call", "2/call"]
    agent.ask("next")
    assert "[reject_once]" in scripted.context and "nobody waits" in scripted.context
    assert len(summary_calls(scripted)) == 1 and "compacted 1" in agent.command("/status")
    assert re.search(r"Summaries +1 ", agent.command("/metrics"))


def test_old_tool_results_are_pruned_before_any_summary_is_asked_for(replying, scripted):
    write_settings("budget: {caps: {history: 9000}}")
    agent = replying({"turn": [tool(key, title="cat", rawOutput="result " * 100) for key in "abc"]})
    for number in range(8):
        agent.ask(f"turn-{number}")
    agent.ask(do(usage(95_000)))
    agent.ask("go")
    assert "turn-0" in scripted.context and scripted.context.count("[result pruned]") == 21
    assert "result result" in scripted.context and not summary_calls(scripted)


def test_a_summary_that_fails_is_reported_and_the_newest_turns_go(replying, scripted):
    write_settings("budget: {caps: {history: 3000}}")
    agent = replying({SUMMARISE: [("fail", -32603, "over quota")], "turn": [("flood", 900)]})
    for number in range(6):
        agent.ask(f"turn-{number}")
    agent.ask(do(usage(95_000)))
    assert agent.ask("go").text == "You said: go"
    assert "turn-5" in scripted.context and "turn-0" not in scripted.context and "left out" in scripted.context
    assert "over quota" in events("notice")[-1]["text"]
    with pytest.raises(EngineError, match="over quota"):
        agent.command("/summarize")


def test_a_window_that_the_agent_fills_by_itself_is_not_rebuilt_again_and_again(agent, scripted):
    for _ in range(5):
        agent.ask(do(usage(95_000)))
    assert scripted.methods.count("session/new") == 2


def test_a_summary_serves_only_the_turns_that_it_covers(agent, scripted):
    assert "nothing to summarise" in agent.command("/summarize")
    for word in ("plum", "pear", "quince"):
        agent.ask(word)
    summary = re.search(r"summary-\w+", agent.command("/summarize --compact the fruit"))[0]
    assert "the fruit" in summary_calls(scripted)[0] and summary in agent.command("/summarize")
    agent.close()
    agent.ask("go")
    assert summary in scripted.context and "plum" not in scripted.context and len(summary_calls(scripted)) == 1
    agent.command("/branch turn 2")
    agent.ask("go")
    assert summary not in scripted.context and "plum" in scripted.context
    agent.command("/new")
    agent.ask("go")
    assert summary not in scripted.context


def test_characters_per_token_come_from_what_the_context_grew_by(agent):
    assert "128,000 tokens (assumed), 4.0 characters a token (assumed)" in agent.command("/status")
    for turn in range(3):
        agent.ask(do(("flood", 20_000), usage(30_000 + turn * 10_000, 200_000)))
    agent.close()
    assert "200,000 tokens, 2.0 characters a token (measured)" in agent.command("/status")


def test_blocks_are_sent_again_when_the_agent_may_have_lost_them(agent, scripted):
    agent.memory.promote("plum")
    for losing in (do(usage(60_000), usage(9000)), "/compact"):
        agent.ask("hi")
        agent.command(losing) if losing.startswith("/") else agent.ask(losing)
        assert scripted.context == ""
        agent.ask("hi")
        assert "plum" in scripted.context
    agent.memory.promote("pear")
    with pytest.raises(EngineError):
        agent.ask(do(("fail", -32603, "overloaded")))
    agent.ask("hi")
    assert "pear" in scripted.context


def test_lists_and_caps_choose_the_blocks(agent, scripted):
    write_file(identity() / "SOUL.md", "soul " * 200)
    write_file(identity() / "MEMORY.md", "plum notes")
    write_settings("budget:\n  allow: [persona_memory, tools]\n  deny: tools\n  caps: {identity: 200}")
    agent.ask("hi")
    assert "plum notes" in scripted.context and 10 < scripted.context.count("soul") < 40
    assert "run_python" not in scripted.context and "variables" not in scripted.context
    assert "identity block is cut from 999 to 200" in events("notice")[0]["text"]
    for setting, message in {
        "deny promoted": "every prompt needs",
        "allow recal": "Did you mean recall",
        "caps.recall 3": "100 or more",
        "window lots": "whole number of tokens",
    }.items():
        with pytest.raises(SettingsError, match=message):
            agent.command(f"/config budget.{setting}")


def test_compact_mode_keeps_identity_promoted_facts_and_the_interruption(agent, scripted):
    write_file(identity() / "SOUL.md", "soul " * 500 + "end")
    write_file(identity() / "MEMORY.md", "notes " * 500)
    agent.memory.promote("plum")
    agent.command("/config budget.window 8000")
    with pytest.raises(EngineError):
        agent.ask(do(("say", "half"), ("exit", 1, "bye")))
    agent.ask("go")
    assert all(words in scripted.context for words in ("soul " * 500 + "end", "plum", "Turn 1 failed"))
    assert scripted.context.count("notes ") < 100 and "<skill" not in scripted.context


def test_a_block_can_be_added(agent, scripted):
    weather = ["rain", "rain", "sun"]
    block("weather", order=5)(lambda scene, cap: weather.pop(0))
    try:
        contexts = [agent.ask("hi") and scripted.context for _ in range(3)]
    finally:
        del BLOCKS["weather"]
    assert "<context>\nrain" in contexts[0] and contexts[1] == "" and "earlier weather.)\nsun" in contexts[2]


def test_blocks_that_are_all_full_leave_the_sessions_within_the_window(agent, scripted):
    write_settings("budget.window: 16000")
    for name in ("SOUL.md", "MEMORY.md", *(f"skills/s{number}/SKILL.md" for number in range(40))):
        write_file(identity() / name, "word " * 5000)
    agent.command("/skill enable s1")
    for number in range(100):
        agent.memory.promote(f"Fact {number}: {'word ' * 30}")
    for _ in range(60):
        agent.ask(do(("flood", 1000)))
    sizes = Counter()
    for sent in scripted.received("session/prompt"):
        sizes[sent["sessionId"]] += sum(len(part["text"]) for part in sent["prompt"]) + 1000
    assert len(sizes) > 2 and max(sizes.values()) <= 16_000 * 4
    assert sum(each.share for each in BLOCKS.values()) <= 0.85


def test_a_summary_with_a_new_focus_reads_the_turns_again(agent, scripted):
    agent.ask("The boiler leaks")
    agent.command("/summarize")
    assert "turn 1 " in agent.command("/summarize plumbing") and "The boiler leaks" in scripted.context


def test_a_summary_names_the_background_work_of_its_turns(agent):
    agent.command("/subagent count the penguins")
    eventually(lambda: events("end"))
    agent.command("/summarize")
    assert events("summary")[0]["work"] == [events("work")[0]["id"]]
