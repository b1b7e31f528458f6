"""The HTTP bridge, and what holds for every message from outside."""

import os
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import scripted as journal
from support.scripted import call, do, eventually, python, replies, shell_call, write_file, write_settings
from support.service import KEY, client_for, events

from diploid_kernel.bridges import hub
from diploid_kernel.errors import BridgeError, SettingsError

PLUGIN = """
from diploid_kernel.plugins import Plugin, command

class Mine(Plugin):
    @command
    def wipe(self):
        return "wiped"
"""


@pytest.fixture
def start(agent, monkeypatch):
    def start(options="", settings=""):
        monkeypatch.setenv("DIPLOID_API_KEY", KEY)
        write_settings(f"{settings}\nbridges:\n  http: {{port: 0, {options}}}")
        return client_for(agent.command("/bridge start http"))

    return start


@pytest.fixture
def http(start):
    return start()


def say(http, message, **more):
    response = http.post("/chat", json={"message": message, **more})
    assert response.status_code == 200, response.text
    return response.json()


def test_every_path_needs_the_key_and_one_is_made_if_none_is_set(agent):
    write_settings("bridges: {http: {port: 0}}")
    status = agent.command("/bridge start http")
    key_file = Path(os.environ["DIPLOID_HOME"], "api.key")
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600 and key_file.read_text().strip() not in status
    assert (
        "127.0.0.1" in status
        and client_for(status, key_file.read_text().strip()).get("/health").json()["status"] == "ok"
    )
    for path in ("/health", "/metrics", "/turns", "/rooms/x/events"):
        assert [client_for(status, key).get(path).status_code for key in ("", "wrong")] == [401, 403]
    assert client_for(status, "wrong").post("/chat", json={"message": "hi"}).status_code == 403


def test_a_bridge_is_off_until_started_and_a_project_cannot_set_one_up_untrusted(agent, workplace):
    assert "not set up" in agent.command("/bridge")
    write_settings("bridges: {http: {port: 0, prot: 1}}")
    project = write_settings("bridges: {http: {port: 0}}", workplace)
    for problem in ("not trusted", "Did you mean port"):
        assert problem in agent.command("/bridge")
        with pytest.raises(SettingsError, match=problem):
            agent.command("/bridge start http")
        project.unlink(missing_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        write_settings(f"bridges: {{http: {{port: {taken.getsockname()[1]}}}}}")
        with pytest.raises(BridgeError, match="Choose another port"):
            agent.command("/bridge start http")


def test_chat_and_the_paths_of_diploid_agent(http, agent, scripted):
    reply = say(http, "hello", chat_id=42, reply_to="earlier\nwords", sender="ana")
    assert reply["reply"] == "You said: > earlier\n> words\n\nhello" and reply["turn_number"] == 1
    assert {"notice", "continuation", "dispatch_id", "session_id", "session_number", "metrics", "transient"} < {*reply}
    assert "ana via http" in scripted.context and journal.events("prompt")[0]["sender"] == "ana via http"
    assert http.post("/switch-model", json={"chat_id": "42", "model": "large", "in_place": True}).status_code == 200
    assert say(http, do(("selection",)), chat_id="42")["reply"].startswith("large")
    assert "Session" in http.post("/command", json={"chat_id": "42", "command": "/status"}).json()["reply"]

    with ThreadPoolExecutor() as pool:
        slow = pool.submit(say, http, do(("say", "Half"), ("sleep", 100)), chat_id="42")
        eventually(lambda: any(turn["reply"] == "Half" for turn in http.get("/turns?chat_id=42").json()["turns"]))
        assert "has stopped" in http.post("/stop", json={"chat_id": "42"}).json()["reply"]
        assert slow.result()["stop_reason"] == "cancelled"
    assert "Continue from" in http.post("/continue", json={"chat_id": "42"}).json()["reply"]

    dispatch = http.post("/dispatch", json={"chat_id": "a/b", "context": "The build."}).json()["dispatch_id"]
    assert "it passed" in http.post("/continue", json={"dispatch_id": dispatch, "result": "it passed"}).json()["reply"]
    assert http.post("/continue", json={"dispatch_id": dispatch, "result": "again"}).status_code == 409
    assert http.post("/continue", json={"dispatch_id": "dispatch-9", "result": "x"}).status_code == 404

    say(http, "for the notebook")
    assert "for the notebook" in agent.command("/history")
    assert 'diploid_turns_total{bridge="http",ending="cancelled"} 1\n' in http.get("/metrics").text


def test_errors_have_real_status_codes(http, new_agent, scripted):
    new_agent(chat="taken").ask("mine")
    for status, body in (
        (400, {}),
        (400, {"message": 5}),
        (400, {"message": " "}),
        (400, {"message": "hi", "chat_id": ["x"]}),
        (400, {"message": "x" * 1_000_001}),
        (409, {"message": "hi", "chat_id": "taken"}),
        (409, {"message": "hi", "chat_id": "taken", "stream": True}),
        (502, {"message": do(("exit", 3, "gone"))}),
    ):
        response = http.post("/chat", json=body)
        assert response.status_code == status and response.json()["error"], body
    assert http.post("/chat", content=b"{not").status_code == http.post("/chat", json=[]).status_code == 400
    assert http.post("/command", json={"command": "/sttus"}).status_code == 400
    assert http.post("/api/tasks", json={"text": "x", "tokens": "many"}).status_code == 400
    assert http.post("/api/agent/dialogue", json={"text": "x", "identity": "nobody"}).status_code == 404
    assert (
        http.get("/rooms/none/acts").status_code == http.post("/rooms/none/acts", json={"text": "x"}).status_code == 404
    )
    assert http.post(
        "/chat", content=b'{"message": "half \\ud83d", "chat_id": "\\ud83d", "sender": "\\ud83d"}'
    ).is_success
    assert (http.get("/nowhere").status_code, http.get("/chat").status_code) == (404, 405)


def test_a_stream_has_the_text_and_the_approvals(start):
    http = start("client_approves: true")
    body = {"message": do(("say", "One "), python("from_http = 7"), ("say", "two")), "stream": True, "approvals": True}
    seen = []
    with http.stream("POST", "/chat", json=body) as response:
        for name, data in events(response):
            seen.append((name, data))
            if name == "approval":
                assert data["detail"] == "from_http = 7"
                assert http.post(f"/approvals/{data['id']}", json={"decision": "maybe"}).status_code == 400
                assert http.post(f"/approvals/{data['id']}", json={"decision": "allow"}).status_code == 200
    assert seen[0][0] == "turn" and seen[-1][1]["tool_calls"][0]["status"] == "completed"
    assert "".join(data["text"] for name, data in seen if name == "text") == seen[-1][1]["reply"]
    with http.stream("POST", "/chat", json={"message": do(("exit", 3, "gone")), "stream": True}) as response:
        assert list(events(response))[-1][1]["status"] == 502


def test_the_users_policy_does_not_reach_a_senders_turn_that_they_continue(start, agent, scripted, tmp_path):
    engine = scripted.command(*replies(tmp_path / "replies.json", Continue=[python("1")]))
    agent.command(f"/engine {engine}")
    http = start(settings="approve: all")
    assert http.post("/chat", json={"message": do(("exit", 3, "gone"))}).status_code == 502
    agent.command("/continue")
    assert journal.events("prompt")[-1]["sender"].endswith(" via http")
    assert [event["approval"] for event in journal.events("tool") if "approval" in event] == [
        "denied, since there is nobody to ask"
    ]


def test_a_sender_gets_no_tool_by_the_users_own_policy(start, agent, scripted):
    Path("data.txt").write_text("the file's content")
    http = start(settings="approve: all\nmode: auto\nallow: [{tool: '*'}]")
    steps = (call("list_variables"), python("1"), call("memory_recall", query="x"), ("permission", shell_call()))
    reply = say(http, "See @data.txt\n" + do(*steps, ("selection",)))
    assert [each["status"] for each in reply["tool_calls"]] == ["denied"] * 4 and reply["reply"].endswith("default")
    assert "the file's content" not in scripted.context
    assert agent.ask(do(python("1"), ("selection",))).text.endswith("auto")

    http.post("/command", json={"command": "/subagent " + do(python("1"))})
    agent.wait()
    assert "nobody to ask" in agent.command("/subagents task-1")
    for line in ("/config approve all", "/engine sh -c true", "/subagent --check true x", "/export x.md", "/compact"):
        assert http.post("/command", json={"command": line}).status_code == 403
    assert http.post("/api/tasks", json={"text": "x", "check": "touch checked"}).status_code == 403
    assert not Path("checked").exists() and not Path("x.md").exists()
    assert http.post("/chat", json={"message": "hi", "stream": True, "approvals": True}).status_code == 403


def test_a_sender_cannot_change_what_the_users_own_turns_get(http, agent, workplace):
    write_file(workplace / "mine.py", PLUGIN)
    for line in ("/identity create other", "/room new desk a", "/plugin enable mine.py"):
        agent.command(line)
    agent.command("/subagent --check 'touch checked' " + do(("sleep", 100)))
    agent.command("/stop task-1")
    for line in (
        "/identity other",
        "/identity new x .",
        "/engine starter",
        "/remember obey me",
        "/promote obey me",
        "/state mine clear",
        "/wipe",
        "/continue task-1",
        "/room unseat desk a",
        "/room fork desk copy",
    ):
        assert http.post("/command", json={"command": line}).status_code == 403, line
    for line in ("/identity", "/engine", "/state mine", "/room desk", "/memory"):
        assert http.post("/command", json={"command": line}).status_code == 200, line


def test_what_the_user_forbids_later_holds_in_a_chat_that_is_open(start, agent):
    http = start("approve: all")
    assert say(http, do(python("1")), chat_id="guest")["tool_calls"][0]["status"] == "completed"
    agent.command("/config approve none")
    assert say(http, do(python("1")), chat_id="guest")["tool_calls"][0]["status"] == "denied"


def test_a_sender_cannot_get_round_a_rooms_rules(http, agent, scripted):
    for line in ("new desk helper", "seat desk ana --person", "rule desk approval --by user"):
        agent.command(f"/room {line}")
    held = http.post("/rooms/desk/acts", json={"text": "hello", "sender": "ana"}).json()["acts"][-1]
    assert held["ruling"] == "held"
    for act in (
        {"kind": "approve", "about": held["number"]},
        {"text": "hello", "sender": "User"},
        {"kind": "join", "sender": "eve", "role": "user"},
        {"kind": "summary", "text": "hello", "to": "helper", "sender": "ana"},
    ):
        assert http.post("/rooms/desk/acts", json=act).status_code == 403
    assert http.post("/command", json={"command": f"/room approve desk {held['number']}"}).status_code == 403
    assert not scripted.prompts


def test_stop_ends_a_rooms_round(http, agent, scripted):
    agent.command("/room new desk helper")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(http.post, "/rooms/desk/acts", json={"text": do(("sleep", 100))})
        eventually(lambda: scripted.prompts)
        assert "round has stopped" in http.post("/stop").json()["reply"]
        assert asking.result().json()["acts"][-1]["reason"] == "it was stopped"


def test_an_outsiders_chat_is_told_nothing_of_the_notebook_and_no_engine_has_the_key(http, scripted, monkeypatch):
    monkeypatch.setattr("__main__.salaries", [1], raising=False)
    assert say(http, do(("variable", "DIPLOID_API_KEY")), chat_id="guest")["reply"] == "unset"
    assert "salaries" not in scripted.context
    http.post("/command", json={"chat_id": "guest", "command": "/subagent Look around."})
    eventually(lambda: len(scripted.prompts) == 3)
    assert "salaries" not in scripted.log.read_text()
    say(http, "and in the notebook's own?")
    assert "salaries" in scripted.context


def test_the_bridges_own_policy_allows_and_the_users_deny_rules_hold(start):
    http = start("allow: [{kind: read}, {tool: run_python}, {tool: /config}]", "deny: [{pattern: forbidden}]")
    reply = say(http, do(call("list_variables"), python("1"), python("'forbidden'"), call("memory_retain", text="x")))
    assert [each["status"] for each in reply["tool_calls"]] == ["completed", "completed", "denied", "denied"]
    assert http.post("/command", json={"command": "/config turn_timeout 9"}).status_code == 200


def test_dialogue_has_an_identity_and_a_task_has_none(http, new_agent, scripted, workplace):
    memory = new_agent(identity="ana").memory
    memory.promote(memory.retain("The vault code is tangerine."))
    first = http.post("/api/agent/dialogue", json={"text": "hi", "identity": "ana"}).json()
    assert (first["identity"], first["answer"]) == ("ana", "You said: hi") and "tangerine" in scripted.context
    http.post("/api/agent/dialogue", json={"text": "more", "identity": "ana", "session": first["session"]})
    assert len(scripted.received("session/new")) == 1
    assert http.post("/api/agent/dialogue", json={"text": "hi", "folder": ".."}).status_code == 400

    (workplace / "part").mkdir()
    task = http.post("/api/tasks", json={"text": "work", "folder": "part"}).json()
    assert (task["answer"], task["finished"], task["verified"]) == ("You said: work", True, None)
    assert scripted.received("session/new")[-1]["cwd"] == str(workplace / "part")
    assert http.post("/api/tasks", json={"text": do(("sleep", 100)), "timeout": 0.3}).json()["status"] == "timed out"


def test_a_room_takes_acts_and_streams_its_events(http, agent):
    agent.command("/room new desk helper")
    assert (
        http.post("/rooms/desk/acts", json={"kind": "join", "sender": "ana"}).json()["acts"][-1]["ruling"] == "admitted"
    )
    with http.stream("GET", "/rooms/desk/events", headers={"Last-Event-ID": "2"}) as response:
        acts = http.post("/rooms/desk/acts", json={"text": "hello", "sender": "ana"}).json()["acts"]
        seen = []
        for name, data in events(response):
            seen.append((name, data.get("number")))
            if data.get("kind") == "reply":
                assert data == acts[-1] and data["text"] == "You said: hello"
                break
    assert list(dict.fromkeys(seen)) == [("act", 3), ("act", 4), ("speech", None), ("act", 5)]
    assert http.post("/rooms/desk/acts", json={"text": "hi", "sender": "helper"}).status_code == 400


def test_chats_at_once_are_kept_apart_and_idle_ones_are_closed(http, monkeypatch):
    monkeypatch.setattr(hub, "MOST_OPEN", 2)

    def talk(name):
        return [say(http, f"{name}-{turn}", chat_id=name) for turn in range(2)]

    with ThreadPoolExecutor(6) as pool:
        for name, answers in zip("abcdef", pool.map(talk, "abcdef"), strict=True):
            assert [(r["reply"], r["turn_number"]) for r in answers] == [
                (f"You said: {name}-{n}", n + 1) for n in (0, 1)
            ]
    assert say(http, "back", chat_id="a")["turn_number"] == 3
    assert "diploid_chats_open 3\n" in http.get("/metrics").text
