"""`Agent.map` in a real kernel."""

import json
import shutil

import nbformat
from nbclient import NotebookClient
from support.environments import ROOT
from support.rows import engines, row
from support.scripted import do, eventually

SET_UP = "from diploid_kernel import Agent"


def test_a_cell_shows_one_bar_and_goes_on_after_an_interrupt(new_kernel, scripted, workplace):
    kernel, prompts = new_kernel(load=False), [row("a"), row("b", ("wait_for", "gate")), row("c")]
    cell = f"{SET_UP}\nprint(*Agent().map({prompts!r}, workers=1))"
    run = kernel.start(cell, cell="one")
    eventually(lambda: len(scripted.prompts) == 2)
    run.until(lambda: "1/3 rows" in "".join(run.bundles("text/plain")))
    kernel.manager.interrupt_kernel()
    assert run.wait().error["traceback"] == ["Interrupted, with 1 row finished. Run it again to do the rest."]
    assert not engines(scripted)

    (workplace / "gate").touch()
    again = kernel.run(cell, cell="one")
    bar, _ = again.outputs
    assert list(bar["data"]) == ["text/plain"] and "3/3 rows · 1 replayed" in bar["data"]["text/plain"]
    assert again.printed == "a b c\n" and scripted.prompts.count(prompts[0]) == 1
    assert not any(message["msg_type"] == "comm_open" for message in again.messages)


def test_run_all_needs_no_agent_and_each_call_has_its_own_rows(new_book, scripted, monkeypatch):
    call = f"print(*Agent().map([{do(('unique',))!r}]))"
    book = new_book(set_up=SET_UP, twice=f"for _ in range(2): {call}", other=call)

    def printed():
        return (book.runs["twice"].printed + book.runs["other"].printed).split()

    book.run_all()
    first = printed()
    monkeypatch.setenv("DIPLOID_ENGINE", "no-such-agent")
    book.run_all()
    assert printed() == first and len(set(first)) == len(scripted.prompts) == 3


def test_the_labels_notebook_runs_with_no_agent_and_says_what_recorded_it(workplace, monkeypatch):
    monkeypatch.setenv("PATH", str(workplace))
    recorded = (ROOT / "notebooks/labels.jsonl").read_bytes()
    shutil.copy(ROOT / "notebooks/labels.jsonl", workplace)
    saved, run = (nbformat.read(ROOT / "notebooks/labels.ipynb", 4) for _ in range(2))
    run.cells.append(nbformat.v4.new_code_cell("print(df.topic.nunique(), df.urgent.sum(), df.error.count())"))
    NotebookClient(run).execute()
    assert run.cells[-1].outputs[0].text == "4 4 0\n"
    assert run.cells[3].outputs == saved.cells[3].outputs and "8 replayed" in str(run.cells[3].outputs)
    assert (workplace / "labels.jsonl").read_bytes() == recorded
    engines = {json.loads(line)["recording"]["asked"]["engine"] for line in recorded.strip().splitlines()[1:]}
    assert engines == {"scripted replies, no model"} and "No model answered" in saved.cells[0].source
