"""The names that users' programs rely on, and the rules by which the package is laid out."""

import ast
import dataclasses
import inspect
import re
from pathlib import Path

import pytest

import diploid_kernel
from diploid_kernel import Agent, DiploidError, Reply, errors
from diploid_kernel.cli import _parser

PACKAGE = Path(diploid_kernel.__file__).parent
COMMANDS = """help status metrics doctor config trust engines engine login models model mode new sessions resume branch
stop continue restart export import identity memory recall remember promote forget summarize history mcp skill plugin
state subagent subagents dispatch wake plan room panel stream_thoughts"""
CORE = ("acp", "journal", "memory", "identity", "skills", "tools", "workspace", "settings")


def parameters(function):
    return [name for name in inspect.signature(function).parameters if name != "self"]


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level != len(path.relative_to(PACKAGE).parts) - 1:
            yield (node.module or "").partition(".")[0]
        elif isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)


def test_the_commands(agent):
    assert set(COMMANDS.split()) <= set(re.findall(r"^/(\w+)", agent.command("/help"), re.M))
    assert {"lab", "ask", "run", "replay", "export", "serve", "doctor", "trust"} <= set(_parser().format_help().split())


def test_the_python_api(agent):
    assert parameters(Agent)[:6] == ["engine", "model", "identity", "chat", "approve", "record"]
    assert parameters(Agent.ask) == parameters(Agent.ask_async) == ["prompt", "output"]
    assert parameters(Agent.map)[:5] == ["prompts", "output", "workers", "client", "record"]
    assert parameters(agent.memory.retain)[:4] == ["text", "tags", "when", "thread"]
    assert parameters(agent.memory.recall)[:2] == ["query", "limit"]
    fields = [field.name for field in dataclasses.fields(Reply)]
    assert fields[:7] == ["text", "value", "tool_calls", "stop_reason", "usage", "model", "replayed"]


def test_every_error_is_ours_and_in_the_drawing():
    classes = {name: each for name, each in vars(errors).items() if inspect.isclass(each) and name != "Iterable"}
    assert all(issubclass(each, DiploidError) for each in classes.values())
    assert set(classes) == set(re.findall(r"(?m)(?:── |^)(\w+)$", errors.__doc__))


@pytest.mark.parametrize("folder", CORE)
def test_the_core_knows_no_front_end_and_no_chat(folder):
    names = {name for path in (PACKAGE / folder).rglob("*.py") for name in imported(path)}
    assert names and not names & {"IPython", "ipykernel", "ipywidgets", "notebook", "panel", "bridges", "chat"}
