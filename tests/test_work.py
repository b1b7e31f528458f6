"""Subagents, dispatches, wakes and plans."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path

import pytest
from support.scripted import call, do, events, eventually, is_alive, journals, python, replies, write_settings

from diploid_kernel import DiploidError


def using(tokens):
    return ("respond", {"stopReason": "end_turn", "usage": {"inputTokens": tokens, "outputTokens": 1}})


def told(scripted):
    return [prompt for prompt in scripted.prompts if prompt.startswith("[")]


def test_a_subagent_has_its_own_session_and_usage_and_its_result_continues_the_chat(agent, scripted):
    (folder := Path(os.environ["DIPLOID_HOME"]) / "identities" / "default").mkdir(parents=True)
    (folder / "SOUL.md").write_text("You are Persona-Canary.")
    agent.memory.promote("Memory-Canary is a fact.")
    agent.ask("Dialogue-Canary")
    assert "task-1" in agent.command("/subagent " + do(("wait_for", "go"), ("say", "It is 42."), using(7777)))
    eventually(lambda: len(scripted.prompts) == 2)
    assert "Canary" not in json.dumps(scripted.received("session/prompt")[-1])
    assert agent.ask("meanwhile").text == "You said: meanwhile"
    Path("go").touch()
    agent.wait()
    assert "Nothing has verified it" in told(scripted)[0] and "It is 42." in told(scripted)[0]
    first, task, _, last = (params["sessionId"] for params in scripted.received("session/prompt"))
    assert first == last != task
    assert "7,778 tokens" in agent.command("/subagents")
    rows = {line[:9].strip(): line for line in agent.command("/metrics").splitlines()}
    assert "7,777" not in rows["This chat"] and "7,778" in agent.command("/metrics")


def test_the_agents_subagent_survives_its_turn_being_stopped(agent, scripted):
    task = do(("wait_for", "go"), call("harness_subagent", prompt="deeper"))
    for _ in agent.stream(do(call("harness_subagent", prompt=task), ("sleep", 60))):
        break
    Path("go").touch()
    agent.wait()
    assert "[task-1 finished]" in told(scripted)[0] and "There is no tool harness_subagent" in told(scripted)[0]


def test_agents_cannot_keep_each_other_going(new_agent, scripted, tmp_path):
    agent = new_agent(*replies(tmp_path / "replies.json", **{"[": [call("harness_subagent", prompt="more")]}))
    agent.command("/config work.unattended 2")
    agent.command("/subagent start")
    agent.wait()
    assert len(told(scripted)) == 2 and "Too many turns" in events("text")[-1]["text"]


@pytest.mark.parametrize(
    ("option", "step", "ending"),
    [
        ("--timeout 1", ("say", "thinking "), "timed out"),
        ("--tokens 1000", ("repeat", "words " * 100, 20), "over budget"),
        (
            "--cost 0.5",
            ("update", {"sessionUpdate": "usage_update", "cost": {"amount": 0.6, "currency": "USD"}}),
            "over budget",
        ),
    ],
)
def test_a_task_past_its_limit_stops_and_leaves_no_process(agent, option, step, ending):
    agent.command(f"/subagent {option} {do(('spawn',), ('say', ' '), step, ('sleep', 60))}")
    agent.wait()
    shown = agent.command("/subagents task-1")
    assert ending in shown
    pids = [int(word) for word in shown.partition("pids ")[2].partition(".")[0].split()]
    assert len(pids) == 3 and eventually(lambda: not any(map(is_alive, pids)))
    assert agent.ask("still there?").text


def test_finished_is_not_verified(agent, scripted):
    agent.command('/subagent --check "test -e made" say that it is done')
    agent.command("/subagents wait")
    Path("made").touch()
    agent.command("/subagent --check 'test -e made && echo all good' --assert '1 < 2' again")
    agent.wait()
    assert "finished · check failed" in agent.command("/subagents task-1") and "FAILED" in told(scripted)[0]
    assert "finished · verified" in (second := agent.command("/subagents task-2")) and "all good" in second
    with pytest.raises(DiploidError, match="Did you mean check"):
        agent.command("/subagent --chek true x")


def test_the_limit_on_subagents_changes_live(agent, scripted):
    agent.command("/config work.subagents 1")
    for _ in range(3):
        agent.command("/subagent " + do(("sleep", 60)))
    eventually(lambda: scripted.prompts)
    assert agent.command("/subagents").count("waiting") == 2
    agent.command("/config work.subagents 3")
    eventually(lambda: len(scripted.prompts) == 3)
    for number in (1, 2, 3):
        assert "stopped" in agent.command(f"/stop task-{number}")
    agent.wait()
    assert not told(scripted)


def test_diploid_run_has_no_identity(scripted, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "diploid_kernel", "run", "--folder", str(tmp_path), "--json", *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, json.loads(done.stdout)

    status, shown = run("say hello", "--check", "test -e state")
    assert (status, shown["finished"], shown["verified"], shown["answer"]) == (0, True, True, "You said: say hello")
    assert scripted.received("session/new")[0] == {"cwd": str(tmp_path), "mcpServers": []}
    status, shown = run("say hello", "--check", "false")
    assert (status, shown["finished"], shown["verified"]) == (1, True, False)
    status, shown = run(do(("sleep", 60)), "--timeout", "1s")
    assert (status, shown["status"], shown["verified"]) == (1, "timed out", None)
    assert not (tmp_path / "state" / "identities").exists() and Path(shown["journal"]).exists()


def test_a_dispatch_resumes_the_chat_once_even_after_a_restart(new_agent, scripted):
    with new_agent(chat="kept") as agent:
        assert "/continue dispatch-1 RESULT" in agent.command("/dispatch the nightly export")
    agent = new_agent(chat="kept")
    with pytest.raises(DiploidError, match="needs one"):
        agent.command("/continue dispatch-1")
    assert "12 rows" in agent.command("/continue dispatch-1 12 rows")
    with pytest.raises(DiploidError, match="only once"):
        agent.command("/continue dispatch-1 13 rows")
    assert len(scripted.prompts) == 1 and "the nightly export" in scripted.prompts[0]


def test_futures_threads_processes_and_functions_are_waited_for(agent, scripted):
    future, thread = Future(), threading.Thread(target=time.sleep, args=[0.1])
    thread.start()
    things = future, thread, subprocess.Popen([sys.executable, "-c", "exit(3)"]), lambda: 1 / 0
    assert [agent.dispatch(thing, "Tell me") for thing in things] == [f"dispatch-{n}" for n in (1, 2, 3, 4)]
    eventually(lambda: len(told(scripted)) == 3)
    future.set_result({"accuracy": 0.93})
    eventually(lambda: len(told(scripted)) == 4)
    for prompt, words in zip(
        sorted(told(scripted)), ("0.93", "It has ended", "status 3", "ZeroDivisionError"), strict=True
    ):
        assert words in prompt
    with pytest.raises(DiploidError, match="A str cannot be waited for"):
        agent.dispatch("soon")


def test_a_persons_message_goes_first(agent, scripted):
    future = Future()
    agent.dispatch(future, "background")
    first = threading.Thread(target=agent.ask, args=[do(("wait_for", "go"))])
    first.start()
    eventually(lambda: scripted.prompts)
    future.set_result("done")
    eventually(lambda: any(event.get("status") == "finished" for event in events("work")))
    second = threading.Thread(target=agent.ask, args=["a person"])
    second.start()
    eventually(lambda: agent._chat.people_waiting)
    Path("go").touch()
    first.join(), second.join(), agent.wait()
    assert [prompt[:8] for prompt in scripted.prompts[1:]] == ["a person", "[dispatc"]


def test_wakes_are_rate_limited_and_the_agent_needs_leave(agent, scripted):
    agent.command("/wake 0.1s first")
    agent.command("/wake in 0.1 seconds second")
    eventually(lambda: "held back" in agent.command("/wake"))
    assert eventually(lambda: told(scripted)) == ["[wake-1, set by the user] first"]
    agent.command("/config work.wake_interval 0.2")
    agent.command("/wake every 0.2s again")
    eventually(lambda: sum("again" in prompt for prompt in told(scripted)) >= 2)
    agent.command("/config work.turns_an_hour 1")
    eventually(lambda: "held back" in agent.command("/wake"))
    agent.command("/stop wake-3")
    assert "second" in told(scripted)[1]

    arm = call("harness_self_wake", message="look again", delay_seconds=100)
    assert "There is no tool" in agent.ask(do(arm)).text
    agent.command("/config work.agent_wakes on")
    assert agent.ask(do(*[arm] * 4)).text.count("will come") == 3


@pytest.mark.parametrize(
    ("when", "shown"),
    [
        ('cron "0 9 * * 1-5"', "09:00:00"),
        ("cron 30 7 * * *", "07:30:00"),
        ("at 17:45", "17:45:00"),
        ("when idle for 1h30m", "1h 30m"),
        ("idle", "30s"),
    ],
)
def test_the_times_of_a_wake(agent, when, shown):
    assert shown in agent.command(f"/wake {when} 5 more things") and events("work")[0]["text"] == "5 more things"


def test_a_message_may_begin_with_a_span_of_its_own(agent):
    agent.command("/wake 1h 10m 5 days are left")
    assert events("work")[0]["text"] == "5 days are left"


@pytest.mark.parametrize(
    "line",
    ["soon hello", "10m", "0s hello", "999d hello", 'cron "61 * * * *" hello', "at 25:00 hello", "every 1s hello"],
)
def test_a_wrong_time_is_refused(agent, line):
    with pytest.raises(DiploidError):
        agent.command(f"/wake {line}")
    assert not events("work")


def test_a_plan_runs_in_order_and_a_failure_blocks_what_needs_it(agent, scripted):
    lines = [
        "- report after clean, load: write it up",
        f"- clean (after load): {do(('say', 'CLEANED'))}",
        f"- load: {do(('say', 'LOADED'))}",
        "- audit: --check 'test -e ok' audit it",
        "- publish after audit: publish it",
    ]
    agent.command("/plan\n" + "\n".join(lines))
    agent.wait()
    sent = {params["prompt"][-1]["text"]: json.dumps(params) for params in scripted.received("session/prompt")}
    assert "CLEANED" in sent["write it up"] and "LOADED" in sent["write it up"] and "publish it" not in sent
    assert "plan-1 · failed · 5 of 5 steps" in (shown := agent.command("/subagents plan-1")) and "blocked" in shown
    assert len(told(scripted)) == 1

    Path("ok").touch()
    agent.command("/continue plan-1")
    agent.wait()
    assert scripted.prompts[-3:-1] == ["audit it", "publish it"] and "[plan-1 finished]" in scripted.prompts[-1]
    for plan, words in (
        ("a after b: x; b after a: y", "wait for each other"),
        ("a: x; b after c: y", "c, which is no step"),
    ):
        with pytest.raises(DiploidError, match=words):
            agent.command(f"/plan {plan}")


def test_a_drafted_plan_waits_for_a_person_and_gives_no_check(new_agent, scripted, tmp_path):
    steps = [{"name": "a", "task": "--check 'touch ran' first"}, {"name": "b", "task": "second", "after": ["a"]}]
    agent = new_agent(*replies(tmp_path / "replies.json", Break=[("say", json.dumps(steps))]))
    assert "not started" in agent.command("/plan tidy the data")
    agent.wait()
    assert len(scripted.prompts) == 1
    agent.command("/continue plan-1")
    agent.wait()
    assert scripted.prompts[2] == "second" and not Path("ran").exists()


def test_after_a_kill_unfinished_work_is_listed_and_not_run(new_kernel, scripted):
    write_settings("plugins: {auto_continue: {delay: 60}}")
    first = new_kernel()
    first.run("%agent /subagent " + do(("wait_for", "go")), cell="same")
    first.run("%agent /wake 1h wake up")
    eventually(lambda: scripted.prompts)
    first.run("%agent " + do(("respond", {"stopReason": "max_tokens"})))
    first.stop()
    (journal,) = journals()
    overdue, changes = re.subn(r'"due": ?[\d.]+', '"due":1', journal.read_text())
    assert changes == 2 and journal.write_text(overdue)

    second = new_kernel()
    assert "was not run again" in second.run("%agent /subagent " + do(("wait_for", "go")), cell="same").markdown
    listed = second.run("%agent /subagents").markdown
    assert listed.count("unfinished") == 2 and "continue-" not in listed
    Path("go").touch()
    assert "task-1, wake-2" in second.run("%agent hello").markdown and len(scripted.prompts) == 3
    again = second.run("%agent /continue task-1")
    again.until(lambda: "You said" in again.markdown)
    assert len(told(scripted)) == 1


def test_one_line_tells_when_training_ends_and_a_function_prints_in_its_own_cell(kernel, scripted):
    kernel.run("from concurrent.futures import Future\ntraining = Future()")
    cell = kernel.run("%agent /dispatch @training")
    idle = kernel.run("%agent /wake idle 0.5s how did the cell go?")
    long = kernel.run("import time; time.sleep(1.5); training.set_result(0.93); open('ended', 'w')")
    cell.until(lambda: "Tell me how it went" in cell.markdown and "finished" in cell.markdown)
    idle.until(lambda: "how did the cell go" in idle.markdown)
    assert "0.93" in cell.markdown and not long.markdown
    assert min(event["at"] for event in events("prompt")) >= Path("ended").stat().st_mtime - 0.1

    kernel.run("import threading\ngo, done = threading.Event(), threading.Event()")
    kernel.run("def train():\n    go.wait()\n    print('epoch 1', flush=True)\n    done.set()")
    cell = kernel.run("%agent /dispatch @train")
    assert not kernel.run("go.set(); done.wait();").printed
    cell.until(lambda: "epoch 1" in cell.printed)


def test_a_background_cell_leaves_the_notebook_free_joins_the_chat_and_replays(new_book, scripted, monkeypatch):
    prompt = do(("wait_for", "go"), python("made = x * 2"), ("say", "Made it."))
    book = new_book(data="x = 21", before="%agent Dialogue-Canary", slow=f"%%agent --background -o reply\n{prompt}")
    book.run_all()
    kernel = book.kernel
    eventually(lambda: len(scripted.prompts) == 2)
    assert "Dialogue-Canary" in scripted.context and "running" in kernel.run("%agent /subagents").markdown
    slow = book.run("slow")
    assert "running" in slow.markdown
    Path("go").touch()
    slow.until(lambda: slow.bundles("application/vnd.diploid.recording+json"))
    assert kernel.value("made, reply.text.split()[-1]") == "42 it."
    book.save()
    kernel.run("%agent what now?")
    assert "Made it." in scripted.context and len(scripted.prompts) == 3

    book.run_all()
    assert book.kernel.value("made, reply.replayed") == "42 True" and len(scripted.prompts) == 3


def test_in_a_batch_run_background_work_waits(kernel, scripted, monkeypatch):
    batch = {"cell": None, "stdin": False}
    assert "You said: slow" in kernel.run("%%agent --background\nslow", **batch).markdown
    shown = kernel.run("%agent /subagent " + do(("sleep", 0.3), ("say", "RESULT")), **batch).markdown
    assert "finished" in shown and "RESULT" in shown and len(told(scripted)) == 1


def test_a_subagents_code_is_approved_in_its_cell_and_its_result_is_saved(new_book, scripted, monkeypatch):
    book = new_book(task="%agent /subagent " + do(python("made = 'by' + ' it'; made")))
    monkeypatch.delenv("DIPLOID_APPROVE")
    book.run_all()
    book.runs["task"].widgets()
    cell = book.run("task")  # which wipes the buttons that it had
    cell.click("Allow").until(lambda: "turn 1" in cell.markdown and "finished" in cell.markdown)
    book.save()
    book.run_all()
    assert "'by it'" in book.runs["task"].markdown and "not run again" in book.runs["task"].markdown
    assert len(scripted.prompts) == 2
