"""Real agents at work in a real kernel, with a person at the approval buttons."""

from collections.abc import Iterator

import pytest
from support.analysis import analyse, answer, summaries
from support.kernel import Kernel
from support.model import call, say

pytestmark = pytest.mark.interop

WARNING = "has not connected"


@pytest.fixture
def kernel(engine: str, sandbox: None, monkeypatch: pytest.MonkeyPatch) -> Iterator[Kernel]:
    monkeypatch.setenv("DIPLOID_ENGINE", engine)
    kernel = Kernel()
    yield kernel
    kernel.stop(now=False)


def test_it_reads_changes_and_plots_a_frame(kernel, model):
    plot = analyse(kernel)
    assert model.turns[-1].images == [plot]


def test_a_denied_call_runs_nothing(kernel, model):
    run = answer(kernel, call(("run_python", {"code": "ran = True"})), "Deny")

    assert kernel.value("'ran' in globals()") == "False"
    [summary] = summaries(run)
    assert "denied" in summary
    assert "Nothing ran" in model.turns[-1].text_of("tool")


def test_a_mentioned_figure_reaches_the_model(kernel, model):
    kernel.run("from matplotlib.figure import Figure; fig = Figure(); fig.subplots().set_title('Herons')")
    answer(kernel, f"What is in @fig? {say('Nothing yet')}")

    assert "Herons" in model.turns[-1].text_of("user")
    [image] = model.turns[-1].images
    assert image.startswith("iVBOR")


def test_a_function_added_mid_conversation_is_callable(kernel, model):
    assert WARNING not in answer(kernel, say("Heron")).markdown
    kernel.run("def triple(n: int) -> int:\n    return 3 * n")
    kernel.run("%agent /mcp add triple")
    run = answer(kernel, call(("triple", {"n": 4115})))

    assert "12345" in model.turns[-1].text_of("tool")  # a bare number, which Gemini would take for JSON
    assert "Heron" in model.turns[-1].text
    assert len(summaries(run)) == 1
    assert WARNING not in run.markdown


@pytest.mark.parametrize("engine", ["gemini"])
def test_an_untrusted_folder_is_pointed_out(kernel):
    kernel.run("%env GEMINI_CLI_TRUST_WORKSPACE=")
    shown = answer(kernel, say("Heron")).markdown
    assert WARNING in shown and "only in a folder that it trusts" in shown
