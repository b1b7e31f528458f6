"""The hindsight backend against a stand-in that can fail on demand. `make interop` uses the real server."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from diploid_kernel.memory import hindsight_api
from diploid_kernel.memory.memory import Memory, MemoryOptions


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        server.requests.append((self.path, body))
        server.is_answering.wait()
        status, reply = 200, {"success": True}
        if server.failure or self.headers["Authorization"] != "Bearer right":
            status = server.failure or 401
        elif self.command == "DELETE":
            status = 200 if server.documents.pop(self.path.rpartition("/")[2], None) else 404
        elif self.path.endswith("/recall"):
            found = [item for item in server.documents.values() if {*item["tags"]} & {*body["tags"]}]
            reply = {"results": [item | {"text": item["content"]} for item in found]}
        elif "poison" in str(body):
            status = 422
        else:
            server.documents |= {item["document_id"]: item for item in body.get("items", ())}
        with suppress(ConnectionError):  # the client has given up
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.documents, server.requests, server.failure, server.is_answering = {}, [], None, threading.Event()
        server.is_answering.set()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.is_answering.set()
        server.shutdown()


@pytest.fixture
def new_memory(server, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    memories = []

    def make(key="right", machine="here", project="/project", bank=""):
        options = MemoryOptions("hindsight", url=f"http://127.0.0.1:{server.server_port}/", key=key, bank=bank)
        memories.append(Memory(tmp_path / machine / "ada", Path(project), options))
        return memories[-1]

    yield make
    for memory in memories:
        memory.close()


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_turns_go_in_bundles_and_come_back_only_as_history(new_memory, server, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", secret := "canary0123456789abcdef")
    memory = new_memory()
    for turn in range(1, 9):
        assert server.requests == []
        memory.note_turn("chat", 1, turn, f"walrus {secret}", "It sleeps.")
    until(lambda: server.documents)

    ((path, bundle),) = server.requests
    assert path == "/v1/default/banks/ada/memories"
    assert [item["content"] for item in bundle["items"]] == [
        "User: walrus [masked SHOP_API_KEY]\n\nAssistant: It sleeps."
    ] * 8
    assert memory.recall(f"walrus {secret}") == memory.relevant("walrus") == []
    assert [turn.turn for turn in memory.history("walrus", limit=3)] == [1, 2, 3]
    assert server.requests[-1][1]["tags_match"] == "any_strict" and secret not in str(server.requests)

    memory.note_turn("chat", 1, 9, "one more", "Yes.")
    memory.close()
    assert len(server.documents) == 9


@pytest.mark.parametrize(("failure", "words"), [(401, "refused the key"), (503, "HTTP 503"), (404, "check its url")])
def test_the_spool_outlives_a_failure_and_the_kernel(new_memory, server, tmp_path, failure, words):
    memory = new_memory()
    old = memory.retain("The warehouse is in Rotterdam")
    until(lambda: old in server.documents)
    server.failure = failure

    new = memory.retain("The depot is in Antwerp")
    assert [hit.id for hit in memory.recall("depot")] == [new]
    assert words in memory.recall("depot").notice and "local recall" in memory.history("depot").notice
    assert words in memory.forget(old).notice and words in memory.relevant("depot").notice
    memory.close()
    assert b"Rotterdam" not in on_disk(tmp_path) and b"right" not in on_disk(tmp_path)

    server.failure = None
    memory = new_memory()
    assert old not in [hit.id for hit in memory.recall("warehouse")]
    until(lambda: list(server.documents) == [new])


def test_it_tries_again_unasked(new_memory, server):
    server.failure = 503
    id = new_memory().retain("The depot is in Antwerp")
    until(lambda: server.requests)
    time.sleep(0.05)
    server.failure = None
    until(lambda: id in server.documents)


def test_a_silent_server_holds_up_one_search_and_nothing_else(new_memory, server, monkeypatch):
    monkeypatch.setattr(hindsight_api, "_RECALL_SECONDS", 0.1)
    server.is_answering.clear()
    memory = new_memory()
    id = memory.retain("The depot is in Antwerp")
    memory.note_turn("chat", 1, 1, "hello", "hi")
    assert memory.relevant("which depot?")[0].id == id
    assert all("cannot be reached" in memory.recall("depot").notice for _ in range(3))
    assert sum(path.endswith("/recall") for path, _ in server.requests) <= 1


def test_a_rejected_item_does_not_hold_up_the_rest(new_memory, server, tmp_path):
    wrong = new_memory(key="wrong")
    ids = [wrong.retain(text) for text in ("first", "poison", "last")]
    wrong.close()
    memory = new_memory()
    memory.relevant("anything")
    until(lambda: len(server.documents) == 2)
    assert "rejected 1 item" in memory.recall("first").notice
    memory.forget(ids[1])
    assert b"poison" not in on_disk(tmp_path)


def test_forgetting_reaches_turns_that_were_sent_and_turns_that_wait(new_memory, server, tmp_path):
    memory = new_memory()
    memory.note_turn("chat", 1, 1, "Remember: the vault is in Zanzibar", "Noted.")
    memory.note_turn("chat", 1, 2, "hello", "hi")
    id = memory.retain("The vault is in Zanzibar")
    until(lambda: len(server.documents) == 3)
    memory.note_turn("chat", 1, 3, "where?", "The vault is in Zanzibar.")

    assert memory.forget(id).notice == ""
    assert list(server.documents) == ["turn-ada-chat-2"] and b"Zanzibar" not in on_disk(tmp_path)


def test_what_another_machine_retained_is_recalled_and_can_be_forgotten(new_memory, server):
    id = new_memory(machine="laptop").retain("The depot is in Antwerp", tags=["places"])
    until(lambda: id in server.documents)
    memory = new_memory()
    assert memory.recall("depot", tags=["other"]) == []
    (hit,) = memory.recall("depot", tags=["places"])
    assert (hit.id, hit.text, hit.source) == (id, "The depot is in Antwerp", "hindsight")
    memory.forget(id)
    assert server.documents == {}


def test_what_waits_goes_only_where_its_own_project_sends_and_any_project_can_forget_it(new_memory, server, tmp_path):
    server.failure, client = 503, new_memory(project="/client", bank="client")
    kept, promoted = client.retain("The merger closes in May"), client.promote("The vault is in Zanzibar")
    client.close()
    until(lambda: not any(thread.name == "diploid-hindsight" for thread in threading.enumerate()))
    server.failure, hobby = None, new_memory(project="/hobby", bank="hobby")
    own = hobby.retain("Sow beans in May")
    until(lambda: own in server.documents)
    assert server.documents.keys() == {own}

    assert "next opened" in Memory(tmp_path / "here/ada", Path("/local")).forget(promoted).notice
    assert b"Zanzibar" not in on_disk(tmp_path / "here")
    client.recall("merger")
    until(lambda: server.documents.keys() == {own, kept})


def test_a_project_that_has_moved_sends_what_waited_and_its_memories_under_its_new_tag(new_memory, server):
    before = new_memory()
    doomed, kept = before.retain("walrus"), before.retain("narwhal")
    until(lambda: len(server.documents) == 2)
    server.failure = 503
    before.forget(doomed)
    before.close()

    server.failure = None
    assert new_memory(project="/moved").moves.take_over("/project") == 1
    elsewhere = new_memory(machine="there", project="/moved")
    until(lambda: doomed not in server.documents and elsewhere.recall("narwhal"))
    assert list(server.documents) == [kept] and new_memory().recall("narwhal") == []
