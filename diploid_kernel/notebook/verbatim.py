"""Gets a prompt past IPython, which would read `why?` as a call for help and strip `>>>` from lines."""

import re
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

_CELL_MAGIC = re.compile(r"\s*%%agent(?:[ \t]+(.*))?(?:\n|\Z)")
# Strings and comments are matched only so that a `%agent` inside one is passed over.
_LINE_MAGIC = re.compile(
    r"""^(?P<indent>[ \t]*(?:(?:if|elif|else|for|while|with|try)\b[^"'\#%\n]*:[ \t]*)?)
      (?P<target>[\w.\[\]]+(?::[\w.\[\] ]+)?[ \t]*=[ \t]*)?%agent[ \t]+(?P<prompt>.*)
    | ^[ \t]*[%!].* | \#.*
    | \"\"\"(?:\\[\s\S]|[^\\])*?\"\"\" | '''(?:\\[\s\S]|[^\\])*?'''
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'""",
    re.M | re.X,
)
_HELP_MAGICS = ("pinfo", "pinfo2", "psearch")


def keep_prompts_verbatim(lines: list[str]) -> list[str]:
    source = "".join(lines)
    if "%agent" not in source:
        return lines
    if cell := _CELL_MAGIC.match(source):
        return [f"get_ipython().run_cell_magic('agent', {cell[1] or ''!r}, {source[cell.end() :]!r})\n"]
    if source.lstrip().startswith("%%"):
        return lines
    return _LINE_MAGIC.sub(_as_call, source).splitlines(keepends=True)


# A terminal must not apply it while it decides whether the cell has been typed to its end.
keep_prompts_verbatim.has_side_effects = True  # type: ignore[attr-defined]


def _as_call(match: re.Match[str]) -> str:
    if match["prompt"] is None:
        return match[0]
    if match["target"]:
        call = f"{match['target']}get_ipython().magics_manager.registry['DiploidMagics'].answer("
    else:
        call = "get_ipython().run_line_magic('agent', "
    return f"{match['indent']}{call}{match['prompt']!r})"


def rescue_questions(shell: InteractiveShell, source: str) -> None:
    """The cell that loads us was rewritten before we could act: there, `%agent why?` is now `%pinfo why`."""
    prompts = [match["prompt"] for match in _LINE_MAGIC.finditer(source) if match["prompt"]]
    questions = [prompt for prompt in prompts if prompt.rstrip().endswith("?")]
    if not questions:
        return
    magics: dict[str, Any] = shell.magics_manager.magics["line"]
    originals = {name: shell.find_line_magic(name) for name in _HELP_MAGICS}

    def stand_in(name: str) -> Any:
        def magic(target: str) -> Any:
            for question in questions:
                if question.rstrip("? \t").endswith(target):
                    questions.remove(question)
                    questions.append(question)  # a loop may come back to it
                    return shell.run_line_magic("agent", question)
            return originals[name](target)

        return magic

    def restore(result: object) -> None:
        magics.update(originals)
        shell.events.unregister("post_run_cell", restore)

    magics.update({name: stand_in(name) for name in _HELP_MAGICS})
    shell.events.register("post_run_cell", restore)
