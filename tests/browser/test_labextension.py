"""What the JupyterLab extension adds to a notebook, and the panel in other hosts."""

import json
import sys

import nbformat
import pytest
from playwright.sync_api import expect
from support.environments import environment
from support.lab import CHROMIUM, open_lab, write_notebook
from support.scripted import call, do, eventually, python


def test_the_agent_reads_inserts_and_edits_cells(lab, workplace):
    steps = call("read_cells", positions=[2]), call("edit_cell", position=2, old="2 +", new="3 *")
    steps += (
        call("insert_cell", source="print(rate)"),
        call("insert_cell", source="![x](http://a.test/)", kind="markdown"),
    )
    lab.open(write_notebook(workplace / "a.ipynb", "%load_ext diploid_kernel", "", f"%%agent\n{do(*steps)}", "last"))
    lab.set_source(1, "rate = 2 + 5  # not saved")
    lab.run_cell(0)
    lab.run_cell(2)
    expect(lab.output(2)).to_contain_text("rate = 2 + 5 # not saved")
    expect(lab.output(2).locator(".widget-html")).to_contain_text("+rate = 3 * 5")
    expect(lab.output(2).get_by_text("+rate = 3 * 5").filter(visible=True)).to_have_count(1)
    lab.screenshot("edit-cell")
    lab.button("Allow").click()
    expect(lab.output(2).locator(".widget-html")).to_contain_text("+print(rate)")
    assert lab.sources()[1] == "rate = 3 * 5  # not saved"
    lab.button("Undo").click()
    assert lab.sources()[1] == "rate = 2 + 5  # not saved"
    lab.button("Always allow").click()
    expect(lab.output(2)).to_contain_text("It is now cell 5")
    assert lab.sources()[3::2] == ["print(rate)", "last"]
    assert not [url for url in lab.requested if "a.test" in url]

    # An edit applies to the text that was approved, and the editor's own undo takes it back.
    lab.open_panel()
    for meanwhile, outcome in (("print(rate, 1)", "has changed since"), (None, "The cell is changed")):
        lab.send(do(call("edit_cell", position=4, old="rate", new="total")))
        expect(lab.panel.get_by_role("region", name="Approval").locator(".dk-added")).to_contain_text("print(total")
        if meanwhile:
            lab.set_source(3, meanwhile)
            lab.page.wait_for_timeout(600)  # or the editor takes both edits for one
        lab.button("Allow").click()
        expect(lab.panel.get_by_role("article").last.locator(".dk-markdown")).to_contain_text(outcome)
    assert lab.sources()[3] == "print(total, 1)"
    lab.page.locator(".jp-Cell .cm-content").nth(3).click()
    lab.page.keyboard.press("Control+z")
    assert lab.sources()[3] == "print(rate, 1)"


def test_errors_and_plots_lead_to_a_question_and_prompts_are_markdown(lab, workplace, scripted):
    plot = "import matplotlib.pyplot as plt\nplt.figure(figsize=(4, 2))\nplt.plot([1, 3, 2]);"
    failure = "password = 'hunter2-hunter2'\n{}['March']"
    lab.open(write_notebook(workplace / "a.ipynb", plot, failure, "%%agent\n# Task\nPlot **this** for `df`"))
    lab.command("notebook:run-all-cells")
    lab.output(1).get_by_role("button", name="Ask the agent").click()
    expect(lab.box).to_have_value("Why did this fail?")
    lab.screenshot("ask-error")
    lab.page.keyboard.press("Enter")
    expect(lab.turn(1)).to_contain_text("You said")
    assert "KeyError: 'March'" in scripted.prompts[0] and "The cell before this message failed" in scripted.context
    assert "hunter2" not in scripted.log.read_text()

    lab.output(0).get_by_role("button", name="Ask the agent").click()
    expect(lab.box).to_have_value("What does this plot show?")
    lab.page.keyboard.type("Why the dip?\n")
    expect(lab.turn(2)).to_contain_text("You said: Why the dip?")
    assert scripted.received("session/prompt")[-1]["prompt"][-2]["mimeType"] == "image/png"

    bold = lab.page.locator(".jp-Cell").nth(2).get_by_text("this", exact=True)
    expect(bold).to_have_css("font-weight", "700")
    lab.set_source(2, "a **this** b")
    expect(lab.page.locator(".jp-Cell").nth(2).locator(".cm-content")).to_have_attribute("data-language", "python")

    # Kept turns go below the cells that had run, in their own order.
    for number in (1, 2):
        lab.turn(number).get_by_role("button", name="Keep in notebook").click()
        expect(lab.turn(number)).to_contain_text("In the notebook")
    assert [source[-9:] for source in lab.sources()[2:]] == ["id_kernel", "his fail?", " the dip?", "*this** b"]


def test_the_kernel_learns_the_true_path_and_the_recordings_that_a_save_has_wiped(lab, workplace, scripted, tmp_path):
    path = write_notebook(workplace / "a.ipynb", "%load_ext diploid_kernel", "%agent " + do(("unique",)))
    lab.open(path)
    lab.command("notebook:run-all-cells")
    expect(lab.output(1)).to_contain_text("turn 1")
    notebook = lab.save()
    answer = notebook.cells[1].outputs[0].data["text/markdown"]

    # A colleague's copy, in a folder where nothing has been recorded.
    (workplace / "b").mkdir()
    (workplace / "c").mkdir()
    (workplace / "c" / "notes.txt").write_text("in the new folder")
    nbformat.write(notebook, workplace / "b" / "copy.ipynb")
    lab.command("docmanager:open", path="b/copy.ipynb")
    lab.page.wait_for_function("jupyterapp.shell.currentWidget.context.path == 'b/copy.ipynb'")
    lab.wait_until_idle()
    lab.command("notebook:clear-all-cell-outputs")
    lab.save()
    lab.page.evaluate("jupyterapp.serviceManager.contents.rename('b/copy.ipynb', 'c/moved.ipynb')")
    assert answer not in (workplace / "c" / "moved.ipynb").read_text()
    lab.command("notebook:run-all-cells")
    expect(lab.page.get_by_role("tabpanel", name="moved.ipynb")).to_contain_text("replayed")
    assert len(scripted.prompts) == 1

    # The sidebar follows the active notebook.
    lab.open_panel()
    lab.send("read @notes.txt")
    expect(lab.turn(2)).to_contain_text("You said")
    assert "in the new folder" in scripted.context
    lab.send(do(python("1")))
    lab.box.fill("for the copy")
    lab.command("docmanager:open", path="a.ipynb")
    expect(lab.panel.get_by_role("article")).to_have_count(1)
    expect(lab.box).to_have_value("")
    lab.button("moved.ipynb waits for your answer").click()
    expect(lab.box).to_have_value("for the copy")
    expect(lab.button("Deny")).to_be_visible()


def test_two_tabs_share_a_kernel_through_a_question_and_a_restart(lab, workplace, scripted):
    lab.open(write_notebook(workplace / "a.ipynb", "%load_ext diploid_kernel", "%agent " + do(python("x = 1"))))
    lab.command("notebook:run-all-cells")
    expect(lab.button("Allow")).to_be_visible()
    other = lab.another_tab()
    other.panel.get_by_role("button", name="Allow", exact=True).click()  # although the cell holds the kernel
    lab.open_panel()
    for number, tab in enumerate((other, lab), 2):
        tab.send(do(call("insert_cell", source=f"cell_{number}")))
        tab.button("Allow").click()
        expect(tab.turn(number)).to_contain_text("It is now cell")
    assert (lab.sources()[2:], other.sources()[2:]) == (["cell_3"], ["cell_2"])

    other.send(do(("say", "Working."), ("sleep", 60)))
    other.send("waiting")
    expect(lab.turn(4).locator(".dk-reply")).to_have_text("Working.")
    expect(lab.panel.get_by_role("list", name="Queue")).to_contain_text("waiting")
    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    lab.button("Ask it now").click()
    expect(other.turn(5)).to_contain_text("You said: waiting")  # although only one tab is told of a restart
    assert scripted.prompts.count("waiting") == 1


def test_it_explains_a_kernel_that_cannot_serve_it(lab, workplace, tmp_path):
    lab.add_kernel("bare", environment(tmp_path / "bare", "ipykernel") / "python")
    lab.add_kernel("other", sys.executable, language="R")
    lab.open(write_notebook(workplace / "a.ipynb", "%agent /panel"))
    lab.command("apputils:activate-command-palette")
    lab.page.keyboard.type("agent panel\n")
    for name, words in (
        ("bare", "does not have diploid-kernel"),
        ("other", "needs a Python kernel, and this one runs R"),
    ):
        lab.page.evaluate("name => { jupyterapp.shell.currentWidget.sessionContext.changeKernel({name}) }", name)
        expect(lab.panel).to_contain_text(words)
    lab.send("kept for later")
    expect(lab.box).to_have_value("kept for later")
    lab.page.evaluate("() => { jupyterapp.shell.currentWidget.sessionContext.changeKernel({name: 'python3'}) }")
    expect(lab.panel.get_by_label("Model")).to_be_visible()
    lab.box.press("Enter")
    expect(lab.turn(1)).to_contain_text("You said: kept for later")

    lab.page.evaluate("jupyterapp.shell.collapseRight()")
    lab.run_cell(0)
    expect(lab.output(0).get_by_role("article")).to_contain_text("kept for later")
    lab.box.fill("one")
    lab.box.press("Shift+Enter")
    expect(lab.box).to_have_value("one\n")
    assert "jupyter.widget" not in json.dumps(lab.save())
    lab.page.reload()
    expect(lab.output(0).get_by_role("article")).to_contain_text("kept for later")


@pytest.fixture
def browser_for(scripted, workplace, tmp_path):
    if not CHROMIUM:
        pytest.skip("Browser tests need Chromium on PATH.")
    return lambda *program: open_lab(workplace, tmp_path, program)


def test_notebook_7(browser_for, workplace):
    with browser_for("notebook") as app:
        app.open(write_notebook(workplace / "a.ipynb", "x = 21"), "notebooks")
        app.run_cell(0)
        app.page.locator("[data-command='diploid:open-panel']").click()
        app.send(do(python("print(x * 2)")))
        app.button("Allow").click()
        expect(app.turn(1).locator(".dk-printed")).to_have_text("42")
        app.button("Keep in notebook").click()
        expect(app.output(2)).to_contain_text("42")
        app.screenshot("notebook-7")


def test_the_panel_is_a_widget_where_the_extension_is_missing(browser_for, workplace, tmp_path, scripted):
    (config := tmp_path / ".jupyter" / "labconfig").mkdir(parents=True)
    (config / "page_config.json").write_text(json.dumps({"disabledExtensions": {"diploid-kernel": True}}))
    with browser_for("jupyterlab") as lab:
        insertion = "%agent " + do(call("insert_cell", source="inserted = 1"))
        lab.open(write_notebook(workplace / "a.ipynb", "%load_ext diploid_kernel", "%agent /panel", "pass", insertion))
        assert not lab.page.evaluate("jupyterapp.commands.hasCommand('diploid:open-panel')")
        lab.run_cell(0)
        lab.run_cell(1)
        lab.send(do(("say", "It is $x^2$."), python("y = 5")))
        lab.button("Allow").click()
        expect(lab.turn(1).locator("math")).to_be_visible()
        lab.button("Keep in notebook").click()
        expect(lab.panel).to_contain_text("below the next one that you run")
        lab.screenshot("widget")
        lab.run_cell(2)
        eventually(lambda: lab.sources()[3].startswith("%%agent"))
        lab.run_cell(3)
        expect(lab.output(3)).to_contain_text("replayed")
        lab.run_cell(4)
        lab.panel.get_by_role("button", name="Allow", exact=True).click()
        eventually(lambda: lab.sources()[-1] == "inserted = 1")
        assert len(scripted.prompts) == 2
        assert not [url for url in lab.requested if "//127.0.0.1" not in url]


def test_forgetting_in_a_cell_opens_the_panel_for_its_question(lab, workplace):
    cells = "%load_ext diploid_kernel", "%agent /remember Proline is in mg/L", "%agent /memory"
    lab.open(write_notebook(workplace / "a.ipynb", *cells))
    lab.command("notebook:run-all-cells")
    lab.button("Forget").click()
    lab.button("Allow").click()
    expect(lab.output(2)).to_contain_text("has 0 memories")
