"""The default rule: an agent does not stop or restart the machine or its services."""

import re

from .rules import Action

_PROGRAM = r"""["']?(?:[\w./-]*/)?(systemctl|reboot|shutdown|poweroff)(?![\w./-]|["']?\s*=)"""
_WRAPPERS = (
    r"(?:(?:sudo|doas|env|exec|nohup|nice|time|timeout|xargs|command|then|do|(?:\w+=|-\S|\d)\S{0,1000}+)[ \t]+){0,8}"
)
# Only as a command: `pool.shutdown()` and a column named reboot are everyday things.
_IN_SHELL = re.compile(rf"""(?:^|[;&|(`{{]|\s-\w*c\s+["']?)[ \t]*{_WRAPPERS}{_PROGRAM}""", re.M)
_IN_PYTHON = re.compile(
    r"""(?:^[ \t]*(?:\w+[ \t]*=[ \t]*)?!|^%%(?:ba)?sh\b|\b(?:system|popen|Popen|run|call|check_\w+|getoutput)\()"""
    r"""((?<=sh)[\s\S]*|[^\n]*)""",
    re.M,
)


def machine_command(action: Action) -> str:
    """The program that the call would run, if it is one of those. This catches mistakes; a sandbox confines."""
    if action.tool.endswith("run_python"):
        calls = (found[1] for found in _IN_PYTHON.finditer(action.everything))
        commands = [re.sub(r"""^\s*\[?\s*f?["']|["'],\s*f?["']""", " ", call) for call in calls]
    else:
        commands = list(action.subjects) if action.kind == "execute" else []
    return next((found[1] for command in commands if (found := _IN_SHELL.search(command))), "")
