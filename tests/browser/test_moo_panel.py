"""The MOO bridge's board, in JupyterLab."""

from playwright.sync_api import expect
from support.lab import write_notebook
from support.scripted import write_file
from support.world import World, answer, set_up


def test_a_person_watches_and_steps_in(lab, scripted, workplace, tmp_path, request):
    world = World()
    world.open()
    request.addfinalizer(world.close)
    world.greeting = b"\x1b[33mThe Laboratory\x1b[0m\r\nGadgets of every kind line the <b>walls</b>.\r\n"
    world.answers = {"eat crumpet": "Delicious.", "say Hello, all": "You: Hello, all", "inventory": "You have a lamp."}
    write_file(workplace / "key", world.user_key.export_private_key())
    engine = scripted.command(*answer(tmp_path / "replies.json", "COMMAND: say Hello, all"))
    set_up(world, "## Rules of Engagement\n- hungry -> eat crumpet", key="key", engine=engine, calls_per_day=1)
    notebook = write_notebook(
        workplace / "play.ipynb", "%load_ext diploid_kernel\nplans = 1", "%agent /bridge start moo"
    )
    lab.open(notebook)
    lab.run_cell(0)
    lab.run_cell(1)
    expect(lab.output(1)).to_contain_text("The moo bridge has started")
    lab.open_panel()
    lab.panel.locator("summary", has_text="MOO").click()
    expect(lab.panel).to_contain_text("line the <b>walls</b>")
    expect(lab.panel).to_contain_text("You: Hello, all")
    assert "plans" not in scripted.context

    box = lab.panel.get_by_label("Command for the world")
    box.press_sequentially("inven")
    world.tell("".join(f"The clock strikes {hour}.\r\n" for hour in range(1, 25)) + "You feel hungry.")
    expect(lab.panel).to_contain_text("Delicious.")
    lab.page.keyboard.type("tory\n")
    expect(lab.panel).to_contain_text("You have a lamp.")
    expect(box).to_have_value("")

    expect(lab.button("Pause")).to_be_in_viewport()
    lab.button("Pause").click()
    expect(lab.panel.locator("summary")).to_contain_text("paused")
    lab.screenshot("moo")
    lab.button("Resume").click()
    expect(lab.button("Pause")).to_be_visible()
    assert world.commands == ["say Hello, all", "eat crumpet", "inventory"]
    assert "Laboratory" not in str(lab.save())
