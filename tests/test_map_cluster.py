"""`Agent.map` on a real Dask cluster: separate processes, on loopback."""

import os
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import dask
import pytest
from distributed import Client, LocalCluster
from support.rows import Censor, costing, engines, row, texts
from support.scripted import do, eventually, identity, shell_call, write_file

from diploid_kernel.errors import DiploidError, EngineNotFound, LimitReached, OutputError, UsageError

THREADS = 4


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its workers have none of the caller's files, as on another machine."""
    folder = tmp_path_factory.mktemp("cluster")
    place = {"processes": True, "host": "127.0.0.1", "dashboard_address": None, "local_directory": str(folder)}
    place["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # else it takes port 8787
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(n_workers=2, threads_per_worker=2, env={"DIPLOID_HOME": str(folder / "home")}, **place) as started,
    ):
        yield started
    assert not (folder / "home").exists()


@pytest.fixture
def client(cluster):
    with Client(cluster, set_as_default=False) as connected:
        connected.wait_for_workers(2)
        yield connected


def test_local_types_the_persona_and_approve_reach_the_workers(new_agent, scripted, client):
    @dataclass
    class Label:
        number: int

    write_file(identity() / "SOUL.md", "You are terse.")
    agent = new_agent(approve=lambda question: question.detail == "ls")
    prompts = [row(f'{{"number": {number}}}') for number in range(20)]
    *good, bad = agent.map([*prompts, do(("attempts", "a", "b", "c"))], Label, client=client, record="rows.jsonl")
    assert [reply.value for reply in good] == [Label(number) for number in range(20)]
    assert isinstance(bad.error, OutputError) and bad.value is None
    assert "You are terse." in str(scripted.received("session/prompt")[0])
    assert scripted.methods.count("initialize") <= THREADS and not engines(scripted)
    assert scripted.methods.count("session/close") == 21
    assert all(reply.replayed for reply in agent.map(prompts, Label, record="rows.jsonl"))

    asking = do(("permission", shell_call("ls", "one"), shell_call("rm x", "two")))
    assert texts(agent.map([asking], client=client)) == ["[allow_once] [reject_once] "]
    agent.plugin(Censor)
    guarded = texts(agent.map([asking, "greet Ada"], client=client, workers=1))
    assert guarded == ["[reject_once] [reject_once] ", "You said: greet someone"]


def test_limits_and_errors(new_agent, client):
    replies = new_agent().map([row("a", costing(1))] * 5, client=client, workers=1, max_cost=2)
    assert [type(reply.error) for reply in replies] == [type(None)] * 2 + [LimitReached] * 3
    with pytest.raises(EngineNotFound):
        new_agent(engine="no-such-agent").map(["hi"] * 100, client=client)
    lock = threading.Lock()
    with pytest.raises(UsageError, match="cannot be sent to the cluster"):
        new_agent(approve=lambda question: lock.locked()).map(["hi"], client=client)


def test_an_interrupt_keeps_finished_rows_and_ends_the_engines(agent, scripted, client):
    def interrupt():
        eventually(lambda: sum("sleep" in prompt for prompt in scripted.prompts) == 2)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        agent.map([row("a"), row("b"), *[do(("sleep", 600))] * 9], client=client, workers=2)
    assert texts(caught.value.replies[:2]) == ["a", "b"] and not engines(scripted)


def test_a_client_that_closes_midway_raises(agent, scripted, client, workplace):
    with ThreadPoolExecutor() as threads:
        mapping = threads.submit(agent.map, [row("a"), row("b", ("wait_for", "gate")), "c"], None, 1, client)
        eventually(lambda: len(scripted.prompts) == 2)
        client.close()
        with pytest.raises(DiploidError, match="The Dask cluster cannot run a row") as caught:
            mapping.result()
    (workplace / "gate").touch()
    assert caught.value.replies[0].text == "a"
    with pytest.raises(UsageError, match="must be open"):
        agent.map(["hi"], client=client)


def test_a_thousand_rows_survive_a_killed_worker(agent, scripted, client, workplace):
    """Row 500 waits at a gate, and its worker is killed there."""
    prompts = [row(str(number)) for number in range(1000)]
    prompts[500] = row("500", ("note_parent", "pid"), ("wait_for", "gate"))
    workers = set(client.run(os.getpid).values())
    with ThreadPoolExecutor() as threads:
        mapping = threads.submit(agent.map, prompts, int, 16, client, "rows.jsonl")
        try:
            victim = int(eventually(lambda: (workplace / "pid").exists() and (workplace / "pid").read_text(), 120))
            assert victim in workers
            os.kill(victim, signal.SIGKILL)
            eventually(lambda: (workplace / "pid").read_text() not in ("", str(victim)), 120)  # on another worker
        finally:
            (workplace / "gate").touch()
        replies = mapping.result()
    assert [reply.value for reply in replies] == list(range(1000))
    assert len((workplace / "rows.jsonl").read_text().strip().splitlines()) == 1 + 1000
    sent_twice = [prompt for prompt, times in Counter(scripted.prompts).items() if times > 1]
    assert prompts[500] in sent_twice and len(sent_twice) <= 16
    eventually(lambda: not engines(scripted))
