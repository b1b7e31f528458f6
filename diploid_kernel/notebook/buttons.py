"""The approval widget."""

import html
from typing import Any

from ..chat.request import Decision, Question
from ..rpc import Json
from ..views.escape import revealed
from ..views.markdown import coloured_diff
from . import tap
from .outputs import close_widgets

_NO_WIDGETS = (
    "The agent is waiting for your approval, but this page cannot show the buttons.\n"
    "Interrupt the kernel. Then install diploid-kernel, or only jupyterlab_widgets, beside the\n"
    "Jupyter server and reload the page; or write allow rules in diploid.yaml."
)
_CODE_STYLE = (
    "white-space:pre-wrap;overflow-wrap:anywhere;line-height:1.35;margin:4px 0 8px;padding:8px;"
    "background:var(--jp-layout-color2,#eee);font-family:var(--jp-code-font-family,monospace)"
)


class ApprovalButtons:
    def __init__(self, kernel: Any, question: Question) -> None:
        import ipywidgets as widgets

        self._question = question
        choices: list[tuple[str, Decision, str, str]] = [
            ("Allow", "allow", "primary", "Allow this once"),
            ("Always allow", "always", "", f"Allow {question.always} until the kernel restarts"),
            ("Deny", "deny", "", "Do not run this"),
        ]
        self._buttons = []
        for label, decision, style, tooltip in choices:
            if decision != "always" or question.always:
                button = widgets.Button(description=label, button_style=style, tooltip=tooltip)
                button.on_click(lambda _, decision=decision: question.answer(decision))
                tap.listen(kernel, button.model_id, lambda _, decision=decision: question.answer(decision))  # type: ignore[misc]
                self._buttons.append(button)
        text, row = widgets.HTML(_description(question)), widgets.HBox(self._buttons)
        frame = {"border_left": "3px solid var(--jp-warn-color1, orange)", "padding": "2px 0 4px 10px"}
        box = widgets.VBox([text, row], layout=frame)
        self._widgets = [box, row, text, *self._buttons]
        self.bundle: Json = {**box._repr_mimebundle_(), "text/plain": _NO_WIDGETS}

    @property
    def is_settled(self) -> bool:
        """Whether the question has been answered or withdrawn."""
        return self._question.decision.done()

    def close(self) -> None:
        for button in self._buttons:
            tap.forget(button.model_id)
        close_widgets(*self._widgets)


def _description(question: Question) -> str:
    detail = question.detail
    code = coloured_diff(detail, _escaped) if detail.startswith("--- ") else _escaped(detail)
    return f'<b>Allow this?</b> {_escaped(question.title)}<pre style="{_CODE_STYLE}">{code}</pre>'


def _escaped(text: str) -> str:
    return html.escape(revealed(text))
