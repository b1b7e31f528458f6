"""The twins bridge, over the file and over HTTP. tests/interop checks it against twin-protocol."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from support.page import Page
from support.peers import (
    KEY,
    OTHER_KEY,
    OUTBOX,
    asking,
    double,
    line,
    message,
    ours,
    post,
    public,
    request,
    set_aside,
    start,
    webhook,
    write,
)
from support.scripted import call, do, events, eventually, replies, write_file, write_settings

from diploid_kernel import DiploidError
from diploid_kernel.bridges.peers import signing
from diploid_kernel.bridges.twins import lines
from diploid_kernel.bridges.twins.board import Board

BOARD = Path("shared_cognition.json")
PEERS = {"ada": public()}


def test_a_line_is_signed_as_twin_protocol_signs_it():
    plain = {"type": "message", "source": "nb", "id": "m1", "timestamp": "2026-01-01T00:00:00Z"}
    assert lines.signed({**plain, "payload": {"text": "héllo", "reply_to": "m0"}}, KEY)["signature"] == (
        "QKjS3MqWdqMS4Q9taZxzi52sFp6ryzx7mMERM0QYDo0OPsXR/nFjxFAT7Xx5b/HsKqwixsPlNCIaaIQUirBeAQ=="
    )


@pytest.mark.parametrize("field", ["result", "error", "state", "target", "source", "execution_ms", "payload"])
def test_no_field_can_be_changed_after_signing(field):
    result = line("tool_result", request_id="r", result={"rows": 1}, error=None)
    lines.check_signature(result, KEY.public_key(), "content")
    with pytest.raises(ValueError, match="forged|altered"):
        lines.check_signature({**result, field: {} if field == "payload" else "other"}, KEY.public_key(), "envelope")


def test_a_message_is_answered_and_an_answer_is_not(agent, scripted):
    _, key = start(agent, "twins", peers=PEERS)
    write(line(payload={"text": "thanks", "reply_to": "x"}), message("others", target="bob"), asked := message("héllo"))
    (answer,) = eventually(lambda: ours("message"))
    lines.check_signature(answer, signing.public_key(key), "content")
    assert (answer["payload"]["text"], answer["payload"]["reply_to"]) == ("You said: [ada] héllo", asked["id"])
    assert scripted.prompts == ["[ada] thanks", "[ada] héllo"] and events("prompt")[0]["sender"] == "ada via twins"
    assert not set_aside()


def test_torn_forged_and_repeated_lines_are_set_aside_and_the_rest_gets_through(agent, scripted):
    bad = {
        "torn, or no JSON": b'{"type": "mess\n',
        "signature is not that of ada": message("forged", key=OTHER_KEY),
        "not that of notebook": message("as us", source="notebook"),
        "eve is not among the peers": message("stranger", source="eve"),
        "is not signed": lines.compose("message", "ada", "*", payload={"text": "bare"}),
        "altered after": {**message("for bob", target="bob"), "target": "notebook"},
        "signs: envelope": line("state_update", seal=False, state={"phase": "x"}),
        "its type is none": {"type": ["message"]},
        "its payload must be": {**message("x"), "payload": 7},
        "over 2 MB": b"x" * (5 * 2**20) + b"\n",
        "no request of ours": line("tool_result", request_id="unasked", result={}),
        "not within 300 seconds": line("tool_request", request_id="r", tool="t", timestamp="2020-01-01T00:00:00Z"),
        "repeats an earlier": (first := message("first")),
    }
    write(first, *bad.values(), b'{"type": "message", "payload": {"te', message("after a torn one"))
    start(agent, "twins", peers=PEERS)
    eventually(lambda: len(scripted.prompts) == 2)
    assert scripted.prompts == ["[ada] first", "[ada] after a torn one"]
    for reason, entry in zip([*bad, "torn"], set_aside(), strict=True):
        assert reason in entry["reason"]
    assert "14 lines set aside" in agent.command("/bridge twins")


def test_lines_as_other_systems_write_them_and_one_that_comes_in_two_writes(agent, scripted):
    windows, slow = (json.dumps(message(text), ensure_ascii=False).encode() for text in ("Zoë\u2028!", "slow"))
    write(b"\xef\xbb\xbf" + windows + b"\r\n\r\n")
    start(agent, "twins", peers=PEERS)
    eventually(lambda: ours("message"))
    write(line("state_update", state={"phase": "typing"}), slow[:50])
    eventually(lambda: "typing" in agent.command("/bridge twins peers"))
    write(slow[50:])
    eventually(lambda: len(ours("message")) == 2)
    assert scripted.prompts == ["[ada] Zoë\u2028!", "[ada] slow"] and not set_aside()


def test_a_restart_or_a_replaced_file_repeats_nothing(new_agent, scripted):
    start(first := new_agent(), "twins", peers=PEERS)
    write(one := message("one"))
    eventually(lambda: ours("message"))
    first.close()
    assert [each["state"]["phase"] for each in ours("state_update")] == ["ready", "stopped"]
    write(message("while off"))
    start(new_agent(), "twins", peers=PEERS)
    eventually(lambda: len(ours("message")) == 2)
    assert not set_aside()
    OUTBOX.unlink()
    write(one, message("three"))
    eventually(lambda: ours("message"))
    assert scripted.prompts == ["[ada] one", "[ada] while off", "[ada] three"] and len(set_aside()) == 1


def test_a_request_needs_an_offer_and_approval_and_is_journalled(new_agent, scripted, workplace):
    (agent := new_agent(approve="all")).tool(double)
    start(agent, "twins", peers=PEERS, tools=["double", "run_python", "missing"], allow=[{"tool": "double"}])
    assert ours("state_update")[0]["state"]["tools"]["double"]["description"] == "Twice the number."
    write(request("double", "ok", number=21), request("double", "ok", number=1), request("double", "bad", number="x"))
    write(request("run_python", "code", code="open('ran', 'w')"), request("list_variables", "unoffered"))
    eventually(lambda: len(ours("tool_result")) == 4)
    results = {each["request_id"]: each for each in ours("tool_result")}
    assert (results["ok"]["result"]["text"].strip(), results["ok"]["error"]) == ("42", None)
    assert "nobody to ask" in results["code"]["error"] and not (workplace / "ran").exists()
    assert "Wrong arguments" in results["bad"]["error"] and "not offered" in results["unoffered"]["error"]
    assert "allowed by the rule {tool: double}" in [event.get("approval") for event in events("tool")]
    assert [event["sender"] for event in events("prompt")] == ["ada via twins"] * 3 and not scripted.messages
    assert len(set_aside()) == 1 and "no such tool: missing" in agent.command("/bridge twins")


def test_in_a_kernel_the_user_approves_a_request_in_the_panel(new_kernel):
    write_settings(json.dumps({"bridges": {"twins": {"peers": PEERS, "tools": "run_python"}}}))
    page = Page(new_kernel(load=False))
    assert not page.kernel.run("%load_ext diploid_kernel\nrows = 7").error
    assert not page.kernel.run("%agent /bridge start twins").error
    write(request("run_python", code="rows * 6"))
    assert "for ada via twins" in page.until(lambda: page.state["questions"])[0]["title"]
    page.allow()
    assert eventually(lambda: ours("tool_result"))[0]["result"]["text"].strip() == "42"
    assert not any(each["msg_type"] == "stream" for each in page.kernel.others)


@pytest.fixture(params=["file", "http"])
def pair(request, new_agent, tmp_path):
    """Two of ours, a and b, each of which answers any message of the other with a new one."""
    flags = replies(tmp_path / "r.json", **{f"[{n}] chat": [call("twins_send", agent=n, message="chat")] for n in "ab"})
    a, b = (new_agent(*flags, identity=name, approve="all") for name in "ab")
    keys, ports = {}, {}
    for name, each in ("a", a), ("b", b):
        url, keys[name] = start(each, "twins", name=name, port=0)
        ports[name] = httpx.URL(url).port
        each.command("/bridge stop twins")
    b.tool(double)
    for name, each, other in ("a", a, "b"), ("b", b, "a"):
        peer, listening = {"key": keys[other]}, {}
        if request.param == "http":
            peer["url"], listening["port"] = f"http://127.0.0.1:{ports[other]}/twins", ports[name]
        options = {"tools": "double", "approve": "all", "max_turns": 2, **listening}
        start(each, "twins", name=name, peers={other: peer}, **options)
    return a, b


def test_our_agent_uses_a_twins_tools(pair):
    a, b = pair
    b.command("/bridge twins phase checking March")
    eventually(lambda: "checking March" in a.command("/bridge twins peers"))
    steps = call("twins_peers"), call("twins_call", agent="B", tool="double", params={"number": 21})
    text = a.ask(do(*steps, call("twins_call", agent="b", tool="shell.run"))).text
    assert "Twice the number." in text and '{"text": "42' in text and "shell.run is not offered" in text


def test_two_twins_cannot_talk_for_ever(pair, scripted):
    a, b = pair
    a.command("/bridge twins send b chat")
    eventually(lambda: "a has had 2 turns without you" in b.command("/bridge twins"))
    assert len(scripted.prompts) == 4


def test_a_call_without_a_result_ends(new_agent):
    start(agent := new_agent(approve="all"), "twins", peers=PEERS, timeout=0.2)
    assert "no result in 0.2s" in agent.ask(do(call("twins_call", agent="ada", tool="x"))).text


def test_stopping_the_bridge_ends_a_request_that_is_running(agent):
    def slow():
        Path("started").touch()
        while True:
            time.sleep(0.01)

    agent.tool(slow)
    start(agent, "twins", peers=PEERS, tools="slow", approve="all")
    write(request("slow"))
    eventually(Path("started").exists)
    agent.command("/bridge stop twins")
    assert [event["stop_reason"] for event in events("end")] == ["cancelled"]
    assert "stopped" in ours("tool_result")[0]["error"]


def test_a_failed_turn_is_told_to_the_sender(agent):
    start(agent, "twins", peers=PEERS)
    write(message(asking(("fail", -32603, "private words"))))
    assert eventually(lambda: ours("message"))[0]["payload"]["text"].endswith("ended early (error).")


def test_an_answer_over_http_is_sent_until_the_peer_has_it(agent):
    with webhook() as ada:
        url, _ = start(agent, "twins", port=0, peers={"ada": {"key": public(), "url": ada.url}})
        eventually(lambda: ada.requests)  # the greeting
        ada.answers += [(503, {}), (409, {"error": "a repeat"})]
        post(url, json=message("hello"))
        eventually(lambda: "will be tried again" in agent.command("/bridge twins"))
        agent.command("/bridge twins resume ada")
        eventually(lambda: "→ ada: You said" in agent.command("/bridge twins"))
    first, second = (json.loads(body) for _, body in ada.requests[1:])
    assert first["id"] == second["id"]


def test_the_listener_wants_a_signature_or_its_key(agent, monkeypatch):
    monkeypatch.setenv("DIPLOID_TWINS_KEY", "open-sesame")
    agent.tool(double)
    url, _ = start(agent, "twins", port=0, peers={**PEERS, "old": {"signs": "nothing"}}, tools="double", approve="all")
    bare = {"type": "tool_request", "source": "old", "request_id": "r", "tool": "double", "params": {"number": 2}}
    assert post(url, json=bare).status_code == 401
    assert post(url + "?key=open-sesame", json={**bare, "source": "ada"}).status_code == 400
    assert post(url + "?key=open-sesame", json=bare).json()["result"]["text"].strip() == "4"
    signed = request("double", number=3)
    assert [post(url, json=signed).status_code for _ in range(2)] == [200, 409]
    assert post(url, content=b"{").status_code == 400 and post(url, json={"type": "ping"}).status_code == 401
    assert post(url + "?key=open-sesame", json={"type": "ping"}).json()["type"] == "pong"
    assert [httpx.get(f"{url}/{path}", trust_env=False).status_code for path in ("health", "capabilities")] == [401] * 2
    assert "double" in httpx.get(f"{url}/capabilities?key=open-sesame", trust_env=False).json()["tools"]


def test_the_board_keeps_what_others_wrote(new_agent):
    theirs = {"goal": "Zoë's", "extra": [1], "active_tasks": [{"id": "t1", "goal": "g", "subtasks": [{"id": "s1"}]}]}
    write_file(BOARD, b"\xef\xbb\xbf" + json.dumps(theirs, indent=1).replace("\n", "\r\n").encode())
    start(agent := new_agent(approve="all"), "twins", peers=PEERS)
    assert "s2" in agent.command("/bridge twins assign ada check March")
    steps = (
        call("twins_update_task", id="s2", status="done", result="fine"),
        call("twins_record", item="x", state="agreed"),
    )
    assert "check March" in agent.ask(do(*steps, call("twins_board"))).text
    board = json.loads(BOARD.read_bytes())
    done = {"id": "s2", "desc": "check March", "assigned_to": "ada", "status": "done", "result": "fine"}
    assert board["active_tasks"][0]["subtasks"] == [{"id": "s1"}, done]
    assert (board["goal"], board["extra"], board["agreed_items"]) == ("Zoë's", [1], ["x"])
    with pytest.raises(DiploidError, match="Did you mean done"):
        agent.command("/bridge twins task s2 don")
    BOARD.write_text('{"active_tasks": [')
    with pytest.raises(DiploidError, match="It is untouched"):
        agent.command("/bridge twins assign ada more")
    assert BOARD.read_text() == '{"active_tasks": ['


def test_writers_of_the_board_lose_nothing_of_each_others():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: Board(BOARD).add(str(number), "ada"), range(12)))
    (task,) = Board(BOARD).read()["active_tasks"]
    assert len({each["id"] for each in task["subtasks"]}) == 12


def test_a_link_in_the_shared_folder_is_not_followed(agent):
    private = write_file(Path("private.json"), "{}")
    OUTBOX.symlink_to(private)
    with pytest.raises(DiploidError, match="it is a link"):
        start(agent, "twins", peers=PEERS)
    BOARD.symlink_to(private)
    with pytest.raises(DiploidError, match="it is a link"):
        Board(BOARD).text()
    assert private.read_text() == "{}"


def test_keys_are_read_in_each_form():
    key, file = KEY.public_key(), Path("a key")
    pem, der = (key.public_bytes(form, PublicFormat.SubjectPublicKeyInfo) for form in (Encoding.PEM, Encoding.DER))
    for content in key.public_bytes_raw(), der, b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n"), f"{public()}\n":
        assert signing.read_public_key(write_file(file, content)) == key
    for form in Encoding.PEM, Encoding.DER:
        content = KEY.private_bytes(form, PrivateFormat.PKCS8, NoEncryption())
        assert signing.read_private_key(write_file(file, content)).public_key() == key


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"peers": {"ada": "AAAA"}}, "peers > ada > key must be an Ed25519 public key"),
        ({"peers": "ada"}, "ada has no key"),
        ({"peers": {"notebook": public()}}, "both our name and a peer's"),
        ({"key_file": "nowhere.pem"}, "Cannot read the key"),
        ({"file": "no folder/x.jsonl"}, "Cannot use"),
        ({"name": "a/b"}, "name must be a name"),
    ],
)
def test_a_wrong_setting_is_named(agent, options, problem, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(DiploidError, match=problem):
        start(agent, "twins", **options)
