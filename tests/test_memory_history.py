"""Searching the dialogue in an identity's journals."""

import shutil
import time
from pathlib import Path

import pytest
from support.scripted import identity, write_file

from diploid_kernel.journal.file import HEADER, encode
from diploid_kernel.memory.memory import Memory
from diploid_kernel.memory.projects import mark_of


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "ada" / "chats").mkdir(parents=True)
    return tmp_path / "ada"


@pytest.fixture
def memory(folder):
    return Memory(folder, Path("/project"))


@pytest.fixture
def write(folder):
    def write(chat, *events):
        path = folder / "chats" / f"{chat}.jsonl"
        header = [] if path.exists() else [HEADER]
        with path.open("ab") as file:
            file.writelines(map(encode, [*header, *events]))
        return path

    return write


def turn(number, prompt, *chunks, cwd=None):
    return [
        {"type": "prompt", "turn": number, "session": 1, "text": prompt, "at": 1_700_000_000 + number},
        *[{"type": "link", "cwd": cwd}] * bool(cwd),
        {"type": "sent", "turn": number},
        *({"type": "text", "turn": number, "text": chunk} for chunk in chunks),
        {"type": "end", "turn": number},
    ]


def places(turns):
    return [(turn.chat, turn.turn) for turn in turns]


def test_a_journal_of_version_1_is_searched_and_never_recalled(memory, folder):
    shutil.copy(Path(__file__).with_name("samples") / "journal-1.jsonl", folder / "chats" / "old.jsonl")
    found = memory.history("cafe", limit=1)[0]
    assert (found.chat, found.session, found.turn) == ("old", 1, 1)
    assert (found.prompt, found.excerpt, int(found.when.timestamp())) == (
        "Hello, café",
        "You said: Hello, café",
        1798906537,
    )
    assert memory.recall("cafe") == memory.relevant("Hello, café") == []


def test_only_turns_of_this_project_are_found(memory, folder, write):
    write("a", *turn(1, "adopted walrus"), *turn(2, "walrus", cwd="/project"), *turn(3, "walrus", cwd="/other"))
    write("b", *turn(1, "walrus", cwd="/other"))
    assert sorted(places(memory.history("walrus"))) == [("a", 1), ("a", 2)]
    assert sorted(places(Memory(folder, Path("/other")).history("walrus"))) == [("a", 3), ("b", 1)]


def test_memories_and_dialogue_follow_a_folder_that_is_moved_and_reach_no_other(folder, write, tmp_path):
    def known(project):
        memory = Memory(folder, project)
        return [hit.text for hit in memory.recall("walrus")], places(memory.history("walrus"))

    (old := tmp_path / "sales").mkdir()
    if not mark_of(str(old)):
        pytest.skip("This file system does not say when a folder was made.")
    write("a", *turn(1, "walrus", cwd=str(old)))
    for text in ("Is it a walrus?", "It is a seal."):
        Memory(folder, old).retain(text, thread="t")
    ours, nothing = known(old), ([], [])
    assert len(ours[0]) == 2 and ours[1] == [("a", 1)]

    copy, new = shutil.copytree(old, tmp_path / "copy"), old.rename(tmp_path / "renamed")
    assert known(copy) == nothing and known(new) == ours
    new.rename(newest := tmp_path / "set aside")
    new.mkdir()
    assert known(new) == nothing
    prompt, *rest = turn(1, "another walrus", cwd=str(new))
    write("b", prompt | {"at": time.time() + 1}, *rest)
    assert known(new) == ([], [("b", 1)]) and known(newest) == ours

    newest.rmdir()
    (unrelated := tmp_path / "unrelated").mkdir()  # which may well get the same inode
    assert known(unrelated) == nothing and Memory(folder, unrelated).moves.left_behind() == {str(newest): 2}


def test_folders_that_exchange_names_keep_their_own_memories(folder, write, tmp_path):
    live, trial = tmp_path / "live", tmp_path / "trial"
    for project in (live, trial):
        project.mkdir()
        if not mark_of(str(project)):
            pytest.skip("This file system does not say when a folder was made.")
        write(project.name, *turn(1, "walrus", cwd=str(project)))
        Memory(folder, project).retain(f"The walrus of {project.name}")
    for old, new in ((live, tmp_path / "aside"), (trial, live), (tmp_path / "aside", trial)):
        old.rename(new)

    for project, former in ((live, "trial"), (trial, "live")):
        memory = Memory(folder, project)
        assert [hit.text for hit in memory.recall("walrus")] == [f"The walrus of {former}"]
        assert places(memory.history("walrus")) == [(former, 1)]
    assert not memory.moves.left_behind()


def test_it_follows_journals_as_they_grow_and_go(memory, folder, write):
    *unfinished, end = turn(2, "and then?", "a nar", "whal")
    path = write("a", *turn(1, "walrus", cwd="/project"), *unfinished)
    assert places(memory.history("walrus narwhal")) == [("a", 1)]
    path.write_bytes(path.read_bytes() + b'{"type":"text","tu\n\n')
    write("a", end)
    assert sorted(places(memory.history("walrus narwhal"))) == [("a", 1), ("a", 2)]

    next(folder.glob("memory/index/history*")).write_bytes(b"damage" * 1000)
    assert places(memory.history('"narwhal* AND')) == places(memory.history("?")) == [("a", 2)]

    path.unlink()
    write("a", *turn(1, "a different and longer chat " * 40, "seal", cwd="/project"))
    assert memory.history("walrus") == [] and places(memory.history("seal")) == [("a", 1)]
    path.rename(path.with_stem("b"))
    assert places(memory.history("seal")) == [("b", 1)]


def test_the_excerpt_shows_the_match(memory, write):
    write("a", *turn(1, "go", "filler " * 500, "the walrus sleeps ", "filler " * 500, cwd="/project"))
    write("b", *turn(1, "go", "填充" * 900, "海象", "填充" * 900, cwd="/project"))
    for query in ("walrus", "海象"):
        (found,) = memory.history(query)
        assert query in found.excerpt and len(found.excerpt) < 700


def test_a_journal_of_another_version_is_named_and_the_rest_searched(memory, folder, write):
    write("a", *turn(1, "walrus", cwd="/project"))
    (folder / "chats" / "new.jsonl").write_bytes(encode(HEADER | {"version": 2}))
    assert places(found := memory.history("walrus")) == [("a", 1)] and "new.jsonl has journal version 2" in found.notice


def test_forgetting_lists_the_journals_and_keeps_their_turns_out_of_history(memory, folder, write):
    fact = 'The "vault" is in Zanzibar'
    said = write(
        "said", *turn(1, "where?", 'the "vault" is', " in Zanz", "ibar.", cwd="/project"), *turn(2, "where now?")
    )
    used = write("used", *turn(1, "go", cwd="/project"), {"type": "tool", "turn": 1, "input": {"text": fact}})
    write("clean", *turn(1, "hello", cwd="/project"))
    id = memory.retain(fact)
    memory.edit(id, "something else", 1)
    assert places(memory.history("Zanzibar")) == [("said", 1)]

    assert memory.forget(id) == [said, used]
    assert memory.history("Zanzibar") == [] and places(memory.history("where")) == [("said", 2)]
    assert not any(b"anzibar" in path.read_bytes() for path in folder.glob("memory/**/*") if path.is_file())
    shutil.rmtree(folder / "memory" / "index")
    assert memory.history("Zanzibar") == []


def test_forgetting_lists_a_journals_checkpoint_and_deletes_one_that_has_lost_its_journal(memory, folder, write):
    said = write("said", *turn(1, "Zanzibar", cwd="/project"))
    checkpoint, orphan = (write_file(folder / "chats" / f"{name}.state", "Zanzibar") for name in ("said", "deleted"))
    assert memory.forget(memory.retain("Zanzibar")) == [said, checkpoint] and not orphan.exists()


def test_forgetting_a_short_text_spares_the_turns_that_have_it_within_a_word(memory, write):
    write("other", *turn(1, "Any feedback?", cwd="/project"))
    said = write("said", *turn(1, "Close\nDB.", cwd="/project"))
    assert memory.forget(memory.retain("db")) == [said]
    assert places(memory.history("feedback close")) == [("other", 1)]


def test_forgetting_lists_a_room_that_another_identity_hosts(memory):
    speech = [{"type": "speech", "turn": 1, "text": chunk} for chunk in ("It is in Zanz", "ibar")]
    room = identity("bob") / "chats/a.rooms/hall.jsonl"
    write_file(room, b"".join(map(encode, [HEADER, *turn(1, "where?"), *speech])))
    assert memory.forget(memory.retain("Zanzibar")) == [room]
