"""A recorded notebook in other hands: batch runners, exports, imports and scripts."""

import gc
import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import nbformat
import pytest
from playwright.sync_api import expect
from support.lab import write_notebook
from support.runs import RECORDING
from support.scripted import do, journals, python, tool, write_file, write_settings

from diploid_kernel.errors import ReplayError, UsageError
from diploid_kernel.home import home
from diploid_kernel.journal.turn import Turn
from diploid_kernel.replay.recording import Recording
from diploid_kernel.replay.signing import signing_key

SCRIPTS = Path(sys.executable).parent
DATA = "import pandas as pd\ndf = pd.DataFrame({'total': [1.0, None, 3.0]})"
CLEAN = do(("say", "Cleaning."), tool(title="Read notes", status="completed"), python("df = df.dropna(); df"))
PLOT = do(python("df.plot();"), ("say", "Plotted."))
CELLS = {"data": DATA, "clean": f"%%agent\nclean @df\n{CLEAN}", "plot": f"%agent {PLOT}", "end": "print(len(df))"}
_RECORDED = []


def run(*command):
    return subprocess.run([SCRIPTS / command[0], *command[1:]], capture_output=True, text=True)


@pytest.fixture
def shared(new_book, scripted, tmp_path, monkeypatch):
    """Only the file is copied, to someone with no state and the default policy. The first test records it."""
    if not _RECORDED:
        book = new_book(**CELLS).run_all()
        book.kernel.stop()
        scripted.log.unlink()
        _RECORDED.append(book.path.read_bytes())
    (folder := tmp_path / "colleague").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("DIPLOID_HOME", str(tmp_path / "their state"))
    monkeypatch.delenv("DIPLOID_APPROVE")
    return write_file(folder / "copy.ipynb", _RECORDED[0])


def pictures_and_recordings(path):
    bundles = [output.get("data", {}) for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", ())]
    return [bundle[mime] for bundle in bundles for mime in ("image/png", "text/html", RECORDING) if mime in bundle]


@pytest.mark.parametrize(
    "command",
    [
        ("jupyter", "execute", "--inplace", "copy.ipynb"),
        ("jupyter", "nbconvert", "--execute", "--inplace", "copy.ipynb"),
        ("papermill", "copy.ipynb", "out.ipynb"),
    ],
    ids=lambda command: command[1],
)
def test_batch_runners_replay_it_once_recorded_code_is_approved(shared, scripted, monkeypatch, command):
    before = pictures_and_recordings(shared)
    assert "DIPLOID_APPROVE=recorded" in run(*command).stderr
    monkeypatch.setenv("DIPLOID_APPROVE", "recorded")
    assert run(*command).returncode == 0
    assert pictures_and_recordings(command[-1]) == before
    assert nbformat.read(command[-1], 4).cells[-1].outputs[0].text == "2\n"
    assert scripted.messages == journals() == []


def test_jupyterlab_asks_once_and_a_new_prompt_knows_the_earlier_turns(shared, scripted, tmp_path):
    from support.lab import CHROMIUM, open_lab

    if not CHROMIUM:
        pytest.skip("Browser tests need Chromium on PATH.")
    notebook = nbformat.read(shared, 4)
    notebook.cells.append(nbformat.v4.new_code_cell("%agent what did you do?"))
    nbformat.write(notebook, shared)
    with open_lab(shared.parent, tmp_path) as lab:
        lab.open(shared)
        for run_number in range(2):
            lab.restart_and_run_all()
            if run_number == 0:
                expect(lab.output(2).locator(".widget-html pre")).to_contain_text("df.plot();")
                lab.screenshot("foreign")
                lab.button("Allow").click()
            expect(lab.output(5)).to_contain_text("replayed" if run_number else "You said: what did you do?")
            lab.wait_until_idle()
            lab.save()
        expect(lab.output(3).locator("img")).to_have_count(1)
        expect(lab.output(4)).to_have_text("2")
        lab.screenshot("replayed")
        assert scripted.prompts == ["what did you do?"]
        assert all(words in scripted.context for words in ("Cleaning.", "df.dropna()", "Plotted."))
        lab.command("notebook:clear-all-cell-outputs")
        saved = json.dumps(lab.save())
    assert "You said" not in saved and "diploid.recording" not in saved


def test_diploid_replay_passes_or_names_the_cell_and_the_change(shared, scripted):
    content = shared.read_text()
    Path("changed.ipynb").write_text(content.replace("3.0]", "4.0]"))
    Path("edited.ipynb").write_text(content.replace('"clean @df\\n",', '"tidy @df\\n",'))
    assert run("diploid", "replay", "copy.ipynb").stdout == "copy.ipynb: 2 turns replayed.\n"
    result = run("diploid", "replay", "changed.ipynb", "edited.ipynb", "absent.ipynb")
    assert result.returncode == 1
    for words in (
        "changed.ipynb: cell 3 (%%agent clean",
        "@df has changed",
        "\n- @df",
        "\n-clean @df",
        "\n+tidy @df",
        "absent",
    ):
        assert words in result.stdout
    assert shared.read_text() == content and scripted.messages == []


def test_two_notebooks_that_cannot_be_told_apart_raise(shared):
    Path("twin.ipynb").write_text(shared.read_text().replace("Plotted.", "Drawn."))
    assert "begin alike" in run("jupyter", "execute", "copy.ipynb", "twin.ipynb").stderr


def test_the_html_export_shows_every_reply_call_and_plot(shared):
    page = run("jupyter", "nbconvert", "--to", "html", "--stdout", "--no-input", "copy.ipynb").stdout
    assert all(words in page for words in ("Cleaning.", "Read notes", "dropna", "<table", "Plotted.", "image/png"))


def test_two_papermill_runs_know_nothing_of_each_other(scripted):
    notebook = write_notebook(Path("in.ipynb"), "%load_ext diploid_kernel", "%agent about @region", "%agent go on")
    for region in ("north", "south"):
        assert run("papermill", notebook, f"{region}.ipynb", "-p", "region", region).returncode == 0
    assert "north" not in json.dumps(scripted.received("session/prompt")[2:]) and len(scripted.prompts) == 4


def test_a_session_exports_as_cells_that_replay_or_as_plain_code(new_book, scripted):
    steps = python("x = [1]"), python("1/0"), python("x += [2]; x")
    book = new_book(a=f"%%agent -o reply\n{do(*steps)}", b="%agent about @x", export="%agent /export chat.ipynb")
    book.run_all()
    assert run("diploid", "replay", "chat.ipynb").stdout == "chat.ipynb: 2 turns replayed.\n"
    assert run("diploid", "export", "--code", "code.ipynb").returncode == 0
    exported = nbformat.read("code.ipynb", 4)
    nbformat.validate(exported)
    assert [cell.source for cell in exported.cells if cell.cell_type == "code"] == ["x = [1]", "x += [2]; x"]
    exported.cells[1].source = "my own work"
    nbformat.write(exported, "code.ipynb")
    assert "not an earlier export" in run("diploid", "export", "code.ipynb").stderr


def test_import(agent, scripted):
    said = ["old", "reply", "[system: new session started]", "Ready.", "café?", "oui"]
    lines = [json.dumps({"role": ("user", "assistant")[n % 2], "content": text}) for n, text in enumerate(said)]
    lines[2:2] = ['{"role": "system", "content": "note"}', "{torn", ""]
    Path("chat transcript.jsonl").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert agent.command("/import chat transcript.jsonl").startswith(
        "Imported 2 turns in 2 sessions.\n\nSkipped 1 line"
    )
    agent.ask("go on")
    assert "<user>café?</user>\n<assistant>oui" in scripted.context and "Ready" not in scripted.context
    assert "<user>old" not in scripted.context
    Path("other.txt").write_text("words")
    with pytest.raises(UsageError, match="no dialogue"):
        agent.command("/import other.txt")


def test_a_script_records_and_replays(new_agent, scripted, monkeypatch):
    def script(first="hello"):
        with new_agent(record="replies.jsonl") as agent:
            unique = do(("unique",))
            replies = [agent.ask(first), agent.ask(unique), agent.ask(do(("say", "[1]")), output=list[int])]
            return [(each.text, each.value) for each in replies], "".join(agent.stream(unique)), replies[0].replayed

    *recorded, replayed = script()
    assert not replayed and script() == (*recorded, True) and len(scripted.prompts) == 4
    assert script("goodbye")[1] != recorded[1] and len(scripted.prompts) == 8
    monkeypatch.setenv("DIPLOID_REPLAY", "only")
    assert script() == (*recorded, True)
    with pytest.raises(ReplayError, match="no recording"):
        script("new")
    with pytest.raises(ReplayError, match="needs an engine"):
        new_agent().ask("hello")


def test_a_mentioned_file_that_the_turn_edited_does_not_make_it_stale(new_agent, scripted):
    """The first stands for an edit by the agent's own tool, and the second is one by its code."""
    edit = python("open('a' + '.txt', 'w').write('new'); None")
    for steps in ([tool(rawInput={"file_path": "a.txt"}), edit], [edit]):
        Path("a.txt").write_text("old")
        prompt = f"fix @a.txt\n{do(*steps)}"
        replies = [new_agent(record="r.jsonl", approve="all").ask(prompt) for _ in range(2)]
        assert [reply.replayed for reply in replies] == [False, True]
    Path("a.txt").write_text("other")
    assert not new_agent(record="r.jsonl", approve="all").ask(prompt).replayed


def test_a_stopped_turn_and_a_masked_value_are_asked_again(new_agent, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "canary-1234567")
    for step, output in ((("respond", {"stopReason": "cancelled"}), None), (("variable", "MY_TOKEN"), str)):
        assert not any(new_agent(record="r.jsonl").ask(do(step), output).replayed for _ in range(2))


def test_only_its_turn_holds_a_recording_in_memory(new_agent):
    def held():
        gc.collect()
        objects = gc.get_objects()
        saved = {id(each) for each in objects if type(each) is dict and "signature" in each and "parts" in each}
        saved -= {id(each.recording) for each in objects if type(each) is Turn}
        return len(saved) + sum(type(each) is Recording for each in objects)

    before = held()
    for agent in (new_agent(record="r.jsonl"), new_agent(record="r.jsonl")):
        replayed = [agent.ask(f"turn {number}").replayed for number in range(5)]
    assert all(replayed) and held() <= before


def test_an_export_replaces_only_an_unedited_one(agent):
    agent.ask("half a pair: \ud83d")
    for name in ("a.md", "a.jsonl", "a.ipynb"):
        assert all("Wrote 1 turn" in agent.command(f"/export {name}") for _ in range(2))
    for path in (Path("a.md"), Path("a.ipynb")):
        path.write_text(edited := path.read_text() + "My notes")
        with pytest.raises(UsageError, match="not an earlier export"):
            agent.command(f"/export {path}")
        assert path.read_text() == edited


def test_recordings_are_signed_where_the_file_system_has_no_links(monkeypatch):
    monkeypatch.setattr("os.link", Mock(side_effect=PermissionError))
    (recording := Recording("key")).sign(signing_key())
    assert recording.is_ours and [path.name for path in home().iterdir()] == ["recording.key"]


def test_a_record_file_must_be_one(new_agent, workplace):
    Path("data.jsonl").write_text('{"mine": 1}\n')
    with pytest.raises(ReplayError, match="not a file of recordings"):
        new_agent(record="data.jsonl").ask("hi")
    write_settings("record: ../outside.jsonl", workplace)
    new_agent().ask("hi")
    assert not Path("../outside.jsonl").exists()
