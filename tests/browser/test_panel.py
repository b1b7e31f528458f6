"""The chat panel, as a person uses it in JupyterLab."""

import base64
import json

import pytest
from playwright.sync_api import expect
from support.lab import write_notebook
from support.scripted import call, do, events, eventually, python, replies, shell_call, tool, write_settings

from .test_jupyterlab import HOSTILE, RICH

DATA = "import pandas as pd\ndf = pd.DataFrame({'month': ['Jan', 'Feb', 'Apr'], 'sales': [120, 135, 160]})\ndf"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
WAIT = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.02)\nprint('trained')"

TYPE_AND_SEND = """(box, text) => {
    document.execCommand('insertText', false, text);
    box.dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter'}));
}"""


def plan(*statuses):
    steps = zip(("Look at the months", "Plot the sales"), statuses, strict=True)
    return ("update", {"sessionUpdate": "plan", "entries": [{"content": c, "status": s} for c, s in steps]})


def use(scripted, *flags):
    write_settings(f"engine: {json.dumps(scripted.command(*flags))}")


@pytest.fixture
def lab(scripted, monkeypatch, request):
    """With the engine in the settings file, where a test can change it."""
    monkeypatch.delenv("DIPLOID_ENGINE")
    use(scripted)
    return request.getfixturevalue("lab")


def test_a_rich_reply_is_approved_kept_and_replayed(lab, workplace, scripted, tmp_path):
    diff = {"type": "diff", "path": "clean.py", "oldText": "a = 1\nb = 2\n", "newText": "a = 1\nb = 3\n"}
    usage = {
        "sessionUpdate": "usage_update",
        "used": 50_000,
        "size": 200_000,
        "cost": {"amount": 0.25, "currency": "USD"},
    }
    steps = [
        ("think", "Months first."),
        plan("completed", "in_progress"),
        ("quietly", "run_python", {"code": "total = df.sales.sum()\ndf.plot.bar(x='month', figsize=(4, 2));"}),
        tool("edit", title="Edit clean.py", status="completed", content=[diff]),
        plan("completed", "completed"),
        ("say", *RICH),
        ("update", usage),
    ]
    use(scripted, *replies(tmp_path / "replies.json", why=steps))
    lab.open(write_notebook(workplace / "a.ipynb", DATA, "print('total', total)"))
    lab.run_cell(0)
    lab.page.locator(".jp-NotebookPanel-toolbar [data-command='diploid:open-panel']").click()
    expect(lab.panel.get_by_label("Model")).to_have_value("small")
    assert "session/new" in scripted.methods and not scripted.prompts  # it has started ahead of the first prompt
    lab.screenshot("panel-empty")
    expect(lab.box).to_be_focused()
    lab.page.keyboard.type("why is @d")
    expect(lab.page.get_by_role("option", name="df")).to_contain_text("DataFrame")
    lab.page.keyboard.press("Tab")
    lab.page.keyboard.type("missing March?\n")

    expect(lab.panel.get_by_role("region", name="Approval")).to_contain_text("total = df.sales.sum()")
    expect(lab.turn(1).get_by_role("checkbox", name="Plot the sales")).not_to_be_checked()
    expect(lab.turn(1).locator(".dk-tool")).not_to_have_attribute("open", "")  # the question has the code
    lab.screenshot("panel-approval")
    lab.button("Allow").click()
    turn = lab.turn(1)
    expect(turn).to_contain_text("not in the notebook")
    assert scripted.prompts == ["why is @df missing March?"]
    expect(turn.get_by_role("checkbox", name="Plot the sales")).to_be_checked()
    expect(turn.get_by_text("Months first.")).to_be_hidden()
    expect(turn.locator(".dk-tool img")).to_be_visible()
    expect(turn.locator(".dk-added")).to_have_text("+b = 3")
    expect(turn).to_contain_text("It cost $5 to $10, while")
    expect(turn.locator("math")).to_have_count(1)
    expect(turn.locator("td").first).to_have_text("Feb")
    expect(turn.locator(".hljs-string").last).to_have_text('"<March>"')
    expect(lab.panel.locator(".dk-meter")).to_have_text("25% · 0.25 USD")
    assert lab.panel.evaluate("panel => panel.scrollWidth <= panel.clientWidth && panel.clientWidth <= 260")
    lab.screenshot("panel-light")

    lab.button("Copy").last.click()
    assert lab.page.evaluate("navigator.clipboard.readText()") == 'df[df.month == "<March>"]'
    lab.button("Keep in notebook").dblclick()
    expect(turn).to_contain_text("In the notebook")
    expect(turn.get_by_role("button", name="Quote the reply")).to_be_focused()
    assert lab.sources()[1:-1] == ["%load_ext diploid_kernel", "%%agent\nwhy is @df missing March?"]
    expect(lab.output(2)).to_contain_text("March is missing")
    lab.restart_and_run_all()
    expect(lab.output(3)).to_have_text("total 415")
    expect(lab.output(2)).to_contain_text("replayed")
    expect(lab.output(1)).to_be_empty()
    assert len(scripted.prompts) == 1

    lab.button("Insert as cell").last.click()
    assert lab.sources()[1] == 'df[df.month == "<March>"]'  # below the active cell
    lab.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(lab.panel).to_have_css("background-color", "rgb(33, 33, 33)")
    expect(lab.page.locator("#jupyterlab-splash")).to_be_hidden()
    lab.screenshot("panel-dark")
    lab.page.evaluate("jupyterapp.shell.currentWidget.model.sharedModel.deleteCell(3)")
    expect(turn).to_contain_text("not in the notebook")


def test_the_agents_text_runs_and_fetches_nothing_in_the_panel(lab, workplace):
    entries = [{"content": HOSTILE, "status": "pending"}]
    steps = [("think", HOSTILE), ("update", {"sessionUpdate": "plan", "entries": entries}), ("say", *HOSTILE)]
    steps += [tool(title=HOSTILE, rawInput=HOSTILE), ("permission", shell_call(HOSTILE))]
    lab.open(write_notebook(workplace / "a.ipynb", ""))
    lab.open_panel()
    lab.send(f"{HOSTILE}\n{do(*steps)}")
    expect(lab.button("Deny")).to_be_visible()
    lab.screenshot("panel-hostile")
    for summary in lab.panel.locator("summary:visible").all():
        summary.click()
    expect(lab.turn(1).locator(".dk-reply")).to_contain_text("<script>window.hacked=1</script>")
    lab.panel.locator("a", has_text="click").last.click()
    assert lab.panel.locator("img, script, [href^=javascript]").count() == 0
    lab.button("Deny").click()
    expect(lab.turn(1)).to_contain_text("[reject_once]")
    assert lab.page.evaluate("window.hacked") is None
    assert not [url for url in lab.requested if "tracker.png" in url or "//127.0.0.1" not in url]


def test_queue_stop_quote_and_images(lab, workplace, scripted):
    lab.open(write_notebook(workplace / "a.ipynb", ""))
    lab.page.keyboard.press("Control+Shift+Y")
    lab.send(do(("say", "Thinking hard."), ("sleep", 60)))
    expect(lab.turn(1).locator(".dk-reply")).to_have_text("Thinking hard.")
    for text in ("second", "third", "fourth"):
        lab.send(text)
    queue = lab.panel.get_by_role("list", name="Queue").get_by_role("listitem")
    expect(queue).to_have_text(["Queuedsecond", "Queuedthird", "Queuedfourth"])
    lab.screenshot("panel-queue")
    queue.nth(1).get_by_role("button", name="Edit").click()
    expect(lab.box).to_have_value("third")
    lab.button("Stop").click()
    expect(lab.turn(1)).to_contain_text("stopped")
    expect(lab.turn(3)).to_contain_text("You said: fourth")
    expect(lab.button("Stop")).to_be_hidden()
    assert scripted.prompts[1:] == ["second", "fourth"]

    lab.turn(3).get_by_role("button", name="Quote the reply").click()
    bring = """(element, [data, kind]) => {
        const carrier = new DataTransfer();
        carrier.items.add(new File([Uint8Array.from(atob(data), c => c.charCodeAt(0))], 'a.png', {type: 'image/png'}));
        const given = {clipboardData: carrier, dataTransfer: carrier, bubbles: true, cancelable: true};
        element.dispatchEvent(kind == 'paste' ? new ClipboardEvent(kind, given) : new DragEvent(kind, given));
    }"""
    lab.box.evaluate(bring, [base64.b64encode(b"no image").decode(), "drop"])
    expect(lab.panel).to_contain_text("not an image")
    lab.box.evaluate(bring, [PIXEL, "paste"])
    lab.box.evaluate(bring, [PIXEL, "drop"])
    expect(lab.button("Remove the image")).to_have_count(2)
    lab.button("Send").click()
    expect(lab.turn(4).get_by_alt_text("Your image")).to_have_count(2)
    expect(lab.turn(4)).to_contain_text("turn 4")
    *_, first, second, text = scripted.received("session/prompt")[-1]["prompt"]
    assert (first["mimeType"], second["type"], text["text"]) == ("image/png", "image", "> You said: fourth\n\nthird")
    lab.page.keyboard.press("Control+Shift+Y")
    expect(lab.page.locator(".jp-Notebook:focus-within")).to_be_visible()
    lab.turn(4).get_by_role("button", name="Keep in notebook").click()
    expect(lab.panel).to_contain_text("A cell cannot hold your image")


def test_pickers_commands_and_cells_share_one_conversation(lab, workplace, scripted):
    cells = "%load_ext diploid_kernel", "%agent from a cell", "%agent /models", "%agent /sessions", "%agent /status"
    lab.open(write_notebook(workplace / "a.ipynb", *cells))
    lab.open_panel()
    lab.send("from the panel")
    expect(lab.turn(1)).to_contain_text("turn 1")
    lab.command("notebook:run-all-cells")
    expect(lab.turn(2)).to_contain_text("You said: from a cell")
    assert len(scripted.received("session/new")) == 1

    lab.output(2).get_by_role("row", name="large Large Use", exact=True).get_by_role("button").click()
    expect(lab.panel.get_by_label("Model")).to_have_value("large")
    expect(lab.output(2)).to_contain_text("The model is large.")
    lab.output(4).get_by_label("Mode", exact=True).select_option("plan")
    expect(lab.panel.get_by_label("Mode", exact=True)).to_have_value("plan")
    lab.panel.get_by_label("Model").select_option("large-fast")
    lab.output(3).get_by_role("button", name="Branch").click()
    expect(lab.output(3)).to_contain_text("└ 2")
    lab.send(do(("selection",)))
    expect(lab.turn(3).locator(".dk-reply")).to_contain_text("large-fast plan")
    lab.screenshot("panel-commands")

    lab.panel.get_by_role("button", name="New session").click()
    expect(lab.panel.get_by_role("article")).to_have_count(0)
    lab.panel.get_by_label("Session", exact=True).select_option("1")
    expect(lab.panel.get_by_role("article")).to_have_count(2)
    lab.button("Branch from here").click()
    expect(lab.panel.get_by_label("Session", exact=True)).to_have_value("4")
    lab.box.press_sequentially("/ses")
    expect(lab.page.get_by_role("option", name="/sessions")).to_be_visible()
    lab.screenshot("panel-completion")
    lab.page.keyboard.type("\n\n")
    lab.panel.get_by_role("button", name="Resume").nth(1).click()
    expect(lab.turn(3)).to_be_attached()
    lab.screenshot("panel-sheet")
    lab.box.focus()
    lab.box.evaluate(TYPE_AND_SEND, "/status")  # its completions arrive once it has been sent
    expect(lab.panel.get_by_role("row", name="Connections")).to_be_visible()
    expect(lab.page.get_by_role("listbox", name="Completions")).to_be_hidden()
    lab.set_source(0, "%reload_ext diploid_kernel")
    lab.run_cell(0)
    expect(lab.panel.get_by_role("row", name="Connections")).to_have_count(0)
    lab.box.press_sequentially("one\ntwo\nthree")  # each key meets what is left of the message before
    expect(lab.turn(5)).to_contain_text("You said: two")
    expect(lab.box).to_have_value("three")
    assert scripted.prompts[-2:] == ["one", "two"]
    lab.send("/modle x")
    expect(lab.panel).to_contain_text("Did you mean /mode or /model?")
    expect(lab.box).to_have_value("/modle x")

    saved = lab.save()
    assert "widget" not in json.dumps(saved)
    assert "| large |" in saved.cells[2].outputs[0].data["text/markdown"]


def test_it_works_through_a_long_cell_and_a_reload(lab, workplace, scripted):
    lab.open(write_notebook(workplace / "a.ipynb", WAIT, "%agent " + do(python("print('from', 'a cell')"))))
    lab.open_panel()
    lab.run_cell(0)
    lab.send(do(("say", "Before. "), ("wait_for", "more"), ("say", "After. "), python("print(6 * 7)")))
    reply = lab.turn(1).locator(".dk-reply")
    expect(reply).to_have_text("Before.")
    lab.send("queued meanwhile")
    lab.box.fill("half a thought")
    lab.turn(1).get_by_role("button", name="Quote the prompt").click()
    lab.save()
    lab.page.wait_for_timeout(1000)  # JupyterLab saves its layout a moment later

    lab.page.reload()
    expect(reply).to_have_text("Before.")
    expect(lab.panel.get_by_role("list", name="Queue")).to_contain_text("queued meanwhile")
    expect(lab.box).to_have_value("half a thought")
    lab.button("Remove the quote").click()
    (workplace / "more").touch()
    expect(lab.button("Allow")).to_be_visible()
    lab.page.reload()
    lab.button("Allow").click()
    expect(lab.panel).to_contain_text("waiting for the running cell")
    lab.screenshot("panel-waiting")
    (workplace / "go").touch()
    expect(reply).to_contain_text("42")
    expect(lab.turn(2)).to_contain_text("You said: queued meanwhile")

    # A cell's own buttons do not survive a reload, so the panel opens with the question.
    lab.page.evaluate("jupyterapp.shell.collapseRight()")
    lab.run_cell(1)
    expect(lab.output(1)).to_contain_text("Allow this?")
    lab.page.wait_for_timeout(1000)
    lab.page.reload()
    lab.panel.get_by_role("button", name="Allow", exact=True).click()
    expect(lab.turn(3)).to_contain_text("from a cell")


def test_it_follows_the_reply_unless_the_user_scrolls_up(lab, workplace):
    lab.open(write_notebook(workplace / "a.ipynb", ""))
    lab.open_panel()
    for number in range(1, 26):
        lab.send(f"number {number}")
    expect(lab.turn(25)).to_contain_text("turn 25")
    lab.send(do(("repeat", "A line.\n\n", 5000, 0.02)))
    log = lab.panel.get_by_role("log")
    distance = "log => log.scrollHeight - log.scrollTop - log.clientHeight"
    expect(lab.turn(26).locator("p").nth(50)).to_be_attached()
    eventually(lambda: log.evaluate(distance) < 30)
    log.hover()
    lab.page.mouse.wheel(0, -300)
    eventually(lambda: log.evaluate(distance) > 800)
    lab.button("Go to the latest").click()
    eventually(lambda: log.evaluate(distance) < 30)
    lab.box.press("Escape")
    expect(lab.turn(26)).to_contain_text("stopped")

    lab.page.wait_for_timeout(1000)
    lab.page.reload()
    expect(lab.panel.get_by_role("article")).to_have_count(20)
    log.focus()
    lab.page.keyboard.press("Home")
    expect(lab.panel.get_by_role("article")).to_have_count(26)


def test_a_long_reply_renders_whole_however_it_is_cut(lab, workplace, tmp_path, scripted):
    code = "\n".join(f"value_{n} = compute({n})" + "\n" * (n % 7 == 0) for n in range(1500)) + "\nend"
    text = "\n\n".join([
        "See [the source][1].\r\n\r\n$$\na\n+ b\n$$",
        f"```python\n{code}\n```",
        "| n | square |\n|---|---|\n" + "\n".join(f"| {n} | {n * n} |" for n in range(1500)),
        "\n".join(f"{n}. item {n}" for n in range(1, 1501)),
        "word " * 5000,
        "[1]: https://example.org/source",
    ])  # fmt: skip
    slowly = [step for at in range(0, len(text), 997) for step in (("say", text[at : at + 997]), ("sleep", 0.02))]
    use(scripted, *replies(tmp_path / "replies.json", slowly=slowly, whole=[("say", text)]))
    lab.open(write_notebook(workplace / "a.ipynb", ""))
    lab.open_panel()
    for number, prompt in enumerate(("slowly", "whole"), 1):
        lab.send(prompt)
        reply = lab.turn(number).locator(".dk-markdown")
        expect(reply.locator("a")).to_have_attribute("href", "https://example.org/source")
        eventually(lambda reply=reply: reply.text_content().count("word") == 5000)
        assert [reply.locator(tag).count() for tag in ("tbody tr", "li", "math")] == [1500, 1500, 1]
        reply.get_by_role("button", name="Copy").click()
        assert lab.page.evaluate("navigator.clipboard.readText()") == code
    first, second = (lab.turn(n).locator(".dk-markdown").text_content() for n in (1, 2))
    assert first == second


def test_it_says_what_to_do_when_it_cannot_answer(lab, workplace, scripted):
    write_settings("engine: claude")
    lab.open(write_notebook(workplace / "a.ipynb", ""))
    lab.open_panel()
    expect(lab.panel).to_contain_text("is not on PATH. To get it: npm")
    lab.button("See the engines").click()
    expect(lab.panel).to_contain_text("not installed")
    lab.screenshot("panel-no-engine")

    use(scripted, "--fault", "login")
    lab.button("Try again").click()
    expect(lab.panel).to_contain_text("wants a login")
    lab.screenshot("panel-logged-out")
    lab.button("Log in").first.click()
    lab.panel.get_by_role("row", name="browser").get_by_role("button").click()
    expect(lab.panel.get_by_label("Model")).to_be_visible()
    expect(lab.panel).not_to_contain_text("wants a login")

    write_settings("")
    lab.send("/restart")
    expect(lab.panel).to_contain_text("This is starter")
    assert not events("prompt")


def test_plugins_background_work_and_memory_show_live_in_cells_and_the_panel(lab, workplace):
    task = do(("wait_for", "go"), python("made = 6 * 7"), ("say", "It is **made**."))
    cells = "%load_ext diploid_kernel", "%agent /plugin enable working_memory", "%agent /state working_memory"
    cells += f"%agent /subagent {task}", "%agent /remember The target is churn.", "%agent /memory"
    lab.open(write_notebook(workplace / "a.ipynb", *cells))
    lab.command("notebook:run-all-cells")
    expect(lab.output(5)).to_contain_text("The target is churn.")
    expect(lab.output(3)).to_contain_text("task-1 · running")
    lab.open_panel()
    lab.panel.get_by_text("working_memory").click()
    lab.panel.get_by_text("Background work").click()
    lab.send("what is the target?\n" + do(call("working_memory_update", field="intent", text="find the target")))
    expect(lab.output(2).locator("p")).to_have_text("Intent: find the target")
    expect(lab.panel.locator(".dk-boards")).to_contain_text("Intent: find the target")
    lab.turn(1).get_by_text("Uses 1 memory").click()
    expect(lab.turn(1).get_by_text("The target is churn.")).to_be_visible()

    (workplace / "go").touch()
    expect(lab.panel.get_by_role("region", name="Approval")).to_contain_text("made = 6 * 7")
    lab.screenshot("background")
    lab.output(3).get_by_role("button", name="Allow", exact=True).click()
    expect(lab.output(3)).to_contain_text("task-1 · finished")
    expect(lab.turn(2)).to_contain_text("From task-1")
    expect(lab.panel.get_by_label("Session", exact=True)).to_contain_text("1 · what is the target?")
    expect(lab.panel.get_by_text("Background work")).to_have_count(0)

    lab.output(5).get_by_role("button", name="Edit").click()
    lab.output(5).get_by_role("textbox", name="Edit").fill("The target is retention.")
    lab.button("Save").click()
    expect(lab.output(5).get_by_role("cell", name="The target is retention.")).to_be_visible()
    lab.panel.get_by_role("button", name="Memory").click()
    lab.panel.get_by_role("searchbox").fill("retention")
    lab.page.keyboard.press("Enter")
    expect(lab.panel).to_contain_text("The search finds 1.")
    lab.panel.get_by_role("button", name="Promote").click()
    expect(lab.panel.get_by_role("button", name="Demote")).to_be_visible()
    lab.screenshot("memory")
    assert "retention" not in json.dumps(lab.save())
    lab.panel.get_by_role("button", name="Forget").click()
    lab.button("Allow").click()
    expect(lab.panel).to_contain_text("has 0 memories")
