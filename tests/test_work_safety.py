"""Background work has no more rights than a turn, is never lost or doubled, and leaves nothing behind."""

import gc
import json
import os
import subprocess
import sys
from concurrent.futures import Future
from pathlib import Path

import pytest
from support.rows import Censor
from support.scripted import call, do, events, eventually, is_alive, python, replies, write_settings

from diploid_kernel import DiploidError
from diploid_kernel.chat.request import Request
from diploid_kernel.errand import Errand
from diploid_kernel.exchange import Exchange
from diploid_kernel.loop import submit
from diploid_kernel.plugins import Answer
from diploid_kernel.views.view import View
from diploid_kernel.work.live import Live
from diploid_kernel.work.task import Task, TaskChat


def sent(scripted):
    return json.dumps(scripted.received("session/prompt"))


def test_only_the_users_own_words_attach_a_file(new_agent, scripted, tmp_path):
    Path("private.txt").write_text("File-Canary")
    steps = [{"name": "a", "task": "read @private.txt"}]
    agent = new_agent(*replies(tmp_path / "r.json", Break=[("say", json.dumps(steps))], go=[("say", "@private.txt")]))
    agent.command("/subagent go")
    agent.ask(do(call("harness_subagent", prompt="read @private.txt")).replace("@", r"\u0040"))
    agent.dispatch(lambda: "see @private.txt")
    draft = agent.command("/plan tidy up").split()[0]
    agent.command(f"/continue {draft}")
    eventually(lambda: sum(prompt.startswith("[") for prompt in scripted.prompts) == 4)
    assert "File-Canary" not in sent(scripted)
    agent.command("/wake 0.01s look at @private.txt")
    eventually(lambda: "File-Canary" in sent(scripted))


def test_an_agent_cannot_give_its_subagents_engine_a_command(agent, scripted):
    write_settings("budget: {deny: [variables, tools]}")
    agent.ask(do(call("harness_subagent", prompt="/logout")))
    agent.wait()
    assert not scripted.received("session/prompt")[1]["prompt"][0]["text"].startswith("/")


def test_guards_see_every_message_of_background_work(agent, scripted):
    agent.plugin(Censor)
    agent.plugin(type("Parrot", (), {"before_turn": lambda self: Answer("no model is asked")}))
    agent.command("/subagent this is top secret")
    agent.command("/subagent greet Ada")
    agent.dispatch(lambda: "Ada has won")
    eventually(lambda: "someone has won" in sent(scripted))
    agent.wait()
    assert "Censor refuses: classified" in agent.command("/subagents task-1")
    agent.command("/plugin disable Parrot")
    agent.command("/plan first: thank Ada; second after first: go on")
    agent.wait()
    looks = (do(call("harness_subagent_status", id=id)) for id in ("", "dispatch-3"))
    listed, result = (agent.ask(look).text for look in looks)
    assert "greet someone" in listed and "someone has won" in result
    assert "Ada" not in listed and "top secret" not in listed
    assert "greet someone" in scripted.prompts and "Ada" not in sent(scripted) and "top secret" not in sent(scripted)


def test_a_stricter_policy_reaches_a_running_subagent(new_agent, scripted):
    agent = new_agent(approve="all")
    agent.command("/subagent " + do(("wait_for", "go"), python("open('ran', 'w')")))
    eventually(lambda: scripted.prompts)
    agent.command("/config approve none")
    Path("go").touch()
    agent.wait()
    assert "denied" in agent.command("/subagents task-1") and not Path("ran").exists()


def test_a_stricter_policy_or_a_broken_guard_reaches_a_chat_that_was_made_earlier(new_agent):
    agent = new_agent(approve="all")
    agent.ask("hello")
    child = TaskChat.of(agent._chat, "seat", itself=True)
    agent.command("/config approve none")
    try:
        Exchange(child, Request(do(python("open('ran', 'w')"))), View()).wait()
        write_settings("plugins: [missing.py]")
        agent.command("/plugin list")
        with pytest.raises(DiploidError, match="missing may guard this chat"):
            Exchange(child, Request("hello"), View()).wait()
    finally:
        submit(child.close()).result()
    assert not Path("ran").exists()


def test_a_subagent_stays_guarded_and_leaves_nothing_with_another_identity(new_agent, scripted):
    agent = new_agent(approve="all")

    @agent.plugin
    class Log:
        state = {"calls": []}  # noqa: RUF012

        def before_tool(self, call):
            self.state["calls"].append(call.detail)

    agent.command("/identity create other")
    agent.command("/identity default")
    agent.command("/subagent " + do(("wait_for", "go"), python("open('Code-Canary', 'w')")))
    eventually(lambda: scripted.prompts)
    agent.command("/identity other")
    Path("go").touch()
    eventually(lambda: any(event.get("status") == "finished" for event in events("work")))
    agent.ask("hello")
    assert not Path("Code-Canary").exists()
    assert "Canary" not in agent.command("/state Log") + agent.command("/subagents") + scripted.context
    agent.command("/identity default")
    agent.wait()
    assert scripted.prompts[-1].startswith("[task-1 finished]")


def test_no_tool_call_runs_past_the_limit_of_steps(new_agent):
    agent = new_agent(approve="all")
    agent.command("/subagent --steps 2 " + do(*(python(f"open('{n}.ran', 'w').close()") for n in range(9))))
    agent.wait()
    assert "over budget" in agent.command("/subagents task-1") and len(list(Path().glob("*.ran"))) == 2


def test_a_tasks_timeout_takes_the_place_of_turn_timeout(agent):
    write_settings("turn_timeout: 0.2")
    agent.command("/subagent --timeout 1m " + do(("sleep", 1)))
    agent.wait()
    assert "finished" in agent.command("/subagents task-1")


def test_the_budget_counts_a_subagent_that_still_runs(new_agent):
    agent = new_agent(approve="all")
    agent.command("/plugin enable budget tokens=1000")
    agent.command("/subagent " + do(("repeat", "words " * 100, 20), python("open('ran', 'w')")))
    agent.wait()
    assert "budget refuses" in agent.command("/subagents task-1") and not Path("ran").exists()


def test_a_result_that_never_reached_the_agent_can_be_told_later(agent, scripted):
    agent.command("/plugin enable budget tokens=1")
    agent.ask("spend it")
    agent.command("/dispatch the export")
    with pytest.raises(DiploidError, match="budget refuses"):
        agent.command("/continue dispatch-1 12 rows")
    agent.dispatch(lambda: "0.93")
    eventually(lambda: agent.command("/subagents").count("the agent has not been told") == 2)
    agent.command("/plugin disable budget")
    assert "12 rows" in agent.command("/continue dispatch-1") and "0.93" in agent.command("/continue dispatch-2")
    assert len(scripted.prompts) == 3


def test_stopping_a_plan_starts_nothing(agent, scripted):
    agent.command("/config work.subagents 1")
    seen = []
    agent.plugin(type("Log", (), {"on_work": lambda self, work: seen.append((work.id, work.status))}))
    agent.command(f"/plan a: {do(('sleep', 60))}; b: second; c after a: third")
    eventually(lambda: scripted.prompts)
    seen.clear()
    assert "(stopped)" in agent.command("/stop plan-1")
    agent.wait()
    assert {status for _, status in seen} == {"stopped"} and len(scripted.prompts) == 1


def test_an_indented_plan_is_run_as_written(agent, scripted):
    agent.command("""/plan
        load: read it

            and all of it
        clean after load: --check true tidy it
    """)
    agent.wait()
    assert "plan-1 · finished" in agent.command("/subagents plan-1") and "tidy it" in scripted.prompts


def test_a_full_disk_does_not_leave_work_hanging(agent, scripted):
    agent.command("/subagent " + do(("wait_for", "go"), ("say", "It is 42.")))
    eventually(lambda: scripted.prompts)
    agent.command("/config work.subagents 1")
    agent.command("/subagent second")
    file = agent._chat.journal.file._file
    kept = os.dup(file.fileno())
    with open("/dev/full", "wb") as full:
        os.dup2(full.fileno(), file.fileno())
    Path("go").touch()
    eventually(lambda: agent.command("/subagents").count("the agent has not been told") == 2)
    os.dup2(kept, file.fileno())
    os.close(kept)
    assert "It is 42." in agent.command("/continue task-1")


def test_a_future_that_a_restart_has_lost_is_listed_as_unfinished(new_agent):
    with new_agent(chat="kept") as agent:
        agent.dispatch(Future(), "training")
    agent = new_agent(chat="kept")
    assert "unfinished" in agent.command("/subagents")
    assert "0.93" in agent.command("/continue dispatch-1 0.93")


def test_a_future_that_was_interrupted_has_failed(agent, scripted):
    (future := Future()).set_exception(KeyboardInterrupt())
    agent.dispatch(future)
    assert "[dispatch-1 failed]" in eventually(lambda: scripted.prompts, 10)[0]


def test_a_secret_is_masked_where_a_checks_output_is_cut(agent, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "s3cr3t-value-0123456789")
    agent.command("/subagent --check 'printf %s%1990s $MY_API_KEY .' go")
    agent.wait()
    assert "verified" in agent.command("/subagents task-1") and "456789" not in events("work")[-2]["evidence"]


def test_what_has_ended_is_not_kept_in_memory(agent):
    def kept():
        gc.collect()
        return sum(type(each) in (TaskChat, Task, Live, Errand) for each in gc.get_objects())

    before = kept()
    agent.command("/plan a: one; b: two")
    agent.command("/subagent three")
    agent.wait()
    agent.ask("hello")
    assert eventually(lambda: kept() <= before, 10)


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_a_check_ends_with_the_process_that_gave_it(scripted, ending):
    check = "sleep 600 & echo $$ $! > pids.new; mv pids.new pids; wait"
    with subprocess.Popen([sys.executable, "-m", "diploid_kernel", "run", "hello", "--check", check]) as run:
        eventually(Path("pids").exists)
        getattr(run, ending)()
    pids = [int(word) for word in Path("pids").read_text().split()]
    try:
        eventually(lambda: not any(map(is_alive, pids)), 15)
    finally:
        for pid in filter(is_alive, pids):
            os.kill(pid, 9)


def test_running_a_cell_again_does_not_double_what_is_under_way(new_book, scripted):
    book = new_book(
        future="from concurrent.futures import Future\ntraining = Future()",
        wake="%agent /wake every 1h look",
        task="%agent /subagent " + do(("wait_for", "go"), ("say", "It is 42.")),
        watch="%agent /dispatch @training",
    )
    book.run_all()
    book.run("wake", "task", "watch")
    assert {event["id"] for event in events("work")} == {"wake-1", "task-2", "dispatch-3"}
    Path("go").touch()
    book.runs["task"].until(lambda: "Tell the user briefly" in book.shown("task"))

    book.save().run_all()
    assert "wake-1 · unfinished" in book.shown("wake") and "It is 42." in book.shown("task")
    assert len(scripted.prompts) == 2


def test_a_background_cell_that_is_run_again_follows_its_new_options_and_says_why_it_fails(kernel, scripted):
    prompt = do(("wait_for", "go"), ("say", "7"))
    kernel.run(f"%%agent --background -o first\n{prompt}", cell="c")
    eventually(lambda: scripted.prompts)
    kernel.run(f"%%agent --background -o first --as int\n{prompt}", cell="c")
    eventually(lambda: len(scripted.prompts) == 2)
    cell = kernel.run(f"%%agent --background -o second --as int\n{prompt}", cell="c")
    Path("go").touch()
    cell.until(lambda: "finished" in cell.markdown)
    assert kernel.value("repr(second), 'first' in globals()") == "7 False" and len(scripted.prompts) == 2

    kernel.run("import pydantic, typing\nOdd = typing.Annotated[int, pydantic.AfterValidator(lambda n: {}['oops'])]")
    cell = kernel.run("%%agent --background -o n --as Odd\n" + do(("say", "1")))
    cell.until(lambda: "task-3 · failed" in cell.markdown)
    assert "oops" in cell.markdown


def test_a_task_whose_engine_dies_says_why(agent):
    agent.command("/subagent " + do(("exit", 3, "out of memory")))
    agent.wait()
    assert "status 3" in (shown := agent.command("/subagents task-1")) and "Your next prompt" not in shown
