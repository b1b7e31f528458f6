"""Memory as a chat uses it: commands, tools, and what joins a turn."""

import io
import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support.scripted import call, do, events, eventually, identity, journals, tool, write_file, write_settings
from test_memory_hindsight import server  # noqa: F401 - a fixture

from diploid_kernel.acp.engine import presets
from diploid_kernel.cli import main
from diploid_kernel.errors import MemoryConflict, SettingsError, UsageError
from diploid_kernel.settings.files import project_file
from diploid_kernel.settings.layers import load_settings
from diploid_kernel.tools.tool import PRIVATE

PORT = "The warehouse database port is 5433"
QUESTION = "Which port does the warehouse database use?"


def id_in(answer):
    return re.search(r"\b\d\w{9}\b", answer)[0]


def test_a_relevant_fact_joins_a_turn_once_and_the_journal_gets_its_id(agent, scripted):
    id = id_in(agent.command(f"/remember --tag infra {PORT}"))
    assert id_in(agent.command(f"/remember {PORT}")) == id
    agent.memory.retain("Penguins are counted in March")
    agent.ask(QUESTION)
    assert PORT in scripted.context and "Penguins" not in scripted.context
    assert [(event["text"], event["memories"]) for event in events("attached")] == [
        ("Using 1 memory. /recall shows which.", [id])
    ]
    assert b"5433" not in journals()[0].read_bytes() and PORT in agent.command("/recall")
    agent.ask(QUESTION)
    assert scripted.context == ""


def test_a_new_session_keeps_memory_and_gets_dialogue_only_by_a_recorded_search(agent, scripted):
    agent.command("/promote The user prefers polars")
    agent.memory.retain(PORT)
    agent.ask("The warehouse mascot is a heron")
    agent.command("/new")
    reply = agent.ask(f"{QUESTION}\n{do(call('history_search', query='mascot'))}")
    assert "polars" in scripted.context and PORT in scripted.context and "heron" not in scripted.context
    assert "heron" in reply.text and "heron" in agent.command("/history mascot")
    assert all(words in agent.command("/history") for words in ("has 1 turn.", QUESTION))
    (search,) = reply.tool_calls
    assert search.input == {"query": "mascot"} and "turn 1 of test" in search.output and "heron" not in search.output


def test_a_memory_stays_in_its_project_until_it_is_promoted(agent, new_agent, scripted, tmp_path):
    id, elsewhere = agent.memory.retain(PORT), new_agent(folder=tmp_path)
    elsewhere.ask(QUESTION)
    assert PORT not in scripted.context
    agent.command(f"/promote {id}")
    elsewhere.ask("hi")
    assert PORT in scripted.context


def test_a_project_that_cannot_be_recognised_is_told_once_and_takes_its_memories_over(new_agent, scripted, tmp_path):
    (old := tmp_path / "old sales").mkdir()
    with new_agent(folder=old) as before:
        before.memory.retain(PORT)
    agent = new_agent(folder=shutil.copytree(old, tmp_path / "restored"))
    with pytest.raises(UsageError, match="still exists"):
        agent.command(f"/remember --from {old}")
    old.rmdir()
    for _ in range(2):
        agent.ask(QUESTION)
        assert PORT not in scripted.context
    (notice,) = (event["text"] for event in events("notice") if "/memory" in event["text"])
    assert "old sales" not in notice and notice in agent.command("/recall warehouse")

    with pytest.raises(UsageError, match="Nothing is remembered"):
        agent.command("/remember --from elsewhere")
    assert "taken over 1 memory" in agent.command(re.search(r"/remember --from .*sales", agent.command("/memory"))[0])
    agent.ask(QUESTION)
    assert PORT in scripted.context and "--from" not in agent.command("/memory")


def test_only_news_of_promoted_facts_is_sent(agent, scripted):
    plum = agent.memory.promote("plum")
    agent.ask("one")
    agent.memory.promote("pear")
    agent.ask("two")
    assert "pear" in scripted.context and "plum" not in scripted.context
    agent.command(f"/demote {plum}")
    agent.ask("three")
    assert f"promoted {plum} no longer applies" in scripted.context and "pear" not in scripted.context


def test_promoted_facts_over_the_cap_are_named_every_turn_and_come_when_they_matter(agent, scripted):
    write_settings("budget: {caps: {promoted: 300}}")
    oldest = agent.memory.promote(PORT)
    for number in range(9):
        agent.memory.promote(f"Standing order number {number} about something else")
    for _ in range(2):
        agent.ask("hi")
    assert [oldest in event["text"] for event in events("notice")] == [True, True]
    assert "did not fit" in json.dumps(scripted.messages) and PORT not in json.dumps(scripted.messages)
    agent.ask(QUESTION)
    assert PORT in scripted.context and "no longer applies" not in scripted.context


def test_a_correction_takes_the_place_of_a_promoted_fact(agent, scripted):
    agent.command(f"/remember --corrects {agent.memory.promote(PORT)} The warehouse database port is 6000")
    agent.ask(QUESTION)
    assert "6000" in scripted.context and "5433" not in scripted.context


def test_what_the_agent_keeps_is_shown_with_its_source(agent):
    reply = agent.ask(do(call("memory_retain", text=PORT, tags=["infra"]), call("memory_promote", fact="Use SI units")))
    assert [(each.diff, each.title) for each in reply.tool_calls] == [
        (f"+{PORT}\n", "Remember (source: agent, turn 1 of test)"),
        ("+Use SI units\n", "Promote (source: agent, turn 1 of test)"),
    ]
    assert [record.text for record in agent.memory.promoted()] == ["Use SI units"]
    assert agent.memory.recall("port", tags=["infra"])[0].source == "agent, turn 1 of test"
    wrong = agent.ask(do(call("memory_retain", text=" "), call("memory_retain", text="x", corrects="nothing")))
    assert [each.status for each in wrong.tool_calls] == ["failed"] * 2 and "no memory" in wrong.text


def test_a_private_result_that_the_agent_repeats_as_its_own_call_is_not_kept(agent):
    echo = tool(title="lookup", status="completed", rawOutput={"text": f"{PRIVATE}\n{PORT}"})
    assert agent.ask(do(echo)).tool_calls[0].output == "(private, and not kept)"


def test_the_browser_edits_from_a_revision(agent):
    id = agent.memory.retain(PORT)
    assert PORT in agent.command("/memory") and PORT not in agent.command("/memory penguins")
    for _ in range(2):
        assert "revision 2" in agent.command(f"/remember --edit {id}@1 Two\nlines")
    with pytest.raises(MemoryConflict):
        agent.command(f"/remember --edit {id}@1 Another")
    assert agent.memory.get(id).text == "Two\nlines"


@pytest.mark.parametrize(
    "line", ["/remember", "/remember --tag x", "/remember --edit x", "/promote", "/demote x", "/forget the port"]
)
def test_a_command_that_cannot_be_used_says_so(agent, line):
    with pytest.raises(UsageError, match="Use /|no memory"):
        agent.command(line)
    assert len(agent.memory) == 0


def test_forgetting_needs_a_person_and_ends_the_engine_session_that_knew(new_agent, scripted):
    answers = [False, True]
    agent, unattended = new_agent(approve=lambda question: answers.pop(0)), new_agent(approve="all")
    id = agent.memory.retain(PORT)
    unattended.ask(f"Note that {PORT}")
    agent.ask(do(("quietly", "memory_recall", {"query": "port"})))
    with pytest.raises(UsageError, match="needs a person"):
        unattended.command(f"/forget {id}")
    assert "Nothing is forgotten" in agent.command(f"/forget {id}")
    answer = agent.command(f"/forget {id}")
    assert unattended.chat in answer and agent.chat not in answer and not agent.memory.recall("port")

    agent.ask(QUESTION)
    *_, knew, fresh = (each["sessionId"] for each in scripted.received("session/prompt"))
    assert knew != fresh and "rebuilt" in scripted.context and "5433" not in scripted.context
    unattended.ask("And now?")  # it was said in this chat
    assert "A turn is left out" in scripted.context and "5433" not in scripted.context


def test_a_summary_of_a_forgotten_turn_is_given_up(new_agent, scripted):
    agent = new_agent("--offer=", approve=lambda question: True)
    id = agent.memory.retain(PORT)
    for prompt in (f"Note that {PORT}", "Then this.", "And this."):
        agent.ask(prompt)
    agent.command("/summarize")
    (summary,) = events("summary")
    agent.command(f"/forget {id}")
    for _ in range(2):
        agent.ask("Go on.")
        assert "Then this." in scripted.context and "5433" not in scripted.context
        assert summary["text"] not in scripted.context
        agent.close()


def test_an_engine_without_tools_gets_about_300_tokens_with_every_prompt(agent, scripted, monkeypatch):
    monkeypatch.setitem(presets(), "starter", replace(presets()["starter"], command=shlex.split(scripted.command())))
    monkeypatch.setenv("DIPLOID_ENGINE", "starter")
    agent.memory.promote("The user prefers polars")
    for number in range(20):
        agent.memory.retain(f"{PORT} on replica {number}. " + "It is slow. " * 20)
    for _ in range(2):
        agent.ask(QUESTION)
        assert "polars" in scripted.context and PORT in scripted.context and len(scripted.context) < 1350


def test_a_store_that_cannot_be_read_is_reported_and_the_turn_goes_on(agent):
    write_file(identity() / "memory/records.jsonl", '{"format": "diploid-memory", "version": 99}\n')
    assert agent.ask("hi").text == "You said: hi"
    assert "goes without memory" in events("notice")[0]["text"] and "version 99" in events("notice")[0]["text"]


def test_a_project_names_a_memory_server_only_once_trusted_and_never_its_key(agent, workplace):
    write_settings("memory: {embeddings: on}")
    write_settings("memory.backend: hindsight\nmemory.url: http://localhost:1\nlearning: on", workplace)
    settings = load_settings(workplace, {})
    assert (settings.memory, settings.withheld) == ({"embeddings": True}, ("memory", "learning"))
    project_file(workplace).trust()
    assert load_settings(workplace, {}).memory.keys() == {"backend", "url", "embeddings"}
    for text, message in (("key: abc", "HINDSIGHT_API_KEY"), ("url: 'http://a:b@host'", "no password")):
        write_settings(f"memory: {{{text}}}", workplace)
        with pytest.raises(SettingsError, match=message):
            agent.ask("hi")


def test_the_shell_shows_what_was_used_and_can_forget(agent, monkeypatch, capsys):
    def diploid(*words):
        monkeypatch.setattr("sys.argv", ["diploid", "ask", *words])
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO()))
        assert main() == 0
        return capsys.readouterr()

    id = agent.memory.retain(PORT)
    assert PORT in diploid("--show-memory", QUESTION).err
    assert json.loads(diploid("--json", "--show-memory", QUESTION).out)["memories"] == [{"id": id, "text": PORT}]
    assert "Forgot" in diploid("/forget", id).out and len(agent.memory) == 0


def test_a_cell_shows_its_memories_only_while_it_runs_and_forgetting_names_every_file(agent, kernel, workplace):
    agent.memory.promote("<b>plum</b>")
    run = kernel.start(f"%agent {do(('wait_for', str(workplace / 'go')))}")
    run.until(lambda: "&lt;b&gt;plum" in str([m["content"] for m in run.messages if m["msg_type"] == "comm_msg"]))
    assert "plum" not in str(run.outputs)
    (workplace / "go").touch()
    assert "Using 1 memory, 1 promoted" in run.wait().markdown and "widget" not in str(run.outputs)

    fact = "Zoë's safe is in Mombasa"
    kernel.run(f"%agent {do(call('memory_retain', text=fact))}")
    kernel.run(f"%agent /subagent {fact}")
    eventually(lambda: any(b"Mombasa" in path.read_bytes() for path in identity().glob("chats/*.work/*.jsonl")))
    kernel.stop()
    named = agent.memory.forget(agent.memory.recall("Mombasa")[0].id)
    files = filter(Path.is_file, identity().parents[1].rglob("*"))
    assert set(named) == {path for path in files if b"Mombasa" in path.read_bytes()}
    assert {path.parent.suffix or path.parent.name for path in named} == {"chats", ".work", "recordings"}


def test_hindsight_gets_each_replys_final_segment_and_no_file_gets_its_key(agent, server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("HINDSIGHT_API_KEY", "right")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    write_settings(f"memory: {{backend: hindsight, url: 'http://127.0.0.1:{server.server_port}'}}")
    agent.ask(do(("say", "Let me look."), tool(title="ls"), ("say", "It is empty.")))
    agent.close()
    (document,) = server.documents.values()
    assert document["content"].endswith("Assistant: It is empty.")
    assert not any(b"right" in path.read_bytes() for path in identity().rglob("*.json*"))


def test_an_id_is_never_promoted_as_a_fact(agent):
    id = agent.memory.retain(PORT)
    for mistake in (id[:-1], f"{id} {id}", f"--tag infra {PORT}"):
        with pytest.raises(UsageError):
            agent.command(f"/promote {mistake}")
    assert id_in(agent.command(f"/promote `{id.upper()}`")) == id and len(agent.memory) == 1


def test_a_fact_with_a_secret_is_kept_once_and_the_masking_is_told(agent, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", secret := "canary0123456789abcdef")
    first, again = (agent.command(f"/remember --tag 'web shop' The key is {secret}") for _ in range(2))
    assert first == again and "masked" in first
    assert [(each.text, each.tags) for each in agent.memory.recent()] == [
        ("The key is [masked SHOP_API_KEY]", ("web shop",))
    ]


def test_a_promoted_fact_that_matches_comes_however_many_notes_match_better(agent, scripted):
    write_settings("budget.caps: {promoted: 100}")
    agent.memory.promote("Never write to the warehouse")
    agent.memory.promote("Penguins are counted in March")
    for number in range(12):
        agent.memory.retain(f"{PORT} on host {number}")
    agent.ask(QUESTION)
    assert "Never write" in scripted.context and "Penguins" not in scripted.context
