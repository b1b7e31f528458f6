"""Restart & Run All, and editing cells, in a live notebook."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from support.runs import RECORDING
from support.scripted import call, do, events, identity, journals, python, tool, write_file, write_settings

from diploid_kernel import Agent
from diploid_kernel.errors import ReplayError
from diploid_kernel.journal.turn import Turn
from diploid_kernel.replay.ancestry import Ancestry
from diploid_kernel.replay.check import check


def ask(words, *steps, options=""):
    """A cell whose reply differs each time that the agent gives one."""
    return f"%%agent {options}\n{words}\n{do(*steps, ('unique',))}"


def answer(book, name):
    return re.findall(r"answer-\w+", book.shown(name))


def asked(scripted):
    return [prompt.partition("\n")[0] for prompt in scripted.prompts]


def stored():
    return {path: path.read_bytes() for path in Path(os.environ["DIPLOID_HOME"]).rglob("*") if path.is_file()}


def test_a_second_run_all_calls_no_agent_and_stores_nothing(new_book, scripted):
    book = new_book(
        data="items = [3, 1]",
        model="%agent /model large",
        sort=ask("sort @items", python("items.sort(); print(items); top = items[-1]"), options="-o reply"),
        new="%agent /new",
        typed=f"%%agent -o n --as int\n{do(tool(title='ls', status='completed'), ('say', '7'))}",
        models="%agent /models",
        status="%agent /status",
    ).run_all()
    first, messages, files = answer(book, "sort"), len(scripted.messages), stored()
    book.run_all()
    assert book.kernel.value("items, top, n, reply.replayed, reply.model") == "[1, 3] 3 7 True large"
    assert answer(book, "sort") == first and re.search(
        r"replayed from \d{4}-\d\d-\d\d · .* · large", book.shown("sort")
    )
    assert "1 tool call shown, not repeated" in book.shown("typed") and "large-fast" in book.shown("models")
    assert "2 of 2" in book.shown("status") and len(scripted.messages) == messages and stored() == files

    assert "large" in book.kernel.run("%agent next").markdown
    assert "session/resume" in scripted.methods and "restarted" not in scripted.context


def test_changed_data_asks_again_from_there_on_and_old_data_finds_its_recording(new_book, scripted):
    book = new_book(before=ask("before"), data="x = 1", uses=ask("uses @x"), after=ask("after")).run_all()
    first = answer(book, "after")
    book.cells["data"] = "x = 2"
    book.run_all()
    assert asked(scripted) == ["before", "uses @x", "after", "uses @x", "after"]
    assert "asked again&#58; &#64;x has changed" in book.shown("uses") and "answered differently" in book.shown("after")
    sent = json.dumps(scripted.received("session/prompt")[3])
    assert answer(book, "before")[0] in sent and first[0] not in sent
    book.run_all()
    book.cells["data"] = "x = 1"
    book.run_all()
    assert answer(book, "after") == first and len(scripted.prompts) == 5
    book.kernel.run("%agent and now?")
    assert first[0] in scripted.context and scripted.context.count("<user>") == 3


def test_what_makes_a_recording_stale(new_book, scripted):
    write = "open('a.csv', 'w').write('b')"
    cases = [
        ("# as it was", call("read_cells", executed=[3]), "# edited", "a cell that it read has changed"),
        ("pass", call("inspect", name="x"), "x = 2", "x has changed"),
        ("pass", python("y = f()"), "pass", "f has changed"),
        ("pass", python("y = x"), "del x", "x is missing"),
        ("pass", python("y = len(open('a.csv').read())"), write, "file a.csv has changed"),
        ("pass", tool(rawInput={"command": "cat a.csv"}), "pass", "file a.csv has changed"),
        ("pass", python("y = len(open(P).read())"), "pass", "file a.csv has changed"),
        ("pass", python("y = 1"), "1/0", "an error that it never saw"),
    ]
    book = new_book(setup="x = 1; P = 'a.csv'; open('a.csv', 'w').write('a')\ndef f(): return x")
    for n, (before, step, *_) in enumerate(cases):
        book.cells |= {f"change{n}": before, f"turn{n}": ask("go", step)}
    book.run_all()
    book.cells |= {f"change{n}": case[2] for n, case in enumerate(cases)}
    book.restart().run(*book.cells)
    assert [case[3] for n, case in enumerate(cases) if case[3] not in book.shown(f"turn{n}")] == []
    assert len(scripted.prompts) == 2 * len(cases)


def test_a_step_with_other_output_hands_over_and_no_step_runs_twice(new_book, scripted, monkeypatch):
    steps = "log.append(1)", "import os; log.append(2); print(os.environ['REGION'])", "log.append(3)"
    monkeypatch.setenv("REGION", "north")
    book = new_book(log="log = []", turn=ask("go", *map(python, steps))).run_all()
    monkeypatch.setenv("REGION", "south")
    for _ in range(2):
        assert book.run_all().kernel.value("log") == "[1, 2, 3]" and len(scripted.prompts) == 2
    assert "Do not run them again" in scripted.context and "log.append(2)" in scripted.context
    assert "log.append(3)" not in scripted.context


def test_addresses_timings_random_draws_and_files_it_wrote_are_not_compared_and_a_lock_only_vaguely(new_book, scripted):
    steps = "object()", "%time x = 1", "import random; r = random.random()", "print(r)"
    steps += "set('abcdef')", "import time; time.time()", "import numpy; numpy.random.default_rng().random()"
    steps += "open('out.txt', 'w').write(str(r)); None", "text = open('out.txt').read()"
    book = new_book(data="import threading; lock = threading.Lock()", vague=ask("@lock"))
    book.cells["turn"] = ask("go", *map(python, steps), call("list_variables"), python("1/0"))
    assert "lock is compared by its description only" in book.run_all().run_all().run_all().shown("vague")
    assert len(scripted.prompts) == 2


def test_an_applied_turn_and_a_fix_for_no_error_are_shown_and_not_run(new_book, scripted):
    book = new_book(
        data="x = [1]", grow=ask("grow", python("x.append(2)")), fails="1/0", fix=ask("fix", python("z = 1"))
    )
    book.restart().run("load", "data", "grow")
    assert "already applied" in book.run("grow").markdown and book.kernel.value("x") == "[1, 2]"
    book.run("fails", "fix")
    assert "code not run" not in book.save().restart().run(*book.cells).markdown
    book.cells["fails"] = "1/1"
    assert "no longer occurs" in book.run_all().shown("fix") and book.kernel.value("'z' in dir()") == "False"
    assert len(scripted.prompts) == 2


def test_a_turn_that_only_followed_an_error_still_runs_without_it(new_book, scripted):
    book = new_book(data="x = [1, 2]", typo="prnt(1)", turn=ask("sum @x", python("total = sum(x)")))
    book.restart().run(*book.cells)
    book.cells["typo"] = "print(1)"
    assert book.save().run_all().kernel.value("total") == "3" and len(scripted.prompts) == 1


def test_sorted_data_is_not_taken_for_an_applied_turn_and_a_failed_step_binds_nothing(new_book):
    book = new_book(data="x = [2, 1]; top = 0; rate = 1", sort=ask("go", python("x.sort(); top = x[-1]")))
    book.cells["fails"] = ask("go", python("nope; rate = 5"), python("y = rate"))
    book.run_all()
    book.cells["data"] = "x = [1, 2]; top = 0; rate = 7"
    assert book.run_all().kernel.value("top") == "2" and "rate has changed" in book.shown("fails")


def test_after_a_restart_the_agent_is_told_that_its_variables_are_gone_unless_they_were_replayed(new_book, scripted):
    book = new_book(b=ask("b"), a=ask("a", python("y = 1"))).run_all()
    book.cells = {name: book.cells[name] for name in ("load", "a", "b")}
    book.restart().run("load")
    book.kernel.run("%agent and y?")
    assert "variables are gone" in scripted.context
    book.cells["b"] = ask("b, edited")
    book.run("a", "b")  # which takes back both, and then gives the cell above it again
    assert "y = 1" in scripted.context and "variables are gone" not in scripted.context


def test_what_an_earlier_step_changed_is_checked_when_it_is_read(new_book, scripted):
    data = "import matplotlib.pyplot as plt; fig, ax = plt.subplots(); d = [1, 0]\ndef size(): return len(d)"
    steps = map(python, ("ax.set_title('t');", "fig", "d = d[:1]", "n = size()"))
    book = new_book(data=data, turn=ask("go", *steps, options="-o r"), then=ask("about @r")).run_all().run_all()
    assert len(scripted.prompts) == 2
    book.cells["data"] += " + 1"
    assert "size has changed" in book.run_all().shown("turn")


def test_a_copy_of_the_notebook_does_not_answer_for_the_original(new_book):
    book = new_book(turn=ask("go")).run_all()
    first, original = answer(book, "turn"), book.path
    book.path = Path(shutil.copy(original, original.with_name("copy.ipynb")))
    book.restart().run("load")
    book.kernel.run(ask("go", options="--fresh"), cell="turn")
    book.path = original
    assert answer(book.run_all(), "turn") == first


def test_fresh_pin_off_and_only(new_book, scripted, monkeypatch):
    book = new_book(data="x = 1", turn=ask("@x", python("y = x * 2; y"))).run_all()
    book.cells |= {"data": "x = 5", "turn": book.cells["turn"].replace("%%agent", "%%agent --pin")}
    assert "pinned, though" in book.run_all().shown("turn") and book.kernel.value("y") == "10"
    book.cells["turn"] = book.cells["turn"].replace("--pin", "")
    book.kernel.run("%agent /config replay only")
    error = book.run("turn").error
    assert error["ename"] == "ReplayError" and "@x has changed" in error["evalue"] and len(scripted.prompts) == 1
    book.kernel.run("%agent /config replay off")
    book.run("turn", "turn")
    book.kernel.run("%agent /config replay auto")
    book.cells["turn"] = book.cells["turn"].replace("%%agent", "%%agent --fresh")
    book.run("turn")
    assert len(scripted.prompts) == 4 and "answer-" not in scripted.context


def test_each_occurrence_replays_its_own_answer(new_book, scripted):
    loop = f"for _ in range(3):\n    %agent {do(('unique',))}"
    book = new_book(one=ask("same"), two=ask("same"), loop=loop).run_all()
    answers = [answer(book, name) for name in ("one", "two", "loop")]
    book.run_all()
    assert [answer(book, name) for name in ("one", "two", "loop")] == answers
    assert len({each for found in answers for each in found}) == len(scripted.prompts) == 5


def test_moved_deleted_inserted_and_copied_cells_and_a_new_name(new_book, scripted):
    book = new_book(a=ask("a"), b=ask("b"), c=ask("c")).run_all()
    book.cells = {name: book.cells.get(name) or ask("new") for name in ("load", "new", "c", "a")}
    book.cells["copy"] = book.cells["a"]
    book.path = book.path.rename(book.path.with_name("renamed.ipynb"))
    book.run_all().run_all()
    assert asked(scripted) == ["a", "b", "c", "new", "a"] and len(journals()) == 1
    book.cells["c"] = ask("c, edited")
    book.run_all().run_all().run_all()
    assert asked(scripted)[5:] == ["c, edited", "a", "new", "a"]  # all that were first asked after it, until it settles
    answers = re.findall(r"answer-\w+", json.dumps(events("text")))
    assert answers[3] in json.dumps(scripted.received("session/prompt")[5])


def test_editing_an_earlier_cell_branches_and_the_newest_is_a_chat_box(new_book, scripted):
    book = new_book(a=ask("first"), b=ask("second"), box=ask("yes")).run_all()
    for words in ("no", "yes"):
        book.cells["box"] = ask(words)
        book.run("box")
    assert asked(scripted)[2:] == ["yes", "no", "yes"] and scripted.methods.count("session/new") == 1
    book.cells["b"] = ask("second, edited")
    assert "prompt or options have changed" in book.run("b").markdown
    assert re.findall(r"<user>(.*)", scripted.context) == ["first"]


def test_finding_every_turn_of_a_conversation_reads_each_once():
    class Counted(dict):
        def __getitem__(self, number):
            reads.append(number)
            return super().__getitem__(number)

    turns, reads, ancestry = Counted(), [], Ancestry()
    for number, follows in [*((n, n - 1 or None) for n in range(1, 101)), (101, 100), (102, 50)]:
        turns[number] = Turn(number, 1, "", 0, follows, slot=f"slot {number % 100}", among=turns)
    assert [ancestry.find(f"slot {n}", turns.get(100)) for n in range(1, 100)] == [*range(1, 100)]
    assert ancestry.find("slot 1", turns.get(101)) == 101 and len(reads) == 100
    assert [ancestry.find(f"slot {n}", turns.get(102)) for n in (1, 2, 51)] == [1, 102, None]


def test_a_stale_cell_is_asked_in_the_session_that_it_belongs_to(new_book, scripted):
    book = new_book(data="x = 1", a=ask("a"), b=ask("b @x"), new="%agent /new", c=ask("c")).run_all()
    book.cells["data"] = "x = 2"
    book.restart().run("load", "data", "a", "b")
    assert re.findall(r"<user>(.*)", scripted.context) == ["a"]
    book.run("new", "c")
    assert "<user>" not in scripted.context


def test_failed_and_masked_turns_are_not_replayed(new_book, scripted, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "canary-1234567")
    book = new_book(masked=ask("a", python("t = 'canary-' '1234567'; u = 'canary-1234567'")))
    book.cells["failed"] = ask("b", ("exit", 1, ""))
    for _ in range(2):
        book.restart().run(*book.cells)
        book.save()
    assert "was masked" in book.shown("masked") and "failed last time" in book.shown("failed")


def test_a_save_in_the_middle_of_run_all_loses_nothing(new_book, scripted, monkeypatch, tmp_path):
    book = new_book(a=ask("a"), b=ask("b")).run_all()
    monkeypatch.setenv("DIPLOID_HOME", str(tmp_path / "colleague"))
    book.restart().run("load")
    book.runs.clear()
    assert "answer-" not in book.save().path.read_text()
    assert "replayed" in book.run_all().shown("b") and len(scripted.prompts) == 2


def test_a_record_file_replays_a_stripped_notebook(new_book, scripted, monkeypatch, tmp_path, workplace):
    write_settings("record: kept/replies.jsonl", workplace)
    book = new_book(a=ask("same"), b=ask("same")).run_all()
    first = answer(book, "b")
    book.cells, book.runs = {str(number): source for number, source in enumerate(book.cells.values())}, {}
    monkeypatch.setenv("DIPLOID_HOME", str(tmp_path / "colleague"))
    assert answer(book.save().run_all(), "2") == first and len(scripted.prompts) == 2


def test_a_damaged_or_unknown_recording_never_replays(new_book, monkeypatch, tmp_path):
    changes = {
        "a": (lambda recording: recording.update(version=2), "has version 2"),
        "b": (lambda recording: recording["parts"][0]["input"].update(code="b = 'tampered'"), "is damaged"),
        "c": (lambda recording: recording.update(parts=3), "is damaged"),
    }
    book = new_book(**{name: ask("go", python(f"{name} = 1")) for name in changes}).run_all()
    for name, (change, _) in changes.items():
        change(book.runs[name].bundles(RECORDING)[0])
    monkeypatch.setenv("DIPLOID_HOME", str(tmp_path / "colleague"))
    book.save().run_all()
    assert all(f"asked again&#58; its recording {words}" in book.shown(name) for name, (_, words) in changes.items())
    assert book.kernel.value("a, b, c") == "1 1 1" and len(events("prompt")) == 3


def test_a_replay_says_what_a_subagent_did_to_variables_and_a_check_fails_if_that_matters(new_book, scripted):
    book = new_book(data="import os; x = [1]", task="%agent /subagent " + do(python("import os; x.append(2); y = 3")))
    book.cells["turn"] = ask("go", call("harness_subagent", prompt=do(python("z = 4"))))
    book.restart().run("load", "data", "task").until(lambda: "turn 1" in book.shown("task"))
    book.run("turn").until(lambda: "turn 3" in book.shown("turn"))
    book.save().run_all()
    assert "code was not run again, so what it did to x, y is missing" in book.shown("task")
    assert "code was not run again, so what it did to z is missing" in book.shown("turn")
    book.cells["end"] = "y = 0; print(y)"
    passed, report = check(book.save().path)
    assert passed and "Cell 3: Its code was not run again" in report and "Cell 4: its subagent's code" in report
    book.cells["end"] = "print(sum(x))"
    passed, report = check(book.save().path)
    assert not passed and "cell 3" in report and "A later cell reads x," in report


def test_no_secret_is_in_the_saved_file(new_book, scripted, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "canary-1234567")
    book = new_book(data="import os; key = os.environ['MY_API_KEY']")
    book.cells["turn"] = ask("@key", python("print(key); key"), ("variable", "MY_API_KEY"))
    with Agent() as planter:
        planter.memory.retain("The warehouse schema is canary-unasked")
        planter.memory.retain("Invoices are in canary-recalled")
        promoted = planter.memory.promote("The user is canary-promoted")
        planter.ask(do(("say", "Quarterly canary-history")))
    for name in ("SOUL.md", "MEMORY.md"):
        write_file(identity() / name, f"canary-{name}")
    write_file(identity() / "skills/tidy/SKILL.md", "canary-skill")
    quietly = [("memory_recall", {"query": "invoices"}), ("history_search", {"query": "quarterly"})]
    quietly += [("skill_read", {"name": "tidy"}), ("memory_promote", {"fact": promoted})]
    book.cells["memory"] = ask("Which warehouse schema?", *(("quietly", *each) for each in quietly))
    commands = ("recall", "recall invoices", "memory", "memory schema", "history quarterly", "skill list", "identity")
    book.cells |= {f"command{n}": f"%agent /{line}" for n, line in enumerate(commands)}
    book.cells |= {"dry": ask("Which warehouse schema?", options="--dry-run"), "export": "%agent /export out.ipynb"}

    for _ in range(2):
        assert "canary" not in book.run_all().path.read_text() + Path("out.ipynb").read_text()
        assert re.search(r"(?s)Using \d memories.*Found 1 memory.*Found 1 turn", book.shown("memory"))
    assert "replayed" in book.shown("turn") and "replayed" in book.shown("memory")
    sent = json.dumps(scripted.messages)
    assert all(f"canary-{each}" in sent for each in ("unasked", "promoted", "SOUL.md", "MEMORY.md"))
    kept = b"".join(content for path, content in stored().items() if path.suffix == ".jsonl" and "chats" in path.parts)
    assert re.findall(rb"canary-\w+", kept) == [b"canary-history"] * 2


def test_a_prompt_is_not_asked_anew_without_its_pasted_image(new_agent, scripted, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:  # as the panel gives one
        patch.setattr("diploid_kernel.replay.replayer.Replayer._pasted_images", lambda *_: [{"mime": "a", "data": ""}])
        new_agent(record="turns.jsonl").ask("What is this?")
    monkeypatch.setenv("DIPLOID_HOME", str(tmp_path / "a colleague"))
    assert new_agent(record="turns.jsonl").ask("What is this?").replayed
    monkeypatch.setenv("DIPLOID_REPLAY", "off")
    with pytest.raises(ReplayError, match="pasted image"):
        new_agent(record="turns.jsonl").ask("What is this?")
    assert len(scripted.prompts) == 1
