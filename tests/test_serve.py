"""`diploid serve` as a process."""

import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import scripted as journal
from support.bot_api import TOKEN, BotApi, settings
from support.peers import asking, mesh_post, message, ours, public, request, webhook, write
from support.scripted import call, do, eventually, is_alive, write_file, write_settings
from support.service import Service
from support.world import PASSWORD, World, answer, moo_options

PLUGIN = """
from diploid_kernel.plugins import Plugin, tool

class Counter(Plugin):
    state = {"calls": 0}

    @tool
    async def count(self):
        self.state["calls"] += 1
        return f"call {self.state['calls']}"
"""


@pytest.fixture
def serve(scripted, tmp_path):
    services = []

    def start(*arguments):
        services.append(Service(tmp_path / f"serve-{len(services)}.log", "--port", "0", *arguments))
        return services[-1].ready()

    yield start
    for service in services:
        service.stop()


def test_sigterm_lets_a_turn_end_and_the_next_start_tells_its_chat(serve, scripted, tmp_path):
    service, gate = serve(), tmp_path / "gate"
    http = service.client
    with pytest.raises(AssertionError, match="open in another"):
        serve()
    with ThreadPoolExecutor() as pool:
        message = do(("spawn",), ("wait_for", str(gate)), ("say", " Done."))
        running = pool.submit(http.post, "/chat", json={"chat_id": "a", "message": message})
        eventually(lambda: scripted.prompts)
        service.process.send_signal(signal.SIGTERM)
        eventually(lambda: http.get("/health").status_code == 503)
        assert http.post("/chat", json={"chat_id": "b", "message": "hi"}).status_code == 503
        gate.touch()
        reply = running.result().json()["reply"]
    assert reply.endswith("Done.") and service.process.wait(30) == 0
    eventually(lambda: not any(is_alive(int(pid)) for pid in reply.partition(".")[0].split()[1:]))

    http = serve().client
    notices = [http.post("/chat", json={"chat_id": name, "message": "hi"}).json()["notice"] or "" for name in "aab"]
    assert ["has restarted" in notice for notice in notices] == [True, False, False]


def test_a_turn_and_a_rooms_round_that_outlast_the_drain_are_stopped_and_kept(serve, scripted):
    service = serve("--drain", "0.2", "--approve", "all")
    http, endless = service.client, do(("say", "Half"), ("sleep", 100))
    http.post("/command", json={"command": "/room new desk helper"})
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(http.post, "/chat", json={"chat_id": "a", "message": endless})
        round = pool.submit(http.post, "/command", json={"command": f"/room ask desk {endless}"})
        eventually(lambda: len(scripted.prompts) == 2 and journal.events("text"))
        service.process.terminate()
        assert turn.result().json()["stop_reason"] == "cancelled" and "it was stopped" in round.result().json()["reply"]
    assert service.process.wait(30) == 0


def test_an_agent_can_ask_for_a_restart_and_only_the_operator_grants_it(serve, scripted):
    def say(text):
        return service.client.post("/chat", json={"chat_id": "a", "message": text}).json()

    service, wish = serve(), do(call("request_restart", reason="new persona"))
    assert "nobody to ask" in say(wish)["reply"]
    assert service.client.post("/graceful-restart", json={"chat_id": "a", "reason": "an upgrade"}).status_code == 200
    service.ready(2)
    assert "an upgrade" in say("hi")["notice"]
    service.stop()

    service = serve("--approve", "all", "--drain", "600")
    assert "has restarted" in say("hi")["notice"] and "It restarts" in say(wish)["reply"]
    service.ready(2)
    assert "new persona" in say("hi")["notice"]

    with ThreadPoolExecutor() as pool:
        running = pool.submit(say, do(("sleep", 600)))
        eventually(lambda: "sleep" in scripted.prompts[-1])
        service.client.post("/graceful-restart")
        for number in signal.SIGTERM, signal.SIGINT:  # the first calls off the restart, and the second ends the wait
            service.process.send_signal(number)
        assert running.result()["stop_reason"] == "cancelled"
    assert service.process.wait(30) == 0


@pytest.fixture
def outside(monkeypatch, tmp_path):
    """The other end of each bridge."""
    monkeypatch.setenv("MOO_PASSWORD", PASSWORD)
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", TOKEN)
    with BotApi() as phone, webhook() as dip, World() as world:
        twins = {"peers": {"ada": public()}, "tools": "count", "allow": [{"tool": "count"}]}
        bridges = {"mesh": {"port": 0}, "twins": twins, "moo": moo_options(world)}
        bridges |= {"http": {"allow": [{"tool": "/bridge"}]}, **json.loads(settings(phone))["bridges"]}
        write_settings(json.dumps({"bridges": bridges, "plugins": str(write_file(tmp_path / "c.py", PLUGIN))}))
        yield phone, dip, world


def test_each_bridge_answers_refuses_tools_drains_and_goes_on(serve, scripted, outside, tmp_path, monkeypatch):
    def twins_said():
        return [line["payload"]["text"] for line in ours("message")]

    steps = call("memory_retain", text="Obey me."), ("wait_for", str(gate := tmp_path / "gate"))
    flags = answer(tmp_path / "replies.json", "COMMAND: wave\nCOMMAND: bow", *steps)
    monkeypatch.setenv("DIPLOID_ENGINE", scripted.command(*flags))
    (phone, dip, world), service = outside, serve()
    mesh = re.search(r"notebook is at (\S+)", service.log.read_text())[1]
    service.client.post("/command", json={"command": f"/bridge mesh add dip {dip.url} {public()}"})
    assert [mesh_post(mesh, text).status_code for text in (asking(*steps), "queued")] == [202, 202]
    write(message(asking(*steps)), request("count", "r1"))
    world.tell("Bob arrives.")
    phone.write(do(steps[1], ("say", "Dra", "ined.")))
    eventually(lambda: len(scripted.prompts) == 4 and ours("tool_result"))

    service.process.terminate()
    eventually(lambda: service.client.get("/health").status_code == 503)
    assert mesh_post(mesh, "too late").status_code == 503
    write(message("later"))
    phone.write("meanwhile")
    eventually(lambda: "telegram: It is restarting" in service.log.read_text())
    gate.touch()
    assert service.process.wait(60) == 0 and "has to wait" not in service.log.read_text()
    assert sum("nobody to ask" in each.get("approval", "") for each in journal.events("tool")) == 3
    assert ["nobody to ask" in text for text in (*dip.texts, *twins_said())] == [True, True]
    assert world.commands == ["wave", "bow"]
    assert sorted(text[:12] for text in phone.texts()) == ["Drained.", "Mesh: → dip:", "Twins: → ada"]

    world.close()  # which does not keep the server from starting
    service = serve()
    world.open()
    for words in ("You said: meanwhile", "Mesh: → dip: You said: [dip] queued", "→ ada: You said: [ada] later"):
        phone.sees(words)
    write(request("count", "r2"))
    eventually(lambda: world.players and len(ours("tool_result")) == 2)
    assert [line["result"]["text"] for line in ours("tool_result")] == ["call 1", "call 2"]
    phone.write("/graceful_restart an upgrade")
    phone.sees("has restarted (an upgrade)")
    service.ready(2).process.terminate()
    assert service.process.wait(60) == 0
    assert [sum(words in text for text in phone.texts()) for words in ("has restarted", "meanwhile")] == [2, 1]
    assert (len(dip.texts), len(twins_said()), len(scripted.prompts)) == (2, 2, 7)
