"""The durable file and its index: projects, revisions, hand edits, damage, several writers, and forgetting."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from diploid_kernel.errors import MemoryConflict, MemoryStoreError, SettingsError, UsageError
from diploid_kernel.memory.memory import Memory, MemoryOptions

SAMPLE = Path(__file__).with_name("samples") / "memory-1.jsonl"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "ada"


@pytest.fixture
def memory(folder):
    return Memory(folder, Path("/project"))


@pytest.fixture
def file(folder):
    return folder / "memory" / "records.jsonl"


def texts(records):
    return [record.text for record in records]


def files_holding(folder, *words):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path.name for path in files if any(word.encode() in path.read_bytes() for word in words)]


@pytest.mark.parametrize(
    "save",
    [
        bytes,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\n\n").strip(),
    ],
    ids=["as written", "on Windows", "blank lines and no last newline"],
)
def test_version_1(memory, file, save):
    file.parent.mkdir(parents=True)
    file.write_bytes(content := save(SAMPLE.read_bytes()))

    assert len(memory) == 5
    assert texts(memory.promoted()) == ["Zoë prefers polars"]
    assert texts(memory.recall("target column")) == ["The label is churned_30d", "The target column is churn"]
    assert texts(hits := memory.recall("raw export"))[1] == "Bo: In the bucket, under 数据"
    assert (hits[1].revision, hits[1].when, hits.notice) == (2, datetime(2026, 3, 3, 9, tzinfo=UTC), "")
    assert file.read_bytes() == content

    memory.retain("one more")
    memory.forget("5n2hv8e6cz")
    assert len(Memory(file.parents[1], Path("/project"))) == 5 and b"Bo:" not in file.read_bytes()


def test_reading_makes_no_file(memory, folder):
    assert (
        memory.recall("x") == memory.relevant("x") == memory.promoted() == memory.recent() == memory.history("x") == []
    )
    for change in (memory.get, memory.forget, memory.demote, memory.promote, lambda id: memory.edit(id, "x", 1)):
        with pytest.raises(UsageError, match="no memory '0000000000'"):
            change("0000000000")
    memory.note_turn("chat", 1, 1, "hello", "hi")
    memory.close()
    assert len(memory) == 0 and not folder.exists()


def test_files_are_private(memory, folder):
    memory.forget(memory.retain("x"))
    assert {path.stat().st_mode & 0o077 for path in folder.rglob("*")} == {0}


def test_a_memory_stays_in_its_project_until_promoted(memory, folder, tmp_path):
    other, stranger = Memory(folder, Path("/other")), Memory(tmp_path / "bob", Path("/project"))
    id = memory.retain("Use metric units")
    assert other.recall("metric") == other.promoted() == []
    with pytest.raises(UsageError):
        other.forget(id)

    assert memory.promote(id) == memory.promote("Use metric units") == id
    assert texts(other.promoted()) == texts(other.recall("metric")) == ["Use metric units"]
    assert stranger.recall("metric") == stranger.promoted() == []

    other.demote(id)
    assert (len(other), len(memory), memory.promoted()) == (0, 1, [])


def test_an_edit_from_an_old_revision_conflicts(memory, folder):
    id = memory.retain("alpha", tags=["greek"])
    assert Memory(folder, Path("/project")).edit(id, "beta", revision=1).revision == 2
    with pytest.raises(MemoryConflict, match="revision 2"):
        memory.edit(id, "gamma", revision=1)
    assert texts(memory.recall("beta", tags=["greek"])) == ["beta"] and memory.recall("alpha gamma") == []


def test_secrets_are_masked_before_they_are_stored(memory, folder, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", secret := "canary0123456789abcdef")
    id = memory.retain(f"the key is {secret}", tags=[secret], thread=secret, source=secret)
    memory.edit(id, f"still {secret}", 1)
    memory.promote('password = "hunter2hunter2"')
    assert memory.get(id).text == "still [masked SHOP_API_KEY]"
    assert files_holding(folder, secret, "hunter2") == []


def test_kernels_and_threads_write_at_once_and_lose_nothing(memory, folder):
    counter = memory.retain("0")
    program = f"""
from diploid_kernel.errors import MemoryConflict
from diploid_kernel.memory.memory import Memory
memory = Memory({str(folder)!r}, "/project")
for number in range(30):
    memory.retain("kept", thread="shared")
    if number % 10 == 0:
        memory.forget(memory.retain("passing"))
    while True:
        try:
            record = memory.get({counter!r})
            memory.edit(record.id, str(int(record.text) + 1), record.revision)
            break
        except MemoryConflict:
            pass
"""
    kernels = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(3)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: (memory.retain("kept"), memory.recall("kept")), range(40)))
    assert [kernel.wait() for kernel in kernels] == [0, 0, 0]
    assert memory.get(counter).text == "90"
    assert len(memory.recall("kept", limit=1000)) == len(memory) - 1 == 130


@pytest.mark.parametrize("is_open", [True, False])
@pytest.mark.parametrize(
    "damage",
    [
        lambda path: shutil.rmtree(path.parent),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"not a database" * 500),
        lambda path: path.write_bytes(path.read_bytes()[:9000]),
        lambda path: path.write_bytes(b"".join([(old := path.read_bytes())[:24], b"\xff" * (len(old) - 24)])),
    ],
    ids=["deleted", "empty", "replaced", "cut", "overwritten"],
)
def test_a_damaged_index_is_rebuilt(memory, folder, damage, is_open):
    id = memory.retain("The depot is in Antwerp")
    assert len(memory) == 1
    if not is_open:
        memory.close()
    damage(next(folder.glob("memory/index/*.sqlite")))
    assert [hit.id for hit in memory.recall("depot")] == [id]


def test_a_search_survives_other_projects_forgetting_whenever_it_waits_for_the_lock(memory, folder, monkeypatch):
    id, other, store = memory.retain("walrus"), Memory(folder, Path("/other")), memory._ledger.store

    def lock(lock=store.lock):
        other.forget(other.retain("seal"))
        return lock()

    monkeypatch.setattr(store, "lock", lock)
    assert [hit.id for hit in memory.recall("walrus")] == [id]


def test_hand_edits_show_at_once(memory, file):
    id, _ = memory.retain("The depot is in Antwerp"), memory.retain("Delete this line")
    assert len(memory) == 2
    header, first, _ = file.read_text().splitlines()
    file.write_text("\n".join([header, first.replace("Antwerp", "Ghent"), '{"text": "By hand", "promoted": true}']))
    memory.retain("Written after")

    assert texts(memory.recent()) == ["Written after", "By hand", "The depot is in Ghent"]
    assert memory.recall("Antwerp") == [] and memory.recall("Ghent")[0].id == id
    memory.forget(memory.promoted()[0].id)
    assert "By hand" not in file.read_text()


@pytest.mark.parametrize(
    "line", [b'{"id":"1","text":"torn', b'{"text":"caf\xe9"}', b'{"text":"x","when":"03/04/26"}', b'{"text":5}', b"[]"]
)
def test_a_line_that_cannot_be_read_is_named_and_kept(memory, file, line):
    id = memory.retain("before")
    file.write_bytes(file.read_bytes() + line)
    memory.retain("after")
    assert texts(hits := memory.recall("after")) == ["after"] and "1 line that cannot be read (3)" in hits.notice
    memory.forget(id)
    assert line in file.read_bytes() and "(2)" in memory.relevant("anything").notice


@pytest.mark.parametrize(
    ("header", "message"), [({"format": "diploid-memory", "version": 2}, "version 2"), ({}, "not a diploid-memory")]
)
def test_another_format_is_refused_and_untouched(memory, file, header, message):
    file.parent.mkdir(parents=True)
    file.write_text(content := json.dumps(header) + '\n{"text": "x"}\n')
    for use in (memory.retain, memory.recall, memory.relevant, memory.promote, memory.forget):
        with pytest.raises(MemoryStoreError, match=message):
            use("x")
    assert file.read_text() == content


def test_a_folder_that_cannot_be_written_is_named(memory, folder):
    folder.write_text("a file is in the way")
    with pytest.raises(MemoryStoreError, match="DIPLOID_HOME"):
        memory.retain("x")


def test_forgetting_leaves_no_byte(memory, folder):
    other = Memory(folder, Path("/other"))
    for number in range(60):
        memory.retain(f"filler {number}", thread="t")
        if number == 30:
            id = memory.retain("Quokka: zanzibar " + "xylophon " * 2000, tags=["wombat"], thread="t")
        assert len(memory) > number  # each makes a segment of the index
    memory.edit(id, "revised kumquat", 1)
    memory.promote(id)
    lone = memory.retain("alone", thread="yggdrasil")
    assert other.recall("kumquat") and memory.recall("kumquat")

    assert memory.forget(id) == memory.forget(lone) == []
    assert files_holding(folder, id, "uokka", "anzibar", "ylophon", "ombat", "umquat", "ggdrasil") == []
    assert other.recall("kumquat") == other.promoted() == memory.recall("kumquat zanzibar") == []
    assert len(memory) == 60 and memory.recall("filler 31")[0].text == "filler 31"


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda m: m.retain(" \n"), "empty"),
        (lambda m: m.retain(None), "must be a string"),
        (lambda m: m.retain("x" * 100_001), "at most 100,000"),
        (lambda m: m.retain("x", tags=5), "list of strings"),
        (lambda m: m.retain("x", tags=map(str, range(10**12))), "at most 50"),
        (lambda m: m.retain("x", tags=[""]), "1 to 200"),
        (lambda m: m.retain("x", when=date.today()), "must be a datetime"),
        (lambda m: m.retain("x", thread=[]), "must be a string"),
        (lambda m: m.retain("x", corrects="nothing"), "no memory"),
        (lambda m: m.recall(None), "must be a string"),
        (lambda m: m.recall("x" * 100_001), "at most 100,000"),
        (lambda m: m.recall("x", limit=-1), "whole number"),
        (lambda m: m.recent("3"), "whole number"),
        (lambda m: m.promote(3), "must be a string"),
        (lambda m: m.forget(None), "must be a string"),
    ],
)
def test_bad_arguments_are_refused(memory, use, message):
    with pytest.raises(UsageError, match=message):
        use(memory)
    assert len(memory) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "hindsite"}, "Did you mean hindsight"),
        ({"embeddings": 3}, "true, false"),
        ({"backend": "hindsight", "url": "localhost:8888"}, "must look like"),
        ({"backend": "hindsight", "key": "clé"}, "Copy the key again"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(SettingsError, match=message):
        MemoryOptions(**options)


def test_odd_text_survives(memory):
    text = 'line one\r\n\u2028"two" \\ 🎉\x85'
    assert memory.get(memory.retain(text, tags="one tag", thread=7)).text == text
    assert texts(memory.recall("surrogate")) == [] and memory.retain("lone \ud83d surrogate\0")
    assert texts(memory.recall("surrogate \ud83d")) == ["lone ? surrogate "]
