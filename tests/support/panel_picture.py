"""Takes docs/panel.png again: `PYTHONPATH=tests python -m support.panel_picture`.

No model answers. The scripted agent gives the reply below, and the kernel really runs its code.
"""

import json
import os
import random
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

from .environments import ROOT
from .lab import open_lab, write_notebook
from .scripted import Scripted, replies, write_settings

CELLS = (
    "%load_ext diploid_kernel",
    'import pandas as pd\n\ndf = pd.read_csv("sales.csv")\n'
    'df["day"] = pd.to_datetime(\n    df.placed, format="%Y-%m-%d", errors="coerce")\ndf.head()',
    'def monthly(sales):\n    return sales.groupby(sales.day.dt.to_period("M")).price.sum()\n\nmonthly(df)',
)
REPAIR = """march = pd.to_datetime(
    df.placed, format="%d/%m/%Y", errors="coerce")
df["day"] = df.day.fillna(march)
monthly(df).plot.bar(figsize=(5, 2), rot=0);"""
REPLY = [
    ("quietly", "inspect", {"name": "df"}),
    ("say", "March was exported as **day/month/year**, so its dates became `NaT` and `groupby` left them out."),
    ("quietly", "run_python", {"code": REPAIR}),
    ("say", "Every row has a date now, and March is back."),
]


def sales():
    draw = random.Random(7)
    yield "order,placed,city,price\n"
    for order in range(600):
        month, day = draw.randint(1, 6), draw.randint(1, 28)
        placed = f"{day:02}/03/2026" if month == 3 else f"2026-{month:02}-{day:02}"
        yield f"{order},{placed},{draw.choice(['Oslo', 'Lima', 'Pune'])},{draw.randint(20, 80)}\n"


def take(scratch):
    os.environ["DIPLOID_HOME"] = str(scratch / "state")
    command = Scripted(scratch / "received.jsonl").command(*replies(scratch / "replies.json", Why=REPLY))
    write_settings(json.dumps({"engine": "scripted", "engines": {"scripted": {"command": command}}}))
    (folder := scratch / "shop").mkdir()
    (folder / "sales.csv").write_text("".join(sales()))
    with open_lab(folder, scratch) as lab:
        lab.page.set_viewport_size({"width": 1200, "height": 780})
        lab.open(write_notebook(folder / "sales.ipynb", *CELLS))
        lab.command("notebook:run-all-cells")
        expect(lab.output(2)).to_contain_text("2026-06")
        lab.open_panel()
        lab.page.evaluate("jupyterapp.shell._hsplitPanel.setRelativeSizes([0, 0.6, 0.4])")
        lab.send("Why is @df missing March? Repair it and plot the months.")
        lab.button("Allow").click()
        expect(lab.turn(1)).to_contain_text("not in the notebook")
        expect(lab.turn(1).locator(".dk-tool img")).to_be_visible()
        lab.save()
        lab.page.mouse.move(0, 0)
        lab.page.screenshot(path=ROOT / "docs" / "panel.png")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        take(Path(scratch))
