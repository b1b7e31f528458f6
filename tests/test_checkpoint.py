"""A long chat keeps its old turns in a checkpoint, which must never show."""

import gc
import os
import pickle
import sqlite3
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.scripted import do, journals, tool

from diploid_kernel.errors import JournalError
from diploid_kernel.journal import file, journal, turns
from diploid_kernel.journal.journal import Journal
from diploid_kernel.journal.state import ChatState
from diploid_kernel.journal.turn import Turn

VIEWS = ("/status", "/metrics", "/sessions")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(journal, "BATCH", 2)
    monkeypatch.setattr(turns, "_RECENT", 1)


@pytest.fixture
def path(tmp_path):
    """Five turns, of which the checkpoint has four."""
    with closing(Journal(path := tmp_path / "my chats?" / "long.jsonl")) as opened:
        for _ in range(5):
            add_turn(opened)
    return path


def add_turn(opened, *events):
    number = opened.state.last_turn + 1
    prompt = {"type": "prompt", "session": 1, "text": f"prompt {number}", "slot": f"cell {number}"}
    events = (prompt, *events, {"type": "text", "text": "é\ud800"}, {"type": "end", "stop_reason": "end_turn"})
    opened.write(*({**event, "turn": number} for event in events))


def facts(state):
    plain = {name: value for name, value in vars(state).items() if name not in ("turns", "slots", "recordings")}
    return plain, dict(state.turns), {turn.slot: state.slots.get(turn.slot) for turn in state.turns.values()}


def assert_opens_as_its_journal(path):
    with closing(Journal(path)) as opened:
        folded = list(opened.state.turns.changed)
        assert facts(opened.state) == facts(ChatState(file.read(path)))
        return folded


def test_a_real_chat_is_the_same_with_it_and_without(agent, scripted):
    agent.command("/plugin enable working_memory")
    for number in range(3):
        agent.ask(do(("say", f"Reply {number}."), tool(title="t")))
        agent.ask(f"Question {number}")
    for line in ("/branch turn 2", "/summarize", "/new", "/resume 2"):
        agent.command(line)
        agent.ask(f"After {line}")
    agent.ask("Last")
    agent.close()
    (path,) = journals()

    assert len(assert_opens_as_its_journal(path)) < 2
    assert path.with_suffix(".state").stat().st_mode & 0o077 == 0
    shown = [agent.command(line) for line in VIEWS]
    agent.close()
    path.with_suffix(".state").unlink()
    assert [agent.command(line) for line in VIEWS] == shown


def test_only_what_follows_it_is_folded(path):
    assert assert_opens_as_its_journal(path) == [5]


def test_old_turns_leave_memory_and_come_back_as_they_were(path):
    with closing(Journal(path)) as opened:
        state, held = opened.state, opened.state.turns[2]
        state.slots["cell 1"].is_current = True
        opened.write({"type": "kept", "turn": 3, "slot": "other", "cell": "abc"})
        for _ in range(50):
            add_turn(opened, {"type": "tool", "id": "t", "input": OrderedDict(a=1)})
        gc.collect()
        assert sum(type(each) is Turn and each.among is state.turns for each in gc.get_objects()) < 6
        assert state.turns[3].parent is held and state.slots["other"].kept_in == "abc"
        assert state.turns[1].is_current and not state.turns[4].is_current
        assert state.turns[9].calls["t"].input == {"a": 1}
    with closing(Journal(path)) as opened:
        assert not opened.state.turns[1].is_current  # its variables went with that kernel


def test_threads_get_the_turns_that_they_ask_for(path):
    numbers = [1, 2, 3] * 1000
    with closing(Journal(path)) as opened, ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda number: opened.state.turns[number].number, numbers)) == numbers


def test_the_text_of_a_memory_stays_out_of_it(path):
    with closing(Journal(path)) as opened:
        opened.state.turns[5].add_memories([{"id": "m1", "text": "the heron is secret"}])
        add_turn(opened)
        assert not opened.state.turns.changed
    assert b"heron" not in path.with_suffix(".state").read_bytes()


@pytest.mark.parametrize("edit", [lambda text: text.replace(b"prompt 1", b"PROMPT 1"), lambda text: text[:400]])
def test_an_edited_journal_wins(path, edit):
    path.write_bytes(edit(path.read_bytes()))
    assert_opens_as_its_journal(path)
    assert_opens_as_its_journal(path)


def test_other_code_makes_it_again(path, monkeypatch):
    monkeypatch.setattr(journal, "CODE", "a later release")
    assert assert_opens_as_its_journal(path) == []  # all five went into a new one


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:5000], lambda data: data[::-1]])
def test_a_damaged_one_is_made_again(path, damage):
    path.with_suffix(".state").write_bytes(damage(path.with_suffix(".state").read_bytes()))
    assert_opens_as_its_journal(path)


def test_it_runs_no_code_and_late_damage_is_named(path, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with closing(sqlite3.connect(path.with_suffix(".state"))) as database, database:
        database.execute("REPLACE INTO saved VALUES (1, ?)", [pickle.dumps(Trap())])
    with closing(Journal(path)) as opened, pytest.raises(JournalError, match="Nothing is lost"):
        opened.state.session.turns()
    assert not (tmp_path / "ran").exists()
    assert_opens_as_its_journal(path)


def test_turns_stay_in_memory_if_it_cannot_be_written(path):
    path.with_suffix(".state").unlink()
    path.with_suffix(".state").mkdir()
    with closing(Journal(path)) as opened:
        for _ in range(10):
            add_turn(opened)
        assert len(opened.state.session.turns()) == 15
