"""The twins bridge against twin-protocol."""

import base64
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from real_mesh import serving
from support.environments import ROOT, environment
from support.loopback import LOOPBACK, free_port
from support.peers import double, ours, set_aside, start
from support.scripted import call, do, eventually

VERSION = "0.1.0"
PROGRAM = Path(__file__).with_name("real_twin.py")

pytestmark = [pytest.mark.interop, pytest.mark.timeout(600)]


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch, programs):
    """In place of the agents' one. The bridge finds ada's key where twin-protocol has put it."""
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture(scope="module")
def programs():
    return environment(
        ROOT / ".cache" / f"twin-protocol-{VERSION}", f"twin-protocol=={VERSION}", "jsonschema", "cryptography"
    )


@pytest.fixture
def run(programs, tmp_path):
    return lambda program, *words: subprocess.check_output([programs / program, *words], env={"HOME": str(tmp_path)})


@pytest.fixture
def ada(run):
    def tell(*words):
        return json.loads(run("python", PROGRAM, json.dumps(words)))

    tell("start")
    return tell


@pytest.fixture
def agent(new_agent):
    (agent := new_agent(approve="all")).tool(double)
    return agent


@pytest.mark.parametrize("version", ["0.2", "0.1"])
def test_each_side_verifies_all_four_kinds_of_the_others_lines(agent, scripted, ada, run, version):
    peers = {"ada": {"signs": "envelope"}}
    _, key = start(agent, "twins", peers=peers, tools="double", approve="all", signature=version)
    ada("write", version, "state_update", {"state": {"phase": "prêt", "tools_exposed": ["file.read"]}})
    ada("write", version, "message", {"payload": {"text": "héllo"}})
    ada("write", version, "tool_request", {"tool": "double", "params": {"number": 21}})
    assert eventually(lambda: ours("tool_result"))[0]["result"]["text"].strip() == "42"
    eventually(lambda: ours("message"))
    assert "prêt" in (listing := agent.command("/bridge twins peers")) and "file.read" in listing

    with ThreadPoolExecutor() as pool:
        reply = pool.submit(agent.ask, do(call("twins_call", agent="ada", tool="file.read", params={"path": "é"})))
        (request,) = eventually(lambda: ours("tool_request"))
        result = {"request_id": request["request_id"], "tool": "file.read", "result": {"content": "Zoë"}}
        ada("write", version, "tool_result", result)
        assert '{"content": "Zoë"}' in reply.result().text

    verdict = ada("verify", version, base64.b64decode(key).hex())
    assert sorted(verdict["valid"]) == ["message", "state_update", "tool_request", "tool_result"]
    assert verdict["lines"] == 4 and "You said: [ada] héllo" in verdict["texts"] and not set_aside()
    run("twins", "validate", "outbox.jsonl")


def test_by_default_only_what_twin_protocol_signs_is_taken(agent, scripted, ada):
    start(agent, "twins", peers="ada")
    ada("write", "0.1", "message", {"text": "beside the payload"})
    ada("write", "0.1", "message", {"payload": {"text": "in the payload"}})
    eventually(lambda: ours("message"))
    assert scripted.prompts == ["[ada] in the payload"] and "signs: envelope" in set_aside()[0]["reason"]


def test_the_board_that_twins_init_makes(agent, run):
    run("twins", "init", "shared")
    start(agent, "twins", file="shared/outbox.jsonl")
    agent.command("/bridge twins assign ada check March")
    board = json.loads(Path("shared/shared_cognition.json").read_text())
    assert (board["session_id"], board["active_tasks"][0]["subtasks"][0]["desc"]) == ("shared", "check March")


def test_tools_are_called_each_way_over_http(agent, ada, programs, tmp_path, monkeypatch):
    monkeypatch.setenv("DIPLOID_TWINS_KEY", "open-sesame")
    port = free_port()
    with serving([str(programs / "python"), str(PROGRAM), json.dumps(["serve", port])], port, tmp_path):
        peers = {"ada": {"url": f"http://{LOOPBACK}:{port}/twins", "signs": "nothing"}}
        url, _ = start(agent, "twins", port=0, peers=peers, tools="double", approve="all")
        text = agent.ask(
            do(call("twins_peers"), call("twins_call", agent="ada", tool="say", params={"word": "é"}))
        ).text
    assert "shell.run" in text and '{"stdout": "notebook say é"}' in text
    assert ada("ping", f"{url}?key=open-sesame")["type"] == "pong"
    signed = ada("send", url, "0.2", "tool_request", {"tool": "double", "params": {"number": 2}})
    with_key = ada("request", f"{url}?key=open-sesame", "double", {"number": 3}, "r1", "ada")
    assert [answer["result"]["text"].strip() for answer in (signed, with_key)] == ["4", "6"]
    assert ada("request", url, "double", {"number": 3}, "r2", "ada")["type"] == "error"
