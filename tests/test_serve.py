"""`diploid serve` as a process."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import scripted as journal
from support.bot_api import TOKEN, BotApi, settings
from support.scripted import call, do, eventually, is_alive, write_settings
from support.service import Service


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


def test_a_turn_that_outlasts_the_drain_is_stopped_and_kept(serve, scripted):
    service = serve("--drain", "0.2")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(service.client.post, "/chat", json={"message": do(("say", "Half"), ("sleep", 100))})
        eventually(lambda: journal.events("text"))
        service.process.send_signal(signal.SIGTERM)
        assert running.result().json()["stop_reason"] == "cancelled"
    assert service.process.wait(30) == 0


def test_an_agent_can_ask_for_a_restart_and_only_the_operator_grants_it(serve):
    service = serve()
    asking = {"chat_id": "a", "message": do(call("request_restart", reason="new persona"))}
    assert "nobody to ask" in service.client.post("/chat", json=asking).json()["reply"]
    assert service.client.post("/graceful-restart", json={"chat_id": "a", "reason": "an upgrade"}).status_code == 200
    assert (
        "an upgrade" in service.ready(2).client.post("/chat", json={"chat_id": "a", "message": "hi"}).json()["notice"]
    )
    service.stop()

    service = serve("--approve", "all")
    assert "has restarted" in service.client.post("/chat", json={"chat_id": "a", "message": "hi"}).json()["notice"]
    assert "It restarts" in service.client.post("/chat", json=asking).json()["reply"]
    assert (
        "new persona" in service.ready(2).client.post("/chat", json={"chat_id": "a", "message": "hi"}).json()["notice"]
    )


def test_telegram_gets_the_drained_reply_the_notice_and_an_answer_to_what_came_meanwhile(
    serve, scripted, tmp_path, monkeypatch
):
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", TOKEN)
    gate = tmp_path / "gate"
    with BotApi() as phone:
        write_settings(settings(phone))
        service = serve()
        phone.write(do(("wait_for", str(gate)), ("say", "Dra", "ined.")))
        eventually(lambda: scripted.prompts)
        service.process.send_signal(signal.SIGTERM)
        eventually(lambda: "Waiting for" in service.log.read_text())
        phone.write("meanwhile")
        eventually(lambda: "It is restarting" in service.log.read_text())
        gate.touch()
        assert service.process.wait(60) == 0 and phone.texts() == ["Drained."]

        service = serve()
        phone.sees("You said: meanwhile")
        phone.write("/graceful_restart an upgrade")
        phone.sees("has restarted (an upgrade)")
        service.ready(2).process.terminate()
        assert service.process.wait(60) == 0
        assert [sum(words in text for text in phone.texts()) for words in ("has restarted", "meanwhile")] == [2, 1]
        assert len(scripted.prompts) == 2


def test_a_rooms_round_that_outlasts_the_drain_is_stopped_and_answered(serve, scripted):
    service = serve("--drain", "0.2", "--approve", "all")
    service.client.post("/command", json={"command": "/room new desk helper"})
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(service.client.post, "/command", json={"command": "/room ask desk " + do(("sleep", 100))})
        eventually(lambda: scripted.prompts)
        service.process.terminate()
        assert "it was stopped" in asking.result().json()["reply"]
    assert service.process.wait(30) == 0
