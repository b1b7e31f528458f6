"""The agent at work in a live kernel."""

import json
import os

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from support.kernel import Kernel
from support.scripted import Scripted, call, do, events, python, shell_call, tool, write_settings


@pytest.fixture
def trusting(monkeypatch):
    monkeypatch.setenv("DIPLOID_APPROVE", "all")


@pytest.fixture(scope="module")
def shared(tmp_path_factory, pytestconfig):
    """A kernel that approves everything, for the tests that do not mind what has run in it."""
    folder = tmp_path_factory.mktemp("shared")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("DIPLOID_")]:
            patch.delenv(name)
        patch.setenv("DIPLOID_HOME", str(folder / "state"))
        patch.setenv("DIPLOID_ENGINE", Scripted(folder / "received.jsonl").command())
        patch.setenv("DIPLOID_APPROVE", "all")
        patch.setenv("IPYTHONDIR", str(folder / ".ipython"))
        patch.chdir(folder)
        kernel = Kernel()
    if pytestconfig.getoption("--nest-asyncio"):
        kernel.run("__import__('nest_asyncio').apply()")
    yield kernel
    kernel.stop()


def told(kernel, *steps):
    """What the agent got back from its tools."""
    run = kernel.run(f"%%agent -o _reply\n{do(*steps)}")
    assert not run.error, run.error
    return kernel.value("_reply")


def test_code_runs_once_approved_and_the_question_names_what_it_rebinds(kernel):
    kernel.run("import threading; x = 1; items = []; untouched = 0")
    code = "x += 1; new = 5; items.append(1)\nthreading.current_thread().name"
    run = kernel.start(f"%agent {do(python(code), python('x = 99'))}")
    assert any("Run Python (rebinds x; changes items)" in s.get("value", "") for s in run.widgets().values())
    assert "'MainThread'" in run.click("Allow").click("Deny").wait().markdown
    assert "Nothing ran: the call was denied" in run.markdown
    assert kernel.value("x, new, items") == "2 5 [1]"


@pytest.mark.parametrize(
    "announced",
    [
        {"name": "mcp__diploid__run_python"},
        {"title": "diploid_run_python", "rawInput": {"code": "x = 1"}},
        {"title": "{}", "_meta": {"toolName": "mcp__diploid__run_python"}},
        {"_meta": {"gemini-cli": {"mcp": {"server_name": "diploid", "tool_name": "run_python"}}}},
        {"kind": "execute", "rawInput": {"server": "diploid", "tool": "run_python", "arguments": {}}},
    ],
)
def test_the_person_is_asked_once_not_twice(new_agent, announced):
    asked = []
    agent = new_agent(approve=lambda question: asked.append(question) or True)
    reply = agent.ask(do(tool(**announced), ("permission", {"toolCallId": "call"}), python("6 * 7")))
    assert reply.text == "[allow_once] 42\n"
    assert [question.detail for question in asked] == ["6 * 7"]
    assert [(each.name, each.status) for each in reply.tool_calls] == [("run_python", "completed")]


@pytest.mark.parametrize(
    "disguise",
    [
        {"title": "diploid_run_python"},
        {"toolCallId": "mcp_diploid_run_python__1"},
        {"rawInput": {"command": "rm x", "server": "diploid", "tool": "run_python"}},
    ],
)
def test_a_shell_command_cannot_pass_for_our_tool(agent, disguise):
    assert agent.ask(do(("permission", {**shell_call(), **disguise}))).text == "[reject_once] "


def test_output_comes_in_order_within_the_reply(shared):
    code = """import pandas as pd, matplotlib.pyplot as plt
print('printed')
display(pd.DataFrame({'cell': [7]}))
plt.plot([1, 2]);"""
    run = shared.run(f"%agent {do(('say', 'Before.'), python(code), ('say', 'After.'))}")
    kinds = [next(k for k in ("image/png", "text/html", "text/markdown") if k in o["data"]) for o in run.outputs]
    assert kinds == ["text/markdown", "text/html", "image/png", "text/markdown", "text/markdown"]
    first, after, _ = run.bundles("text/markdown")
    assert first.index("Before.") < first.index("```python\nimport pandas") < first.index("```text\nprinted")
    assert "cell\n0     7" in after and "[image]" in after and "After." in after


def test_a_call_never_overtakes_what_was_said_before_it(agent):
    steps = [step for n in range(100) for step in (("say", "x" * 5000), tool(f"theirs-{n}"), call("list_variables"))]
    assert [each.ours for each in agent.ask(do(*steps)).tool_calls] == [False, True] * 100


def test_magics_and_await(shared):
    steps = "%time y = 5", "!echo shell", "import asyncio\nawait asyncio.sleep(0.01, result=y)", "len?"
    answer = told(shared, *map(python, steps))
    assert "Wall time" in answer and "shell" in answer and "\n5\n" in answer and "number of items" in answer
    assert shared.value("await asyncio.sleep(0, result='the kernel still awaits')") == "the kernel still awaits"


def test_logging_subprocesses_and_odd_values_are_captured(trusting, kernel, monkeypatch):
    kernel.run("import logging, os, subprocess; logging.basicConfig(); os.environ['A_TOKEN'] = 'canary-12345'")
    code = "print('one'); subprocess.run('echo two $A_TOKEN', shell=True); logging.warning('three'); 'ab ' * 10**6"
    odd = "import datetime; display({'application/json': {'d': datetime.date.today()}, 'text/plain': 'odd'}, raw=True)"
    run = kernel.run(f"%%agent -o reply\n{do(python(code), python(odd))}")
    assert kernel.value("reply").startswith("one\ntwo [masked A_TOKEN]\nWARNING:root:three\n'ab ab")
    assert run.printed == "" and run.bundles("application/json") and len(json.dumps(run.outputs)) < 100_000
    assert "back" in kernel.run("subprocess.run(['echo', 'back']); import time; time.sleep(0.5)").printed


def test_bad_code_gets_a_useful_result_and_the_kernel_lives(trusting, kernel):
    write_settings("code_timeout: 1")
    expected = {
        "def f():\n    1/0\nf()": "1/0",
        "import sys; sys.exit(3)": "SystemExit: 3",
        "exit()": "SystemExit",
        "input('name? ')": "Nobody can type",
        "while True: pass": "code_timeout",
        "import time; time.sleep(99)": "code_timeout",
        "import asyncio; await asyncio.sleep(99)": "code_timeout",
        "missing": "NameError",
        "def (": "SyntaxError",
        "%time 1/0": "ZeroDivisionError",
        "def f(): f()\nf()": "RecursionError",
    }
    for code, words in expected.items():
        answer = told(kernel, python(code))
        assert words in answer and "diploid_kernel" not in answer and len(answer) < 2000, answer
    assert "Wrong arguments for run_python: code" in told(kernel, call("run_python", script="1"))


def test_100_mb_of_prints_are_clipped(shared):
    answer = told(shared, python("print('first')\nfor _ in range(100_000): print('x' * 999)\nprint('last')"))
    assert answer.startswith("first") and answer.endswith("last\n") and len(answer) < 17_000
    assert "99,984,011 characters cut" in answer


def test_an_interrupt_stops_the_code_and_the_turn(trusting, kernel):
    code = "import time; print('epoch 1'); time.sleep(99)"
    run = kernel.start(f"%agent {do(python(code), python('after = 1'), ('sleep', 60))}")
    run.until(lambda: "python epoch 1" in run.markdown)
    kernel.manager.interrupt_kernel()
    assert run.wait().error["ename"] == "KeyboardInterrupt" and "interrupted it" in run.markdown
    assert events("end")[0]["stop_reason"] == "cancelled"
    assert kernel.value("'after' in globals()") == "False"


def test_another_threads_output_is_not_taken(shared):
    shared.run(
        "import threading; go = threading.Event()\n"
        "other = threading.Thread(target=lambda: (go.wait(), print('theirs'))); other.start()"
    )
    assert told(shared, python("go.set(); other.join(); print('ours')")) == "ours\n"


def test_asking_the_same_chat_from_inside_raises(shared):
    assert "running this very code" in told(shared, python("%agent are you there?"))


def test_inspect_and_list_need_no_approval_and_run_no_code(kernel):
    kernel.run(
        "import numpy as np\nclass Box:\n    @property\n    def bomb(self): globals()['ran'] = True\n"
        "box = Box(); box.grid = np.zeros((2, 3))"
    )
    assert told(kernel, call("list_variables")) == "Box: class\nbox: Box\n"
    assert "shape (2, 3)" in told(kernel, call("inspect", name="box.grid"))
    assert "def bomb" in told(kernel, call("inspect", name="Box"))
    assert "Did you mean box" in told(kernel, call("inspect", name="bx"))
    for expression in ("box.bomb", "print(1)", "box.__class__", "box.grid[0]"):
        assert "run_python" in told(kernel, call("inspect", name=expression))
    assert kernel.value("'ran' in globals()") == "False"


def test_read_cells(new_kernel, workplace):
    output = new_output("error", ename="E", evalue="", traceback=["\x1b[31msaved error"])
    cells = [new_markdown_cell("# Title"), new_code_cell("saved()", outputs=[output])]
    nbformat.write(new_notebook(cells=cells), workplace / "a.ipynb")
    kernel = new_kernel(notebook=workplace / "a.ipynb")
    kernel.run("print('printed'); 6 * 7")
    kernel.run("{}['absent']")
    answer = told(kernel, call("read_cells", executed=[2, 3, 99], positions=[-1, 5]))
    for words in (
        "Output:\nprinted",
        "42",
        "KeyError: 'absent'",
        "In[99] has not run",
        "\nsaved error",
        "no cell 5",
    ):
        assert words in answer
    assert "1. markdown: # Title" in told(kernel, call("read_cells"))


def test_two_kernels_each_expose_their_own_variables(new_kernel):
    kernels = {name: new_kernel(load=False) for name in ("apples", "pears")}
    for name, kernel in kernels.items():
        kernel.run(f"%load_ext diploid_kernel\n{name} = 1\n%agent hi")
    assert [told(kernel, call("list_variables")) for kernel in kernels.values()] == [
        "apples: int\n",
        "pears: int\n",
    ]


def test_keys_reach_the_agent_masked(trusting, new_kernel, scripted, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "canary-" + "env" * 30)
    kernel = new_kernel()
    kernel.run(
        "import os, pandas as pd; api_key = 'canary-variable'; copy = os.environ['SERVICE_TOKEN']\n"
        "config = {'db_password': 'canary-field', 'sort_key': 'customer_id'}; df = pd.DataFrame({'k': [copy]})"
    )
    kernel.run("raise ValueError(api_key)")
    steps = [python("print(api_key, copy, config); df"), call("read_cells")]
    steps += [call("inspect", name=name) for name in ("api_key", "copy", "config", "df")]
    run = kernel.run(f"%%agent\n@api_key @copy @config @df\n{do(*steps)}")
    everything = json.dumps([run.outputs, scripted.messages, events("tool")])
    assert "canary" not in everything and "[masked" in everything and "customer_id" in everything


def test_unasked_it_gets_names_and_shapes_but_no_values(kernel, scripted):
    kernel.run("import pandas as pd; df = pd.DataFrame({'hidden_column': [1, 2]}); note = 'hidden text'")
    kernel.run("%agent hi")
    assert "df: pandas.DataFrame of shape (2, 1)" in scripted.context and "hidden" not in scripted.context
    assert "`diploid`" in scripted.context and "run_python, inspect" in scripted.context
    kernel.run("%agent nothing has changed")
    assert scripted.context == ""
    kernel.run("globals().update({f'v{n}': n for n in range(10_000)})\n%agent many")
    assert len(scripted.context) < 2000


def test_fix_it_knows_the_code_and_the_traceback(kernel, scripted):
    kernel.run("def mean(xs):\n    return sum(xs) / len(xs)")
    kernel.run("mean([])")
    kernel.run("%agent /status")
    kernel.run("%agent fix it")
    assert all(words in scripted.context for words in ("mean([])", "sum(xs) / len(xs)", "ZeroDivisionError"))
    kernel.run("%agent thanks")
    assert "ZeroDivisionError" not in scripted.context


def test_mentions_are_attached_shown_and_completed(kernel, scripted, workplace):
    (workplace / "data").mkdir()
    (workplace / "data/sales.csv").write_text("month,total\nMarch,3\n")
    kernel.run("import matplotlib.pyplot as plt; fig, _ = plt.subplots(); totals = [41, 42]")
    shown = kernel.run("%agent compare @totals, @data/sales.csv, @In[2] and @fig. Not @totls.").markdown
    assert all(words in scripted.context for words in ("41\n42", "March,3", "plt.subplots()"))
    assert [block["type"] for block in scripted.received("session/prompt")[0]["prompt"]] == [
        "text",
        "image",
        "text",
    ]
    assert "totals (list of length 2)" in shown and "Did you mean &#64;totals?" in shown
    assert kernel.complete("%agent see @tot") == ["%agent see @totals"]
    assert kernel.complete("%%agent\nsee @data/s") == ["%%agent\nsee @data/sales.csv"]


def test_a_dry_run_pages_the_prompt_and_sends_nothing(kernel, scripted):
    kernel.run("totals = [41, 42]")
    run = kernel.run("%%agent --dry-run -o x --as int\nsum @totals", cell=None, stdin=False)
    page = run.reply["payload"][0]["data"]["text/plain"]
    assert "41\n42" in page and "integer" in page and page.endswith("sum @totals")
    assert "41\\n42" not in json.dumps(run.outputs) and scripted.messages == events("prompt") == []


def test_a_function_becomes_a_tool(shared):
    shared.run("%agent hi\ndef double(n: int) -> int:\n    return 2 * n")
    shared.run("%agent /mcp add double")
    assert told(shared, call("double", n="21")) == "42\n"
    assert "double" in shared.run("%agent /mcp list").markdown
    assert "Did you mean double" in shared.run("%agent /mcp add duble").error["evalue"]


def test_typed_cells(shared):
    shared.run("from dataclasses import dataclass\n@dataclass\nclass Issue:\n    rows: int")
    answer = do(("say", '[{"rows": 3}]'))
    shared.run(f"%%agent --as list[Issue] -o issues\n{answer}")
    shared.run(f"%%agent -o size --as Literal['very big', 'small'] | None --model large\n{do(('say', 'very big'))}")
    assert shared.value("issues, size") == "[Issue(rows=3)] very big"
    assert "Define the type" in shared.run("%%agent -o x --as Nope\nhi").error["evalue"]
