"""Records notebooks/labels.ipynb and labels.jsonl again: `python tests/support/record_labels.py`.

No model answers. The scripted agent gives the labels below.
"""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "labels.ipynb"

LABELS = {
    "I was charged twice": ("billing", True),
    "The parcel says delivered": ("delivery", True),
    "Can I get an invoice": ("billing", False),
    "The kettle smells": ("product", True),
    "Do you ship to": ("delivery", False),
    "The reset link": ("account", False),
    "Someone changed my": ("account", True),
    "The lid is a lighter": ("product", False),
}
REPLIES = {
    f"Ticket: {start}": [("say", f"```json\n{json.dumps({'topic': topic, 'urgent': urgent})}\n```")]
    for start, (topic, urgent) in LABELS.items()
}

if __name__ == "__main__":
    with TemporaryDirectory() as state:
        Path(state, "replies.json").write_text(json.dumps(REPLIES))
        agent = [sys.executable, str(Path(__file__).with_name("scripted_agent.py")), "--offer=close"]
        command = shlex.join([*agent, f"--replies={state}/replies.json"])
        name = "scripted replies, no model"
        Path(state, "diploid.yaml").write_text(json.dumps({"engine": name, "engines": {name: {"command": command}}}))
        os.environ.update(DIPLOID_HOME=state)
        notebook = nbformat.read(NOTEBOOK, 4)
        for os.environ["DIPLOID_REPLAY"] in ("off", "only"):  # the saved outputs are those that a reader will get
            NotebookClient(notebook, record_timing=False, resources={"metadata": {"path": state}}).execute()
        nbformat.write(notebook, NOTEBOOK)
        shutil.copy(Path(state, "labels.jsonl"), NOTEBOOK.parent)
