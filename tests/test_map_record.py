"""`record=`: a second run does only what is missing."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.rows import costing, engines, row, texts
from support.scripted import do, eventually, identity, tool, write_file, write_settings

from diploid_kernel.errors import ReplayError

FILE = Path("rows.jsonl")
SAMPLE = Path(__file__).with_name("samples") / "rows-1.jsonl"


def unique(label):
    return f"{label}\n{do(('unique',))}"


def replayed(replies):
    return [reply.replayed for reply in replies]


def test_rows_are_known_by_prompt_and_occurrence(agent, scripted):
    a, b, again = texts(agent.map(map(unique, "aba"), record=FILE))
    assert a != again
    second = agent.map(map(unique, "bcaaa"), record=FILE)
    assert replayed(second) == [True, False, True, True, False] and len(scripted.prompts) == 5
    assert [second[position].text for position in (0, 2, 3)] == [b, a, again]
    heard = len(scripted.messages)
    assert texts(agent.map(map(unique, "bcaaa"), record=FILE)) == texts(second) and len(scripted.messages) == heard


def test_failed_and_unstarted_rows_are_what_is_missing(agent, scripted):
    prompts = [do(("fail", -32603, "busy")), row("a", costing(1)), row("b", costing(1))]
    agent.map(prompts, workers=1, record=FILE, max_cost=1)
    second = agent.map(prompts, workers=1, record=FILE, max_cost=1)
    assert scripted.prompts[2:] == [prompts[0], prompts[2]] and texts(second) == ["", "a", "b"]
    assert second[1].usage.cost is None


def test_another_type_model_engine_or_identity_asks_again(new_agent, scripted):
    def is_replayed(output=int, **arguments):
        (reply,) = new_agent(**arguments).map([row("7")], output, record=FILE)
        assert type(reply.value) is output
        return reply.replayed

    write_settings(json.dumps({"engines": {"other": {"command": scripted.command()}}}))
    changes = [{"model": "large"}, {}, {"output": float}, {"engine": "other"}, {"identity": "ada"}]
    assert [is_replayed(**change) for change in changes] == [False] * 5
    assert [is_replayed(**change) for change in changes] == [True] * 5
    new_agent().memory.promote("It is raining.")
    assert is_replayed()
    write_file(identity() / "SOUL.md", "Be harsh.")
    assert not is_replayed()


def test_someone_with_no_agent_gets_the_authors_rows(new_agent, monkeypatch, tmp_path):
    write_file(identity() / "SOUL.md", "Be harsh.")
    first = new_agent(model="large").map([unique("a")], record=FILE)
    monkeypatch.setenv("DIPLOID_HOME", str(tmp_path / "theirs"))
    monkeypatch.delenv("DIPLOID_ENGINE")
    for engine in (None, "no-such-agent"):
        (reply,) = new_agent(engine=engine).map([unique("a")], record=FILE)
        assert (reply.text, reply.model) == (first[0].text, "large")
    assert "harsh" not in FILE.read_text()


def test_a_file_that_the_agent_read_is_an_input(agent, workplace):
    path = write_file(workplace / "a.txt", "one")
    prompts = [row("ok", tool(title="Read", status="completed", locations=[{"path": str(path)}]))]
    first, second = (agent.map(prompts, record=FILE)[0] for _ in range(2))
    assert second.replayed and second.tool_calls == first.tool_calls != []
    path.write_text("two")
    assert replayed(agent.map(prompts, record=FILE)) == [False]


def test_the_replay_setting(agent, scripted, monkeypatch):
    (first,) = texts(agent.map([unique("a")], record=FILE))
    (second,) = texts(agent.map([unique("a")], record=FILE, fresh=True))
    monkeypatch.setenv("DIPLOID_REPLAY", "off")
    (third,) = texts(agent.map([unique("a")], record=FILE))
    assert len({first, second, third}) == 3
    monkeypatch.setenv("DIPLOID_REPLAY", "only")
    heard, content = len(scripted.messages), FILE.read_bytes()
    assert texts(agent.map([unique("a")], record=FILE)) == [third]
    with pytest.raises(ReplayError, match="1 row of 2 from rows.jsonl; the first is row 1"):
        agent.map(map(unique, "ab"), record=FILE)
    with pytest.raises(ReplayError, match="without record="):
        agent.map([unique("a")])
    assert (len(scripted.messages), FILE.read_bytes()) == (heard, content)


def test_the_agents_own_record_holds_turns_and_rows(new_agent):
    def run():
        agent = new_agent(record=FILE)
        return [agent.ask(unique("a")), *agent.map([unique("a")]), agent.ask(unique("b"))]

    first, second = run(), run()
    assert texts(first) == texts(second) and len(set(texts(first))) == 3 and all(replayed(second))


def test_no_secret_reaches_the_file(agent, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", from_environment := "tr0ub4dor-and-3")
    monkeypatch.setattr(sys.modules["__main__"], "db_password", in_variable := "c0rrect-h0rse", raising=False)
    for secret in (from_environment, in_variable):
        prompts = [row(secret, tool(title=f"curl {secret}"))]
        assert agent.map(prompts, record=FILE)[0].text.startswith("[masked")
        for _ in range(2):  # a masked value must not pass for the real one
            assert agent.map(prompts, str, record=FILE)[0].value == secret
        assert secret not in FILE.read_text()


def test_a_kill_loses_no_finished_row(agent, scripted, workplace):
    prompts = [row("a"), row("b"), row("c", ("wait_for", str(workplace / "gate")))]
    code = f"from diploid_kernel import Agent; Agent().map({prompts!r}, workers=1, record='{FILE}')"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        try:
            eventually(lambda: len(scripted.prompts) == 3)
        finally:
            process.kill()
    eventually(lambda: not engines(scripted))
    (workplace / "gate").touch()
    assert replayed(agent.map(prompts, record=FILE)) == [True, True, False]


@pytest.mark.parametrize(
    ("harm", "kept"),
    [
        (lambda data: b"\xef\xbb\xbf" + data.strip().replace(b"\n", b"\r\n") + b"\r\n", [True, True]),
        (lambda data: data[:-9], [True, False]),
        (lambda data: data[:12], [False, False]),
        (lambda data: data.replace(b'"text":"a"', b'"text":7'), [False, True]),
        (lambda data: data.replace(b'{"version":1,', b'{"version":2,', 1), [False, True]),
    ],
)
def test_a_harmed_file_gives_what_it_can_and_is_mended(agent, harm, kept):
    prompts = [row("a"), row("é")]
    agent.map(prompts, workers=1, record=FILE)
    FILE.write_bytes(harm(FILE.read_bytes()))
    assert replayed(agent.map(prompts, record=FILE)) == kept
    last = agent.map(prompts, record=FILE)
    assert all(replayed(last)) and texts(last) == ["a", "é"]


@pytest.mark.parametrize("content", ["a,b\n1,2\n", '{"format":"diploid-recordings","version":2}\n'])
def test_a_file_that_cannot_be_used_is_refused_before_anything_is_spent(agent, scripted, content):
    FILE.write_text(content)
    for fresh in (False, True):
        with pytest.raises(ReplayError, match="not a file of recordings"):
            agent.map(["hi"], record=FILE, fresh=fresh)
    with pytest.raises(ReplayError, match="Cannot write"):
        agent.map(["hi"], record=FILE / "inside.jsonl")
    assert FILE.read_text() == content and not scripted.messages


def test_version_1(agent, monkeypatch):
    monkeypatch.setenv("DIPLOID_REPLAY", "only")
    assert texts(agent.map(["Hello, café"], record=SAMPLE)) == ["You said: Hello, café"]
    assert agent.map([row("7", tool(title="Count"))], int, record=SAMPLE)[0].value == 7
