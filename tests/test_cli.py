"""The `diploid` command."""

import json
import os
import pty
import subprocess
import sys

import pytest
from support.environments import ROOT, environment, uv
from support.scripted import do, shell_call

DIPLOID = [sys.executable, "-m", "diploid_kernel"]


def diploid(*arguments, **how):
    return subprocess.run([*DIPLOID, *arguments], capture_output=True, text=True, **{"input": "", **how})


def test_only_the_reply_goes_to_standard_output(scripted):
    result = diploid("ask", "two", "words")
    assert (result.returncode, result.stdout) == (0, "You said: two words\n")
    assert "turn 1" in result.stderr
    assert diploid("ask", input="piped in").stdout == "You said: piped in\n"


def test_json_names_a_session_to_go_on_with(scripted, tmp_path):
    where = ["--json", "--identity", "ada", "--folder", str(tmp_path)]
    first = json.loads(diploid("ask", *where, "hi").stdout)
    assert (first["identity"], first["text"], first["stop_reason"]) == ("ada", "You said: hi", "end_turn")
    diploid("ask", *where, "--session", first["session"], "again")
    assert scripted.received("session/resume")[0]["cwd"] == str(tmp_path)


def test_a_failure_is_a_line_and_a_status(scripted):
    result = diploid("ask", "--engine", "nonesuch", "hi")
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and "nonesuch" in result.stderr
    assert (diploid("doctor").returncode, diploid("doctor", "--engine", "nonesuch").returncode) == (0, 1)


def test_only_a_terminal_is_asked(scripted):
    prompt = do(("permission", shell_call()))
    assert "[reject_once]" in diploid("ask", prompt, input="y\n").stdout
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    result = diploid("ask", prompt, input=None, stdin=terminal)
    assert "[allow_once]" in result.stdout and "touch x" in result.stderr


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_outside_the_checkout(scripted, tmp_path, source):
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        requirement = f"git+{ROOT.as_uri()}"
    scripts = environment(tmp_path / "new", requirement)
    assert subprocess.check_output([scripts / "diploid", "ask", "hi"], text=True) == "You said: hi\n"
