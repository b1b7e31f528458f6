"""The magics, in a real kernel."""

import json
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook
from support.scripted import do, events, eventually, journals, shell_call, tool

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def test_the_prompt_arrives_as_typed(kernel, scripted):
    lines = ["what is df?", "{x} $x 'it's \"odd (really??", "-o x --fresh \\", "/data/a.csv looks odd"]
    body = ">>> x = {1: 2}\n... $x\nIn [1]: y?\n\n  %time !ls\n"
    kernel.run("x = 1")
    for line in lines:
        assert not kernel.run(f"%agent {line}").error
    kernel.run(f"\n%%agent\n{body}")
    kernel.run('text = """\n%agent in a string?\n"""\nfor _ in [1]:\n    if _: r: object = %agent in a loop?')
    assert scripted.prompts == [*lines, body.rstrip("\n"), "in a loop?"]
    assert kernel.value("repr(text), r") == "'\\n%agent in a string?\\n' You said: in a loop?"


def test_a_question_in_the_cell_that_loads_the_extension(new_kernel, scripted):
    kernel = new_kernel(load=False)
    kernel.run("%load_ext diploid_kernel\n\n%agent why is it missing March?\n%agent /model large")
    assert scripted.prompts == ["why is it missing March?"]
    assert "--chat NAME" in kernel.run("%agent?").reply["payload"][0]["data"]["text/plain"]


def test_only_what_is_asked_for_enters_the_namespace_and_asyncio_is_left_alone(new_kernel):
    kernel = new_kernel(load=False)
    kernel.run("import asyncio; loop = asyncio.get_running_loop()")
    kernel.run("parts = lambda: (asyncio.Task, asyncio.run, dict(vars(type(loop))), loop.get_task_factory())")
    kernel.run("untouched = parts(); before = {name for name in globals() if name[0] != '_'}")
    kernel.run("%load_ext diploid_kernel")
    kernel.run("%%agent -o answer --model large\nhi")
    assert kernel.value("{name for name in globals() if name[0] != '_'} - before - {'before'}") == "{'answer'}"
    assert kernel.value("parts() == untouched") == "True"
    assert kernel.value("answer.text, answer.model") == "You said: hi large"
    assert "small" in kernel.run("%agent hi").markdown


def test_loading_imports_nothing_heavy(kernel):
    heavy = "{'ipywidgets', 'yaml', 'pydantic', 'httpx', 'filelock', 'diploid_kernel.chat'}"
    assert kernel.value(f"{heavy} & set(__import__('sys').modules)") == "set()"
    assert not kernel.run("%reload_ext diploid_kernel").error
    assert "You said: hi?" in kernel.run("%agent hi?").markdown


def test_a_reply_streams_with_all_its_parts(kernel, tmp_path):
    diff = {"type": "diff", "path": "a.py", "oldText": "old", "newText": "new"}
    image = {"type": "image", "mimeType": "image/png", "data": PIXEL}
    prompt = do(
        ("think", "pondering"),
        ("update", {"sessionUpdate": "plan", "entries": [{"content": "Look", "status": "completed"}]}),
        ("say", "**Early.**"),
        ("wait_for", str(tmp_path / "go")),
        tool(title="<b>Edit</b>", status="completed", content=[diff]),
        ("update", {"sessionUpdate": "agent_message_chunk", "content": image}),
        ("update", {"sessionUpdate": "usage_update", "used": 25, "size": 100}),
        ("respond", {"usage": {"inputTokens": 1200, "outputTokens": 5}}),
    )
    run = kernel.start(f"%agent {prompt}")
    run.until(lambda: "**Early.**" in run.markdown and "still working, 5s" in run.markdown)
    (tmp_path / "go").touch()
    shown = run.wait().markdown
    assert (
        "☑ Look" in shown
        and ">-old<" in shown
        and ">+new<" in shown
        and "<b>" not in shown
        and run.bundles("image/png") == [PIXEL]
    )
    assert "scripted" in shown and "tokens 1,200 in, 5 out · context 25%" in shown
    assert "working" not in shown and "pondering" not in shown
    kernel.run("%agent /stream_thoughts on")
    assert "pondering" in kernel.run(f"%agent {prompt}").markdown


def test_a_long_reply_stays_within_the_outputs_that_jupyterlab_shows(kernel):
    run = kernel.run(f"%agent {do(('repeat', 'Some words here.' + chr(10) * 2, 20_000))}")
    assert run.markdown.count("Some words here.") == 20_000 and len(run.outputs) < 50
    assert sum(len(json.dumps(message["content"])) for message in run.messages) < 4 * 18 * 20_000


def test_an_error_is_a_few_lines_and_stops_run_all(kernel):
    failing, queued = kernel.start(f"%agent {do(('say', 'half.'), ('exit', 3, 'oops'))}"), kernel.start("1")
    assert failing.wait().error["ename"] == "EngineExited" and "half." in failing.markdown
    assert ".py" not in "".join(failing.error["traceback"])
    assert queued.wait().reply["status"] == "aborted"


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("--modl x\nhi", "Did you mean --model"),
        ("-o 1x\nhi", "variable's name"),
        ("a prompt\nhi", "Only options"),
    ],
)
def test_a_wrong_option_sends_nothing(kernel, scripted, cell, message):
    assert message in kernel.run(f"%%agent {cell}").error["evalue"]
    assert scripted.prompts == []


def test_completion(kernel):
    assert kernel.complete("%agent /statu") == ["%agent /status"]
    assert kernel.complete("%agent /engine cl") == ["%agent /engine claude"]
    assert kernel.complete("%%agent --en") == ["%%agent --engine"]
    kernel.run("%agent /models")
    assert kernel.complete("%%agent --model large-") == ["%%agent --model large-fast"]
    eventually(lambda: kernel.complete("%agent /comp") == ["%agent /compact"])  # it announces them a little later


def test_a_console_is_asked_by_input_and_gets_plain_text(kernel):
    run = kernel.start(f"%agent {do(('permission', shell_call()))}", cell=None)
    kernel.client.get_stdin_msg(timeout=30)
    kernel.client.input("y")
    assert "touch x" in run.wait().printed
    assert (
        "[allow_once]"
        in [m for m in run.messages if m["msg_type"] == "display_data"][-1]["content"]["data"]["text/plain"]
    )


def test_terminal_ipython_gets_readable_text(scripted):
    code = "%load_ext diploid_kernel\n%agent a <b> \x1b[2Jand $5\n%agent /status"
    shown = subprocess.run([sys.executable, "-m", "IPython", "-c", code], capture_output=True, text=True).stdout
    assert "You said: a <b> and $5\nscripted_agent · small" in shown and "Session  " in shown


def test_run_all_over_a_dozen_mixed_cells(scripted):
    sources = ["%load_ext diploid_kernel", "import nest_asyncio, asyncio; nest_asyncio.apply(); order = []"]
    for n in range(3):
        sources += [f"%%agent -o r\ncell {n}", "await asyncio.sleep(0); order += [r.text]", "%agent /status"]
    sources += [f"%agent {do(('permission', shell_call()))}", "print(order)"]
    notebook = NotebookClient(new_notebook(cells=[new_code_cell(source) for source in sources])).execute()
    assert notebook.cells[-1].outputs[0].text == f"{[f'You said: cell {n}' for n in range(3)]}\n"
    saved = nbformat.writes(notebook)
    assert "nobody to ask" in saved and "widget" not in saved


def save(path, *cells):
    nbformat.write(new_notebook(cells=[new_code_cell("", id=cell) for cell in cells]), path)
    return path


def test_a_notebook_finds_its_chat_by_its_cells_not_its_path(new_kernel, workplace):
    def turn(path, *cells):
        kernel = new_kernel(notebook=save(path, *cells), load=False)
        kernel.run("%load_ext diploid_kernel")
        kernel.run(f"%agent hi from {path.name}", cell=cells[-1])
        kernel.stop()
        return max(events("prompt"), key=lambda event: event["at"])["turn"]

    first, renamed = workplace / "a.ipynb", workplace / "b.ipynb"
    assert turn(first, "one") == 1
    assert turn(first, "one", "two") == 2
    assert turn(workplace / "copy-without-outputs.ipynb", "one") == 1
    assert turn(first, "unrelated") == 1
    assert turn(renamed, "two", "three") == 3


def test_a_notebook_open_twice_forks(new_kernel, scripted):
    first, second = new_kernel(), new_kernel()
    first.run("%agent plum")
    second.run("%agent pear")
    assert "plum" in scripted.context and len(journals()) == 2
    first.run("%agent fig")
    assert "pear" not in scripted.context
    first.run("%%agent --chat named\nmine")
    assert second.run("%%agent --chat named\nmine too").error["ename"] == "ChatBusy"


def test_a_batch_run_knows_only_its_own_turns(new_kernel):
    for word in ("one", "two"):
        kernel = new_kernel(load=False)
        kernel.run(f"%load_ext diploid_kernel\n%agent {word}", cell=None, stdin=False)
        kernel.stop()
    assert [event["turn"] for event in events("prompt")] == [1, 1]
