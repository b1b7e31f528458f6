"""A short analysis for any engine on the mock model: inspect a frame, change it, and plot it."""

import re

from .kernel import Kernel, Run
from .model import call

CHANGE = "df['double'] = 2 * df.total"
PLOT = "df.plot();"


def summaries(run: Run) -> list[str]:
    """The heading of each tool call that the cell shows, apart from Qwen's searches for a tool."""
    return [found for found in re.findall("<summary>(.*?)</summary>", run.markdown) if "ToolSearch" not in found]


def answer(kernel: Kernel, prompt: str, *clicks: str) -> Run:
    """Runs a `%%agent` cell, which must ask for exactly these clicks."""
    run = kernel.start(f"%%agent\n{prompt}")

    def questions() -> int:
        opened = (m["content"]["data"]["state"] for m in run.messages if m["msg_type"] == "comm_open")
        return sum(state.get("description") == "Deny" for state in opened)

    def is_over() -> bool:
        return any(m["content"].get("execution_state") == "idle" for m in run.messages)

    for answered, label in enumerate(clicks):
        run.until(lambda answered=answered: questions() > answered or is_over())
        assert not is_over(), run.error or run.markdown
        run.click(label)
    run.until(lambda: questions() > len(clicks) or is_over())
    assert questions() == len(clicks), run.widgets()
    assert not run.wait().error, run.error
    return run


def analyse(kernel: Kernel) -> str:
    """Checks all that the user sees of it, and returns the plot in base64."""
    kernel.run("import pandas as pd; df = pd.DataFrame({'city': ['Oslo', 'Lima'], 'total': [3, 4]})")
    steps = call(("inspect", {"name": "df"}), ("run_python", {"code": CHANGE}), ("run_python", {"code": PLOT}))
    run = answer(kernel, steps, "Allow", "Allow")

    assert kernel.value("df.double.tolist()") == "[6, 8]"
    assert "Oslo" in run.markdown.partition("Results:")[2]
    inspected, changed, plotted = summaries(run)
    assert "Inspect df" in inspected and "allowed" not in inspected
    assert "changes df" in changed and "allowed" in changed and "allowed" in plotted
    [plot] = run.bundles("image/png")
    return plot.strip()
