"""The interactive form of a command's output. It goes beside the static form, which a saved notebook shows."""

from IPython.core.interactiveshell import InteractiveShell

from ..chat.report import PanelReport, Report
from ..rpc import Json
from .extension import load
from .page import page_of

MIME = "application/vnd.diploid.live+json"


def live_bundle(report: Report, shell: InteractiveShell) -> Json:
    has_extension = page_of(shell).has_greeted
    if isinstance(report, PanelReport) and not has_extension:
        bundles = load(shell).magic.panel.widget()._repr_mimebundle_()
        return {mime: data for mime, data in bundles[0].items() if mime != "text/plain"} if bundles else {}
    if isinstance(report, PanelReport):
        return {MIME: {"panel": True}}
    if not has_extension or not report.refresh:
        return {}
    # The bundle is saved with the notebook, so the page asks for what must not be.
    return {MIME: {"refresh": report.refresh} if report.unsaved else report.live()}
