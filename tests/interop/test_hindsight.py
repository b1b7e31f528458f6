"""The hindsight backend against a real server."""

import time
import uuid

import pytest
from hindsight_server import running

from diploid_kernel.memory.memory import Memory, MemoryOptions

pytestmark = [pytest.mark.interop, pytest.mark.timeout(900)]


@pytest.fixture(autouse=True)
def sandbox(monkeypatch):
    """In place of the agents' one: no agent runs here."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture(scope="module")
def server():
    with running() as server:
        yield server


@pytest.fixture
def bank():
    return uuid.uuid4().hex


@pytest.fixture
def new_memory(server, bank, tmp_path):
    memories = []

    def make(identity="ada", project="sales", key=server.key, machine="here"):
        options = MemoryOptions("hindsight", url=server.url, bank=bank, key=key)
        memories.append(Memory(tmp_path / machine / identity, tmp_path / project, options))
        return memories[-1]

    yield make
    for memory in memories:
        memory.close()


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_retain_recall_edit_and_forget(new_memory, server, bank):
    memory = new_memory()
    assert (hits := memory.recall("anything")) == [] and not hits.notice  # the bank does not exist yet
    pet = memory.retain("Biscuit is a golden retriever", tags=["home"])
    other = memory.retain("Invoices are stored as parquet")
    until(lambda: server.documents(bank).keys() == {pet, other})

    hits = memory.recall("which breed of dog?")  # no word in common, so only the server can find it
    assert (hits[0].id, hits[0].tags, hits.notice) == (pet, ("home",), "")
    assert not memory.recall("?!*").notice

    memory.edit(pet, "Biscuit is a beagle", revision=1)
    until(lambda: server.documents(bank).get(pet) == "Biscuit is a beagle")
    memory.forget(pet)
    until(lambda: server.documents(bank).keys() == {other})
    assert pet not in [hit.id for hit in memory.recall("which breed of dog?")]


def test_tags_keep_identities_projects_and_turns_apart(new_memory, server, bank):
    memory = new_memory()
    private, shared = memory.retain("The dog is called Biscuit"), memory.promote("The dog eats at noon")
    for turn in range(1, 9):
        memory.note_turn("walks", 1, turn, f"Where did the dog go on day {turn}?", "To the harbour.")
    until(lambda: len(server.documents(bank)) == 10)

    def recalled(**where):
        return {hit.id for hit in new_memory(machine="elsewhere", **where).recall("dog")}

    assert recalled() == {private, shared}
    assert recalled(project="other") == {shared}
    assert recalled(identity="bob") == set()
    turns = memory.history("dog harbour")
    assert {turn.turn for turn in turns} == set(range(1, 9))
    assert turns[0].chat == "walks" and "To the harbour." in turns[0].excerpt
    assert new_memory(project="other").history("dog harbour") == []


def test_an_outage_in_the_middle_loses_nothing(new_memory, server, bank):
    memory = new_memory()
    before = memory.retain("The warehouse is in Rotterdam")
    until(lambda: before in server.documents(bank))

    server.kill()
    try:
        during = memory.retain("The depot is in Antwerp")
        hits = memory.recall("depot")
        assert [hit.id for hit in hits] == [during] and "cannot be reached, so this is local recall" in hits.notice
        assert "will be told to forget" in memory.forget(before).notice
        memory.close()  # the kernel ends too
    finally:
        server.start()

    memory = new_memory()
    assert before not in [hit.id for hit in memory.recall("warehouse Rotterdam")]
    until(lambda: server.documents(bank) == {during: "The depot is in Antwerp"})
    assert not memory.recall("depot").notice


def test_a_wrong_key_keeps_the_writes_for_the_right_one(new_memory, server, bank):
    memory = new_memory(key="not-the-key")
    id = memory.retain("The depot is in Antwerp")
    hits = memory.recall("depot")
    assert [hit.id for hit in hits] == [id] and "refused the key" in hits.notice
    memory.close()
    assert server.documents(bank) == {}

    new_memory().recall("depot")
    until(lambda: id in server.documents(bank))
