"""The panel's turns beside running cells, on the oldest kernel and the newest."""

import sys

import pytest
from support.environments import oldest_kernel_python
from support.page import Page
from support.scripted import call, do, events, eventually, python, shell_call, write_settings

BLOCK = "import os, time\nopen('started', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.01)\n"
PANEL = "get_ipython().magics_manager.registry['DiploidMagics'].magic.panel"
HELD = f"""[
    len(each)
    for panel in [{PANEL}]
    for owner in (panel, panel._desk, panel._feed, panel._chat.journal, __import__('ipywidgets').widgets.widget)
    for name, each in vars(owner).items() if isinstance(each, list | set | dict) and not name.startswith('__')
]"""


@pytest.fixture(params=["newest", "oldest"])
def page(request, new_kernel):
    return Page(new_kernel(python=sys.executable if request.param == "newest" else oldest_kernel_python(), load=False))


def test_only_code_waits_for_a_running_cell(page, workplace):
    write_settings("code_timeout: 1")
    (workplace / "notes.txt").write_text("words")
    cell = page.kernel.start(f"x = 1\n{BLOCK}x = 2\n1 / 0")
    eventually((workplace / "started").exists)
    page.send("about @notes.txt\n" + do(("permission", shell_call()), call("list_variables")))
    page.allow()
    assert "turn 1" in page.ended(1) and "[allow_once] x: int" in page.text(1)

    page.send(do(python("open('ran', 'w')"), ("sleep", 60)))
    page.allow()
    page.until(lambda: page.state["status"].startswith("waiting for the running cell"))
    page.call("stop")
    assert "stopped" in page.ended(2)

    page.send(do(("sleep", 0.1), python("print(x)")))
    page.allow()
    page.until(lambda: page.state["status"].startswith("waiting for the running cell"))
    assert [m["content"]["execution_state"] for m in cell.messages if m["msg_type"] == "status"] == ["busy"]
    assert not any(
        message["msg_type"] == "status" and message["parent_header"].get("msg_type") == "diploid"
        for message in page.kernel.others
    )
    (workplace / "go").touch()
    page.ended(3)
    assert page.text(3) == "2\n"  # although the cell failed, which aborts what is queued behind it
    assert not cell.wait().printed and not (workplace / "ran").exists()
    assert page.kernel.value("len(In), sorted(n for n in globals() if n[0] != '_' and n.islower())") == (
        "3 ['exit', 'get_ipython', 'open', 'os', 'quit', 'time', 'x']"
    )


def test_the_panels_code_runs_for_a_cell_that_waits_and_can_be_stopped(page, workplace):
    page.send(do(("sleep", 0.5), python("made = 7")))
    cell = page.kernel.start("%agent and then?\nprint(made)")
    page.allow()
    assert cell.wait().printed == "7\n"
    page.ended(2)
    assert "and then?" in page.text(2)

    for number, stop in enumerate((lambda: page.call("stop"), page.kernel.manager.interrupt_kernel), 3):
        page.send(do(python(BLOCK), ("sleep", 60)))
        page.allow()
        eventually((workplace / "started").exists)
        stop()
        assert "stopped" in page.ended(number)
        assert page.kernel.value("1 + 1") == "2"
        (workplace / "started").unlink()


def test_finished_turns_leave_nothing_in_the_panel_and_a_receipt_brings_its_turn(new_kernel):
    page = Page(new_kernel(load=False))
    page.kernel.run("from diploid_kernel.panel import desk; desk._FRAME = 120")  # however loaded the machine

    def held_after(numbers):
        for number in numbers:
            page.send(f"number {number}")
            assert page.turns[number]["facts"]["over"]
        for identity in ("other", "default"):
            assert page.call("command", line=f"/identity {identity}")["blocks"]
        assert not page.kernel.run("%%agent --dry-run\nhello", cell="same").error
        return page.kernel.value(HELD)

    page.call("command", line="/identity create other")
    first = held_after([1])
    assert held_after(range(2, 12)) == first
    assert page.kernel.value(f"len({PANEL}._keeper._had_run)") == "3"  # it grows only with the cells in between


@pytest.mark.parametrize("is_killed", [True, False])
def test_a_queued_message_outlives_the_kernel_and_is_not_sent_unasked(new_kernel, scripted, monkeypatch, is_killed):
    monkeypatch.setenv("MY_API_KEY", "s3cr3t-value-0123456789")
    page = Page(new_kernel(load=False))
    page.send(do(("say", "Working. "), ("sleep", 60)))
    page.send("next")
    page.send("with s3cr3t-value-0123456789")
    page.until(lambda: page.text(1))
    page.kernel.stop(now=is_killed)

    page = Page(new_kernel(load=False))
    plain, secret = page.state["queue"]
    assert (plain["text"], plain["due"], secret["text"]) == ("next", False, "with [masked MY_API_KEY]")
    assert "/continue goes on" in page.ended(1) and len(scripted.prompts) == 1
    assert "put the secret back" in page.call("resend", id=secret["id"])
    page.call("resend", id=plain["id"])
    page.ended(2)
    assert scripted.prompts[1:] == ["next"]
    assert "sent already" in page.call("take_back", id=plain["id"])


def test_a_message_that_cannot_be_sent_stays(new_kernel):
    page = Page(new_kernel(load=False))
    write_settings("aprove: all")
    page.send("hello")
    assert "Did you mean approve?" in page.until(lambda: page.state["problem"])["text"]
    (message,) = page.until(lambda: [each for each in page.state["queue"] if not each["due"]])
    assert (message["text"], message["due"]) == ("hello", False) and not events("prompt")


def test_a_batch_run_makes_no_widget_and_a_notebook_only_one(kernel):
    for command in ("/panel", "/status", "/sessions"):
        run = kernel.run(f"%agent {command}", cell=None, stdin=False)
        assert [sorted(output["data"]) for output in run.outputs] == [["text/markdown", "text/plain"]]
    first, second = (kernel.run("%agent /panel").bundles("application/vnd.jupyter.widget-view+json") for _ in "12")
    assert first and first == second
