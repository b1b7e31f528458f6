"""Whatever a parser of ours is given, the result is clean or a DiploidError."""

import hashlib
import json
import re
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import strategies as st
from support.fuzzing import damaged, fuzz, texts_of
from support.scripted import do, identity, write_file, write_settings

from diploid_kernel import Agent, rpc
from diploid_kernel.bridges.mesh.envelope import Envelope
from diploid_kernel.bridges.moo.terminal import Terminal
from diploid_kernel.bridges.twins import lines
from diploid_kernel.chat.commands import COMMANDS
from diploid_kernel.errors import DiploidError
from diploid_kernel.identity.persona import read_persona
from diploid_kernel.journal.turn import Turn
from diploid_kernel.masking import Masker
from diploid_kernel.notebook.options import FLAGS, parse_options
from diploid_kernel.replay.recording import Recording, Unreadable
from diploid_kernel.replay.store import SavedNotebook
from diploid_kernel.settings.layers import load_settings
from diploid_kernel.skills.skill import parse_skill
from diploid_kernel.views.markdown import transcript

SAMPLES = Path(__file__).with_name("samples")
SETTINGS = {
    "engine": ["one", "two"],
    "model": "m",
    "identity": "i",
    "approve": "all",
    "allow": [{"tool": "t", "kind": "read", "pattern": "*"}],
    "engines": {"own": {"command": "c", "env": {"A": "b"}}},
    "mcp": {"files": {"command": "c", "enabled": "yes"}},
    "memory": {"backend": "local", "embeddings": "no"},
    "budget": {"window": "8000", "compact": "on", "allow": ["a"], "caps": {"memory": "200"}},
    "budget.caps.skills": "300",
    "plugins": ["budget", {"mine.py": {"a": "b"}}],
    "work": {"cost": "0.5", "timeout": "3", "steps": "2"},
    "bridges": {"http": {"port": "0"}},
    "writable": ["a"],
    "record": "r.jsonl",
    "turn_timeout": "5",
}
YAML = (
    "model",
    "plugins",
    "bridges",
    "name",
    "triggers",
    ": ",
    "\n",
    "  ",
    "- ",
    "[",
    "]",
    "{",
    "}",
    "&a ",
    "*a",
    "? ",
)
YAML += ("!", "|", "---\n", ",", '"\\U99999999"', '"\\ud800"', '"\\0"', "%YAML 9", "\t", "#", "<<", ".py")
TEXT = {"type": "text", "text": "Hello."}
UPDATES = [
    {"sessionUpdate": "agent_message_chunk", "content": TEXT, "messageId": "m"},
    {"sessionUpdate": "agent_message_chunk", "content": {"type": "image", "mimeType": "image/png", "data": "AAAA"}},
    {"sessionUpdate": "agent_thought_chunk", "content": TEXT},
    {
        "sessionUpdate": "tool_call",
        "toolCallId": "c",
        "title": "Edit",
        "kind": "edit",
        "status": "pending",
        "rawInput": {"command": "ls"},
        "content": [{"type": "diff", "path": "a", "oldText": "a", "newText": "b"}, {"content": TEXT}],
        "locations": [{"path": "a"}],
    },
    {"sessionUpdate": "tool_call_update", "toolCallId": "c", "rawOutput": {"content": [TEXT]}},
    {"sessionUpdate": "plan", "entries": [{"content": "One", "status": "pending"}]},
    {"sessionUpdate": "usage_update", "used": 10, "size": 9000, "cost": {"amount": 0.1, "currency": "USD"}},
    {"sessionUpdate": "available_commands_update", "availableCommands": [{"name": "a", "description": "b"}]},
    {"sessionUpdate": "config_option_update", "configOptions": [{"id": "model", "options": [{"value": "v"}]}]},
]
RESPONSE = {"stopReason": "end_turn", "usage": {"inputTokens": 5, "outputTokens": 6, "cachedReadTokens": 1}}


def sample(name):
    return [json.loads(line) for line in (SAMPLES / name).read_text().splitlines() if line]


def json_lines(values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def saved(text):
    return text.encode(errors="surrogatepass")


@fuzz(damaged(SETTINGS).map(json.dumps) | texts_of(*YAML), examples=100)
def test_settings(workplace, text):
    write_settings(saved(text), workplace)
    write_settings(saved(text))
    with suppress(DiploidError):
        assert load_settings(workplace, {}).turn_timeout > 0


@fuzz(texts_of("# Name", "## Context", "## Verb Mapping", "\n", "- ", "->", "[a](", ".md)", "%00", "```", "==", "**"))
def test_personas(workplace, text):
    write_file(workplace / "SOUL.md", saved(text))
    with suppress(DiploidError):
        assert all(intent and command for intent, command in read_persona(workplace).verbs)


@fuzz(texts_of(*YAML))
def test_skills(front):
    with suppress(DiploidError):
        skill = parse_skill(f"---\n{front}\n---\nDo it.", "tidy/SKILL.md", "chat")
        assert skill.is_called_by(f"/{skill.name}")


@fuzz(damaged(sample("journal-1.jsonl")), examples=15)
def test_journals(scripted, events):
    name = uuid.uuid4().hex
    write_file(identity() / "chats" / f"{name}.jsonl", json_lines(events))
    with suppress(DiploidError), Agent(chat=name) as agent:
        for line in ("/status", "/sessions", "/metrics", "/history", "/export a.md", "/export a.ipynb"):
            agent.command(line)
        assert agent.ask(do(("say", "Still here."))).text == "Still here."


@fuzz(st.sampled_from([each["recording"] for each in sample("recordings-1.jsonl")[1:]]).flatmap(damaged))
def test_recordings_with_a_matching_id(recording):
    content = {name: value for name, value in recording.items() if value and name not in ("version", "id", "signature")}
    recording["id"] = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
    with suppress(Unreadable):
        turn = Turn(1, 1, "", 0)
        for part in Recording.read(recording).parts:
            turn.apply(part)
        assert transcript([turn])


@fuzz(damaged(json.loads((SAMPLES / "recording-1.ipynb").read_text())))
def test_notebooks(workplace, notebook):
    if read := SavedNotebook.read(write_file(workplace / "book.ipynb", json.dumps(notebook))):
        read.keep_recordings(workplace)
        assert all(isinstance(cell.source, str) for cell in read.by_id.values())


@fuzz(damaged([{"role": role, "content": "Hello."} for role in ("user", "assistant", "system", "user")]), examples=20)
def test_transcripts(agent, workplace, messages):
    write_file(workplace / "old.jsonl", json_lines(messages))
    with suppress(DiploidError):
        assert "Imported" in agent.command("/import old.jsonl")
        agent.command("/export old.md")


@fuzz(texts_of(*FLAGS, "name", "list[int]", "--as=", "--", "-", "-o=", "'a b'", joint=" ", longest=6), examples=100)
def test_magic_options(line):
    with suppress(DiploidError):
        name = parse_options(line).name
        assert name is None or name.isidentifier()


@pytest.mark.parametrize("name", sorted(COMMANDS))
@fuzz(st.data(), examples=8)
def test_commands(agent, monkeypatch, tmp_path, name, data):
    """No word is a program, an address, a bridge or a path outside the test's folder."""
    monkeypatch.setenv("PATH", str(tmp_path / "no programs"))
    monkeypatch.setenv("HOME", str(tmp_path))
    words = re.findall(r"[a-z-]{2,}", COMMANDS[name].arguments)
    words += ["1", "2", "r", "a.md", "@a", "a=1", "a:", ";", "10m", "25:61", '"* * * * *"', "budget", "turn_timeout"]
    argument = data.draw(texts_of(*words, joint=" ", longest=5))
    with suppress(DiploidError):
        agent.command("/room new r") if name == "room" else None
    with suppress(DiploidError):
        assert isinstance(agent.command(f"/{name} {argument}"), str)


@fuzz(st.sampled_from(UPDATES).flatmap(damaged), st.just(RESPONSE) | damaged(RESPONSE), examples=60)
def test_acp_updates_spoil_neither_the_turn_nor_the_chat(agent, caplog, update, response):
    reply = agent.ask(do(("update", update), ("say", " The end."), ("respond", response)))
    assert reply.text.endswith(" The end.")
    assert reply._repr_markdown_() and agent.command("/status") and agent.command("/metrics")
    assert not caplog.records


@fuzz(damaged({"jsonrpc": "2.0", "id": "x", "method": "a", "params": {"a": 1}, "error": {"code": 1}}), examples=60)
def test_json_rpc_lines_do_not_hide_those_after_them(agent, caplog, message):
    assert agent.ask(do(("raw", json.dumps(message)), ("say", "Heard."))).text == "Heard."
    assert not caplog.records


@fuzz(st.binary())
def test_json_rpc_bytes(line):
    assert isinstance(rpc.decode(line), dict | None)


@fuzz(texts_of("password", "key", "=", ": ", "sk-", "eyJ", "://", "a:", "@", "hunter2hunter2", "A1" * 12, "."))
def test_masking(text):
    assert "hunter2hunter2" not in Masker([("MY_KEY", "hunter2hunter2")]).data(text)


@fuzz(texts_of("[from:a]", "[to:b]", "[id:1]", "[v:1]", "[action:do]", "[reply:", "[ref:", "]", "[", "[mesh-dsn]"))
def test_mesh_envelopes(text):
    with suppress(ValueError):  # which the webhook answers with status 400
        envelope = Envelope.parse(f"[mesh][from:a][to:b][id:1]{text}")
        assert Envelope.parse(str(envelope)) == envelope


@fuzz(damaged(lines.sealed(lines.compose("tool_request", "a", "b", request_id="1", tool="t", params={"a": 1}))))
def test_twin_lines(line):
    with suppress(ValueError):  # with which the line is set aside
        lines.check_shape(line)
        lines.check_signature(line, None, "nothing")
        assert lines.identity(line) and lines.age(line) >= 0 and isinstance(lines.text_of(line), str)


@fuzz(st.lists(st.sampled_from([b"\xff", b"\xfa", b"\xf0", b"\xf9", b"\xfb", b"\n", b"\r", b"a", b"\xc3", b"\x1b[1m"])))
def test_the_moo_terminal_reads_pieces_as_the_whole(pieces):
    terminal = Terminal()
    assert [line for piece in pieces for line in terminal.feed(piece)] == list(Terminal().feed(b"".join(pieces)))
