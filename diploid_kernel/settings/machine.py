"""The default rule: an agent does not stop or restart the machine or its services."""

import re

from .rules import Action

_PROGRAM = r"""["']?(?:[\w./-]*/)?(systemctl|reboot|shutdown|poweroff)(?![\w./-]|["']?\s*=)"""
_WORDS = "sudo|doas|pkexec|env|eval|exec|nohup|setsid|nice|time|timeout|xargs|command|if|then|else|while|until|do|!"
_WRAPPERS = rf"(?:(?:{_WORDS}|-[ug][ \t]+\w+|(?:\w+=|-\S|\d)\S{{0,1000}}+)[ \t]+){{0,8}}"
# Only as a command: `pool.shutdown()` and a column named reboot are everyday things.
_IN_SHELL = re.compile(rf"""(?:^|[;&|(`{{]|\b(?:\w*sh|su)(?: -\w+){{0,8}} -\w*c\s)[ \t]*{_WRAPPERS}{_PROGRAM}""", re.M)
_SEARCHED_FOR = re.compile(r"""\b(?:[ez]?grep|rg)(?: -[\w-]+){0,8} (?:'[^']*'|"[^"$`]*")""")
_IN_PYTHON = re.compile(
    r"""(?:^[ \t]*(?:\w+[ \t]*=[ \t]*)?(?:!+|%s(?:x|ystem)\b)|^%%(?:ba)?sh\b"""
    r"""|\b(?:system|popen|Popen|run|call|check_\w+|getoutput)\(\s*(?:args\s*=\s*)?(?:\[\s*)?)"""
    r"""((?<=sh)[\s\S]*|(?:[^\n]|(?<=,)\n(?=\s*["']))*)""",
    re.M,
)


def machine_command(action: Action) -> str:
    """The program that the call would run, if it is one of those. This catches mistakes; a sandbox confines."""
    if action.tool.endswith("run_python"):
        calls = (found[1] for found in _IN_PYTHON.finditer(action.everything))
        commands = [re.sub(r"""^\s*f?["']|["'],\s*f?["']""", " ", call) for call in calls]
    else:
        commands = list(action.subjects) if action.kind == "execute" else []
    return next((found[1] for each in commands if (found := _IN_SHELL.search(_SEARCHED_FOR.sub("grep", each)))), "")
