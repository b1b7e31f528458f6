"""Approvals and interrupts while a cell runs, on the oldest ipykernel that we support and on the newest."""

import pytest
from support.environments import oldest_kernel_python
from support.scripted import do, events, python, shell_call, write_settings


@pytest.fixture(params=["oldest", "newest"])
def kernel(request, new_kernel):
    if request.param == "newest":
        return new_kernel()
    kernel = new_kernel(python=oldest_kernel_python())
    assert kernel.value("__import__('ipykernel').__version__").startswith("6.")
    return kernel


def test_buttons_work_with_cells_queued_behind_and_go_with_their_question(kernel):
    calls = shell_call("ls <b> \u202e", "a"), shell_call("rm x", "b")
    run = kernel.start(f"%agent {do(('permission', *calls))}")
    queued = [kernel.start(f"print({number})") for number in range(3)]
    assert any("ls &lt;b&gt; \\u202e" in state.get("value", "") for state in run.widgets().values())
    run.click("Allow").click("Deny").wait()
    assert "[allow_once]" in run.markdown and "[reject_once]" in run.markdown
    assert not run.bundles("application/vnd.jupyter.widget-view+json")
    kinds = [message["msg_type"] for message in run.messages]
    assert kinds.count("comm_open") == kinds.count("comm_close")
    assert [each.wait().printed for each in queued] == ["0\n", "1\n", "2\n"]

    run = kernel.run(f"%agent {do(('withdraw', shell_call()))}")
    assert "error -32800" in run.markdown and not run.bundles("application/vnd.jupyter.widget-view+json")


def test_always_allow_covers_that_command_alone(kernel):
    def ask(command):
        return kernel.start(f"%agent {do(('permission', shell_call(command)))}")

    ask("ls").click("Always allow").wait()
    assert "[allow_once]" in ask("ls").wait().markdown
    assert "[reject_once]" in ask("rm x").click("Deny").wait().markdown


def test_the_python_api_asks_in_the_cell(kernel):
    kernel.run("from diploid_kernel import Agent; agent = Agent()")
    for call in ("agent.ask", "await agent.ask_async"):
        run = kernel.start(f"reply = {call}({do(('permission', shell_call()))!r})").click("Allow").wait()
        assert "allowed" in run.markdown and "allow_once" not in run.markdown
        assert kernel.value("globals().pop('reply')") == "[allow_once] "


def test_an_interrupt_cancels_and_keeps_the_partial_reply(kernel, scripted):
    run = kernel.start(f"%agent {do(('say', 'half.'), ('permission', shell_call()))}")
    run.widgets()
    kernel.manager.interrupt_kernel()
    assert run.wait().error["ename"] == "KeyboardInterrupt" and ".py" not in str(run.error["traceback"])
    assert "half." in run.markdown and "[cancelled]" in run.markdown and "stopped" in run.markdown
    assert events("end")[0]["stop_reason"] == "cancelled"
    assert "You said: hi" in kernel.run("%agent hi").markdown
    assert scripted.methods.count("initialize") == 1


def test_approved_code_runs_and_then_replays(kernel):
    code = "import asyncio; print(await asyncio.sleep(0, 'awaited')); display({'text/html': '<i>rich</i>'}, raw=True)"
    cell = f"%agent {do(python(code))}"
    (asking := kernel.start(cell, cell="same")).widgets()
    assert "<details open" not in asking.markdown  # the question has the code
    for run in (asking.click("Allow").wait(), kernel.run(cell, cell="same")):
        assert "<details open" in run.markdown
        assert "```text\nawaited" in run.markdown and run.bundles("text/html") == ["<i>rich</i>"]
    assert "replayed" in run.markdown


def test_trust_takes_a_click(kernel, workplace):
    write_settings("allow: [{kind: execute}]", workplace)
    run = kernel.start("%agent /trust")
    assert any("kind: execute" in state.get("value", "") for state in run.widgets().values())
    assert "is trusted" in run.click("Allow").wait().markdown
    assert "[allow_once]" in kernel.run(f"%agent {do(('permission', shell_call()))}").markdown
