"""What `%load_ext` adds to the shell. It imports next to nothing; the rest loads with the first prompt."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand

from . import host
from .completion import Completer
from .history import history_of
from .verbatim import keep_prompts_verbatim, rescue_questions

if TYPE_CHECKING:
    from .magic import AgentMagic

_setting_up = threading.RLock()  # the panel may be opened while a cell runs
_on_reload: list[Callable[[], object]] = []


@magics_class
class DiploidMagics(Magics):
    shell: InteractiveShell

    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self.completer = Completer(lambda: self.magic)
        self.made: AgentMagic | None = None

    @property
    def magic(self) -> "AgentMagic":
        from .magic import AgentMagic

        with _setting_up:
            self.made = self.made or AgentMagic(self.shell)
        return self.made

    @no_var_expand
    @line_cell_magic
    def agent(self, line: str, cell: str | None = None) -> None:
        """Talk to an ACP agent. The prompt is sent as you typed it.

        Usage::

            %agent why is March missing?      the whole line is the prompt
            %agent /model sonnet              or a command; /help lists them
            reply = %agent one more thing     keep the Reply

            %%agent [OPTIONS]
            A prompt of any length.

        Options of %%agent::

            -o NAME          bind the Reply to NAME
            --as TYPE        with -o: bind a validated value of this type instead
            --fresh          ask the agent, even if there is a recording
            --pin            keep the recording, even if its inputs have changed
            --background     leave the notebook free; the reply arrives in this cell
            --dry-run        show the whole prompt, and send nothing
            --chat NAME      speak in a named chat, not the notebook's own
            --room NAME      speak in a room; see /room
            --to SEATS       with --room: ask these seats or roles, not all
            --engine ENGINE  ask this engine, for this cell only
            --model MODEL    ask this model, for this cell only

        Write @df, @model.coef_, @data/sales.csv or @In[3] to attach a description of it.
        Interrupt the kernel to stop a reply; what has arrived is kept.
        """
        if cell is None:
            self.magic.line(line)
        else:
            self.magic.cell(line, cell)

    def answer(self, line: str) -> Any:
        """`name = %agent ...` calls this, since a magic that returned its reply would show it twice."""
        return self.magic.line(line)


def load(shell: InteractiveShell) -> DiploidMagics:
    """The panel loads us too, unknown to IPython, so that a later `%load_ext` has nothing to remark."""
    manager: Any = shell.magics_manager
    with _setting_up:
        if DiploidMagics.__name__ not in manager.registry:
            magics = DiploidMagics(shell)
            history_of(shell)
            host.notebook_of(shell)
            shell.register_magics(magics)
            shell.input_transformers_cleanup.insert(0, keep_prompts_verbatim)
            shell.Completer.custom_matchers.append(magics.completer)
            if threading.current_thread() is threading.main_thread():
                rescue_questions(shell, host.running_source(shell))
            while _on_reload:
                _on_reload.pop()()
        loaded: DiploidMagics = manager.registry[DiploidMagics.__name__]
    return loaded


def unload(shell: InteractiveShell) -> None:
    manager: Any = shell.magics_manager
    magics = manager.registry.pop(DiploidMagics.__name__)
    del manager.magics["line"]["agent"], manager.magics["cell"]["agent"]
    shell.input_transformers_cleanup.remove(keep_prompts_verbatim)
    shell.Completer.custom_matchers.remove(magics.completer)
    if magics.made:
        from .page import page_of

        magics.made.close()
        if (page := page_of(shell)).has_greeted:  # its panel shows the chat that has just been closed
            _on_reload.append(lambda: page.send({"reloaded": True}))
