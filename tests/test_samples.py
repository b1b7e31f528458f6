"""What we ship, and a file of each stored format and version. The scripted agent made the samples."""

import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from support.environments import ROOT
from support.runs import RECORDING
from support.scripted import do, python, tool

from diploid_kernel.home import write_private
from diploid_kernel.journal.journal import journal_path
from diploid_kernel.replay.check import check

SAMPLES = Path(__file__).with_name("samples")


def test_journal_version_1(new_agent, scripted):
    write_private(journal_path("default", "sample"), (SAMPLES / "journal-1.jsonl").read_bytes())
    agent = new_agent(chat="sample")
    assert "session 1, turn 1" in agent.command("/sessions")
    agent.command("/resume 1")
    agent.ask("go on")
    assert all(words in scripted.context for words in ("You said: Hello, café", "Read a.csv", "6 * 7 42"))
    assert "damaged" not in journal_path("default", "sample").read_text()


def test_record_file_version_1(new_agent, monkeypatch):
    monkeypatch.setenv("DIPLOID_REPLAY", "only")
    agent = new_agent(record=SAMPLES / "recordings-1.jsonl", approve="recorded")
    assert agent.ask("Hello, café").text == "You said: Hello, café"
    second = do(("think", "hm"), tool(title="Read a.csv", status="completed"), python("6 * 7"))
    assert agent.ask(second).tool_calls[1].output == "42"


@pytest.mark.parametrize(
    ("path", "turns"),
    [
        ("tests/samples/recording-1.ipynb", "1 turn"),
        ("notebooks/analysis.ipynb", "6 turns"),
        ("notebooks/review.ipynb", "2 turns"),
    ],
)
def test_a_recorded_notebook_replays(path, turns):
    assert check(ROOT / path) == (True, f"{ROOT / path}: {turns} replayed.")


def test_the_review_has_a_held_act_and_a_vote():
    text = (ROOT / "notebooks/review.ipynb").read_text()
    assert "held for reviewer" in text and "2 for, 1 against" in text and '"by": "scripted replies, no model"' in text


def test_the_analysis_says_what_made_its_recordings():
    outputs = [o for cell in nbformat.read(ROOT / "notebooks/analysis.ipynb", 4).cells for o in cell.get("outputs", ())]
    engines = {output.get("data", {}).get(RECORDING, {}).get("engine") for output in outputs}
    assert engines == {None, "scripted replies, no model"}


def test_the_quickstart_gets_a_real_models_reply(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))  # no agent is installed
    monkeypatch.setenv("DIPLOID_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
    notebook = NotebookClient(nbformat.read(shutil.copy(ROOT / "notebooks/quickstart.ipynb", "."), 4)).execute()
    first, second = (cell.outputs for cell in notebook.cells if "%agent" in cell.source[:7] and " /" not in cell.source)
    recording = first[-1].data[RECORDING]
    assert recording["engine"] == "starter" and len(recording["parts"][0]["text"].split()) > 5
    assert "/engines" in first[0].data["text/markdown"] and "/engines" not in second[0].data["text/markdown"]
