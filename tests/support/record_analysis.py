"""Records notebooks/analysis.ipynb again: `python tests/support/record_analysis.py`.

No model answers. The scripted agent gives the replies below, and the kernel really runs their code.
"""

import json
import os
import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "analysis.ipynb"


def python(code):
    return ("quietly", "run_python", {"code": code})


ISSUES = [
    {"column": "order", "problem": "the same order appears twice", "rows": 12},
    {"column": "price", "problem": "Lima's prices are in cents", "rows": 212},
]
REPLIES = {
    "why is @df missing March": [
        ("quietly", "read_cells", {"executed": [3]}),
        ("say", "Some values of `day` are missing. Let me see what those rows said before they were parsed."),
        python('df.loc[df["day"].isna(), "placed"].head(3).tolist()'),
        (
            "say",
            "March was exported as **day/month/year** and the other months as year-month-day. With "
            '`errors="coerce"`, every March date became `NaT`, and `groupby` left those rows out.',
        ),
    ],
    "Repair the dates": [
        python(
            'european = pd.to_datetime(df["placed"], format="%d/%m/%Y", errors="coerce")\n'
            'df["day"] = df["day"].fillna(european)\n'
            'print(df["day"].isna().sum(), "dates are still missing")'
        ),
        ("say", "Every row has a date now, so March is back."),
    ],
    "Check @df for other": [
        python(
            'print(df.duplicated("order").sum(), "repeated orders")\n'
            'print((df["city"] == "Lima").sum(), "rows from Lima")\n'
            'df.boxplot("price", by="city", figsize=(5, 3), grid=False)\n'
            'plt.yscale("log");'
        ),
        ("say", f"Lima's prices are about 100 times the others'.\n\n```json\n{json.dumps(ISSUES, indent=1)}\n```"),
    ],
    "Mend @issues": [
        ("quietly", "unit_of", {"city": "Lima"}),
        python(
            'clean = df.drop_duplicates("order").copy()\n'
            'clean.loc[clean["city"] == "Lima", "price"] /= 100\n'
            "fig, axes = plt.subplots(figsize=(5, 3))\n"
            'monthly(clean).plot.bar(ax=axes, rot=0, xlabel="month", ylabel="revenue");'
        ),
        ("say", "`clean` has each order once, with all prices in euros. `df` is unchanged."),
    ],
    "fix it": [
        ("say", "There is no column `revenue`; the amounts are in `price`."),
        python('clean.groupby("city")["price"].sum().round().to_dict()'),
    ],
    "Does @fig": [("say", '```json\n"no clear trend"\n```')],
}


def record(path, replies):
    with TemporaryDirectory() as state:
        Path(state, "replies.json").write_text(json.dumps(replies))
        agent = [sys.executable, str(Path(__file__).with_name("scripted_agent.py")), "--offer=image,resume"]
        command = shlex.join([*agent, f"--replies={state}/replies.json"])
        name = "scripted replies, no model"
        Path(state, "diploid.yaml").write_text(json.dumps({"engine": name, "engines": {name: {"command": command}}}))
        os.environ.update(DIPLOID_HOME=state, DIPLOID_APPROVE="all", DIPLOID_REPLAY="off")
        notebook = nbformat.read(path, 4)
        NotebookClient(notebook, record_timing=False, resources={"metadata": {"path": state}}).execute()
        for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
            if "traceback" in output:  # the rest of it names this machine's folders
                output.traceback = output.traceback[-1:]
        nbformat.write(notebook, path)


if __name__ == "__main__":
    record(NOTEBOOK, REPLIES)
