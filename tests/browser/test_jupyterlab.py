"""The magics, as a person sees them in JupyterLab."""

import json

from playwright.sync_api import expect
from support.lab import write_notebook
from support.scripted import do, shell_call, tool

RICH = """## March is missing

It cost $5 to $10, while $x^2 < y$ is maths and `List<int>` is code.

| month | rows |
|---|---|
| Feb | 28 |

```python
df[df.month == "<March>"]
```
"""
HOSTILE = """<img src=x onerror="window.hacked=1"> <script>window.hacked=1</script>
[click](javascript:window.hacked=1) ![remote](http://127.0.0.1:1/tracker.png)

$\\href{javascript:window.hacked=1}{x}$ `$` <img src=x onerror="window.hacked=1"> `$`

- ```
  <img src=x onerror="window.hacked=1">
"""


def test_a_reply_streams_is_approved_and_survives_restart_and_run_all(lab, workplace, scripted):
    diff = {"type": "diff", "path": "clean.py", "oldText": "a = 1\nb = 2\n", "newText": "a = 1\nb = 3\n"}
    prompt = do(
        ("say", "Let me look."),
        ("permission", shell_call("wc -l sales.csv")),
        tool(update="tool_call_update", status="completed", rawOutput="59 sales.csv"),
        tool("edit", title="Edit clean.py", status="completed", content=[diff]),
        ("say", RICH),
    )
    sources = "%load_ext diploid_kernel", f"%%agent\n{prompt}", "%agent and then?", "print('the end')"
    lab.open(write_notebook(workplace / "a.ipynb", *sources))
    lab.command("notebook:run-all-cells")
    expect(lab.output(1)).to_contain_text("Let me look.")
    expect(lab.output(1).locator(".widget-html pre")).to_have_text("wc -l sales.csv")
    lab.screenshot("approval")
    lab.button("Allow").click()
    expect(lab.output(3)).to_have_text("the end")

    reply = lab.output(1)
    expect(reply).to_contain_text("[allow_once]")
    expect(reply).to_contain_text("It cost $5 to $10, while")
    expect(reply.locator("mjx-container")).to_have_count(1)
    expect(reply.locator("table td").first).to_have_text("Feb")
    expect(reply.locator("code", has_text="<March>")).to_have_count(1)
    lab.screenshot("reply")
    assert "widget" not in json.dumps(lab.save())

    lab.restart_and_run_all()
    expect(reply).to_contain_text("replayed")
    expect(lab.output(3)).to_have_text("the end")
    assert len(scripted.prompts) == 2


def test_the_agents_text_runs_and_fetches_nothing(lab, workplace):
    prompt = do(("say", HOSTILE), tool(title=HOSTILE, rawInput=HOSTILE), ("permission", shell_call(HOSTILE)))
    lab.open(write_notebook(workplace / "a.ipynb", "%load_ext diploid_kernel", f"%%agent\n{prompt}", "%agent /help"))
    lab.command("notebook:run-all-cells")
    lab.button("Deny").click()
    expect(lab.output(2)).to_contain_text("/stream_thoughts")
    expect(lab.output(1)).to_contain_text("<script>window.hacked=1</script>")
    lab.screenshot("hostile")
    assert lab.output(1).locator("img, script, [href^=javascript]").count() == 0
    assert lab.page.evaluate("window.hacked") is None
    assert not [url for url in lab.requested if "tracker.png" in url]


def test_a_dry_run_is_shown_and_not_saved(lab, workplace):
    cells = "%load_ext diploid_kernel", "note = 'hush' * 2", "%%agent --dry-run\nread @note"
    lab.open(write_notebook(workplace / "a.ipynb", *cells))
    lab.command("notebook:run-all-cells")
    expect(lab.page.get_by_text("hushhush")).to_be_visible()
    assert "hushhush" not in json.dumps(lab.save())


def test_each_of_the_seats_that_ask_at_once_gets_its_buttons(lab, workplace):
    asking = "%%agent --room trio\n" + do(("say", "May I?"), ("permission", shell_call("ls")))
    lab.open(write_notebook(workplace / "room.ipynb", "%load_ext diploid_kernel\n%agent /room new trio a b c", asking))
    lab.command("notebook:run-all-cells")
    expect(lab.output(1).get_by_text("May I?", exact=True)).to_have_count(3)
    for answered in (1, 2, 3):
        lab.button("Allow").click()
        expect(lab.output(1).get_by_text("allow_once")).to_have_count(answered)
    expect(lab.output(1)).to_contain_text("room trio")
