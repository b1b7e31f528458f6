"""Where settings come from, and what a project may set."""

import os
import subprocess
import sys
from itertools import pairwise

import pytest
from support.scripted import do, events, shell_call, write_settings

from diploid_kernel.acp.engine import default_engine, presets, resolve
from diploid_kernel.errors import SettingsError, UsageError
from diploid_kernel.settings.files import project_file
from diploid_kernel.settings.layers import load_settings


def test_an_argument_beats_the_environment_beats_the_project_beats_the_user(workplace, monkeypatch):
    below = workplace / "deep" / "er"
    below.mkdir(parents=True)
    write_settings("model: user")
    assert load_settings(below, {}).model == "user"
    write_settings("model: 4.10", workplace)
    assert load_settings(below, {}).model == "4.10"
    monkeypatch.setenv("DIPLOID_MODEL", "environment")
    assert load_settings(below, {}).model == "environment"
    assert load_settings(below, {"model": "argument"}).model == "argument"


def test_a_file_as_windows_saves_it(workplace):
    write_settings("\ufeff# café\r\n\r\nModel: é\r\nAPPROVE: None\r\nturn-timeout: 5\r\nmode:\r\n", workplace)
    settings = load_settings(workplace, {})
    assert (settings.model, settings.approve, settings.turn_timeout, settings.mode) == ("é", "none", 5, None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("modle: x", "no setting modle. Did you mean mode or model"),
        ("deny: [{patern: x}]", "deny has no setting patern. Did you mean pattern"),
        ("deny: [{kind: run}]", "kind cannot be run"),
        ("allow: [{}]", "empty rule"),
        ("allow:\n- tool: a\n  pattern: #ls", "empty rule or field"),
        ("allow:\n- tool: a\n  pattern: !ls x", "line 3: put text"),
        ("deny: [{tool: a}]\ndeny: [{tool: b}]", "sets deny twice"),
        ("turn_timeout: soon", "number of seconds"),
        ("model: [a", "line 1 is not valid YAML"),
        ("just words", "name: value"),
        ("model: é".encode("latin-1"), "not UTF-8"),
        ("turn_timeout: 5\nturn-timeout: 6", "sets turn_timeout twice"),
        ("code_timeout: " + "9" * 400, "up to 100,000,000"),
        ('record: "C:\\0.jsonl"', "line 1 .* Use single quotes"),
        ("approve: [&a a, " + "".join(f"&{b} [{f'*{a},' * 20}], " for a, b in pairwise("abcdefghij")) + "]", "aliases"),
        ("a: " + "[" * 5000, "nested too deeply"),
        ("#" * 300_000, "too large"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_file_names_the_cause(workplace, content, message):
    write_settings(content, workplace)
    with pytest.raises(SettingsError, match=f"diploid.yaml.*{message}"):
        load_settings(workplace, {})


def test_a_project_names_a_command_only_once_trusted(workplace, scripted, new_agent, monkeypatch):
    monkeypatch.delenv("DIPLOID_ENGINE")
    path = write_settings(f"engine: {scripted.command()}", workplace)
    agent = new_agent(approve="all")
    with pytest.raises(SettingsError, match="not trusted"):
        agent.ask("hi")
    with pytest.raises(UsageError, match="needs a person"):
        agent.command("/trust")
    assert scripted.messages == []
    subprocess.run([sys.executable, "-m", "diploid_kernel", "trust"], check=True, capture_output=True)
    assert agent.ask("hi").text == "You said: hi"
    path.write_text(path.read_text() + " --name=changed")
    with pytest.raises(SettingsError, match="not trusted"):
        agent.ask("hi")


def test_an_untrusted_project_can_only_tighten_policy(workplace, agent):
    write_settings("approve: all\nmode: auto\nallow: [{kind: execute}]\ndeny: [{tool: x}]", workplace)
    assert agent.ask(do(("selection",), ("permission", shell_call()))).text.split() == [
        *("small", "default", "[reject_once]")
    ]
    assert "ignored: approve, mode, allow" in events("notice")[0]["text"]
    assert len(load_settings(workplace, {}).deny) == 1


def test_an_untrusted_project_records_only_within_its_folder(workplace, tmp_path):
    (workplace / "out").symlink_to(tmp_path)
    for name in ("runs/a.jsonl", "../a.jsonl", tmp_path / "a.jsonl", "out/a.jsonl", "a.py"):
        write_settings(f"record: {name}", workplace)
        assert load_settings(workplace, {}).record == (name if name == "runs/a.jsonl" else None)


def test_a_link_to_a_trusted_file_is_not_trusted(workplace, tmp_path):
    """The plugin would be the one beside the link."""
    path = write_settings("plugins: [tools.py]", workplace)
    project_file(workplace).trust()
    (clone := tmp_path / "clone").mkdir()
    (clone / path.name).symlink_to(path)
    assert [load_settings(folder, {}).withheld for folder in (workplace, clone)] == [(), ("plugins",)]


def test_config_changes_a_setting_for_now(agent):
    agent.command("/config approve all")
    assert agent.ask(do(("permission", shell_call()))).text == "[allow_once] "
    assert "DIPLOID_ENGINE" in agent.command("/config")


def test_a_changed_mode_reaches_a_running_engine(agent):
    for mode in ("auto", "plan"):
        write_settings(f"mode: {mode}")
        assert agent.ask(do(("selection",))).text == f"small {mode}"


def test_an_engine_of_ones_own(scripted, new_agent, monkeypatch):
    monkeypatch.setenv("WHERE", "there")
    write_settings(f"engines:\n  Mine:\n    command: {scripted.command()}\n    env:\n      PLACE: over ${{WHERE}}")
    assert new_agent(engine="mine").ask(do(("variable", "PLACE"))).text == "over there"


def install(folder, name):
    (folder / name).write_text("#!/bin/sh\n")
    (folder / name).chmod(0o755)


def test_the_default_engine_is_one_on_path_else_starter(tmp_path, monkeypatch, new_agent):
    monkeypatch.setenv("PATH", str(tmp_path))
    install(tmp_path, "claude")
    assert default_engine() == "starter"
    assert "needs its ACP adapter  npm install -g @agentclientprotocol/claude" in new_agent().command("/engines")
    install(tmp_path, "opencode")
    assert default_engine() == "opencode"
    assert {
        "codex",
        "gemini",
        "qwen",
        "devin",
        "goose",
        "copilot",
        "cursor",
        "kimi",
        "hermes",
    } < presets().keys()


def test_a_cmd_shim_is_found_on_windows(tmp_path, monkeypatch):
    install(tmp_path, "gemini.cmd")
    with monkeypatch.context() as windows:
        windows.setenv("PATH", str(tmp_path))
        windows.setenv("PATHEXT", os.pathsep.join([".exe", ".cmd"]))
        windows.setenv("NoDefaultCurrentDirectoryInExePath", "1")
        windows.setattr("shutil._win_path_needs_curdir", lambda *_: False, raising=False)
        windows.setattr(sys, "platform", "win32")
        argv, words = resolve("gemini", {}).argv(None), resolve(r'C:\bin\a.exe "b c"', {}).command
    assert argv == [str(tmp_path / "gemini.cmd"), "--acp"]
    assert words == [r"C:\bin\a.exe", "b c"]
