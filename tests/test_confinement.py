"""The default rule against restarts, and the sandbox. No command here is ever run: the agent only asks."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.scripted import do, shell_call, write_file, write_settings

from diploid_kernel.chat.approval import by_policy
from diploid_kernel.errors import EngineNotFound
from diploid_kernel.settings.layers import load_settings
from diploid_kernel.settings.schema import Settings

DENIED = [
    "reboot",
    "sudo -n /sbin/shutdown -h now",
    "make && systemctl --user restart x",
    "sh -c 'reboot'",
    "a\n  poweroff",
    "sudo -u root systemctl stop x",
    "if systemctl stop x; then echo; fi",
    "bash -e -c 'reboot'",
    "grep -q 'a|b' log && reboot",
]
EVERYDAY = ["grep shutdown log.txt", "cat reboot.md", "python shutdown.py", "echo 'no reboot'", "./reboot-report"]
EVERYDAY += ["grep -c reboot log", "grep -E 'error|shutdown' log"]
DENIED_CODE = [
    "os.system('reboot')",
    'subprocess.run(["sudo", "systemctl", "stop", "x"])',
    "!shutdown now",
    'subprocess.run(\n    [\n        "sudo",\n        "reboot",\n    ]\n)',
    "subprocess.run(args=['reboot'])",
    "%sx reboot",
    "%%bash\nls\nreboot",
]
EVERYDAY_CODE = [
    "pool.shutdown()",
    "df['reboot'].sum()",
    "shutdown = 3",
    "!grep reboot log",
    "reboot\n",
    "run(shutdown=True)",
    "run(model,\n    shutdown)",
]


def test_restarts_are_denied_even_where_all_else_is_allowed(new_agent):
    calls = [shell_call(command, command) for command in (*DENIED, *EVERYDAY)]
    answers = new_agent(approve="all").ask(do(("permission", *calls))).text.split()
    assert answers == ["[reject_once]"] * len(DENIED) + ["[allow_once]"] * len(EVERYDAY)


@pytest.mark.parametrize("code", [*DENIED_CODE, *EVERYDAY_CODE])
def test_and_in_kernel_code(code):
    call = {"name": "mcp__diploid__run_python", "kind": "execute", "input": {"code": code}}
    assert by_policy(call, Settings(approve="all"), asks=True)[0] == ("deny" if code in DENIED_CODE else "allow")


def test_only_a_rule_that_names_the_command_lifts_it(agent):
    write_settings("allow: [{kind: execute}, {pattern: 'systemctl status *'}]")
    calls = shell_call("systemctl status x", "a"), shell_call("systemctl stop x", "b")
    assert agent.ask(do(("permission", *calls))).text.split() == ["[allow_once]", "[reject_once]"]


@pytest.mark.skipif(not shutil.which("bwrap"), reason="The sandbox needs bubblewrap.")
def test_the_sandbox_leaves_the_engine_its_project_and_our_tools(new_agent, scripted, workplace, tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path / "runtime"))
    connection = write_file(tmp_path / "runtime" / "kernel.json", "{}")
    scripted.log = workplace / "received.jsonl"
    project_file = write_settings("sandbox: true\nwritable: []", workplace)
    own_file = write_settings(f"writable: [{write_file(tmp_path / 'extra' / 'a', '').parent}]")
    agent = new_agent("--name", "confined", approve="all")
    paths = [workplace / "new", tmp_path / "extra" / "new", project_file, own_file, connection, os.__file__]
    rights = json.loads(agent.ask(do(("rights", *map(str, paths)))).text)
    assert rights[:3] == ["w", "w", "r"] and "r" not in rights[3] + rights[4] and rights[5] == "r"
    assert agent.ask(do(("call", "run_python", {"code": "6 * 7"}))).text.strip() == "42"
    agent.ask(do(("note_parent", "parent")))
    assert int(Path("parent").read_text()) != os.getpid()


def test_a_project_cannot_turn_the_sandbox_off_and_without_bubblewrap_nothing_starts(
    agent, scripted, workplace, monkeypatch
):
    write_settings("sandbox: true")
    write_settings("sandbox: false", workplace)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(EngineNotFound, match="Install bubblewrap"):
        agent.ask("hi")
    assert not scripted.messages


def test_a_nearer_file_which_the_engine_could_write_does_not_end_the_sandbox(workplace):
    write_settings("sandbox: true", workplace.parent)
    for text in ("model: large", "sandbox: false"):
        write_settings(text, workplace)
        assert load_settings(workplace, {}).sandbox
