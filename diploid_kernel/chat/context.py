"""What the agent is told about the user's session, besides the prompt."""

from dataclasses import dataclass, field
from pathlib import Path

from ..masking import Masker
from ..rpc import Json
from ..tools.tool import SERVER_NAME
from ..wording import clip
from ..workspace.describe import Description, describe, summary
from ..workspace.describe.files import describe_file
from ..workspace.mentions import MOST_MENTIONS, Mention, mentions
from ..workspace.workspace import Workspace
from .toolbox import Toolbox

_MOST_VARIABLES = 50
_ERROR_LIMIT = 6000


@dataclass
class Attached:
    """What the prompt's `@` mentions bring along."""

    texts: list[str] = field(default_factory=list)
    images: list[Json] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)


def attach(prompt: str, workspace: Workspace | None, folder: Path, masker: Masker) -> Attached:
    attached, labels = Attached(), []
    found = attached.mentions = mentions(prompt, workspace, folder)
    for mention in found[:MOST_MENTIONS]:
        if mention.kind == "near miss":
            guess = f" Did you mean @{mention.value}?" if mention.value else ""
            attached.notices.append(f"There is no @{mention.name}, so it is not attached.{guess}")
            continue
        description = _describe(mention)
        attached.texts.append(masker.data(f"@{mention.name} is:\n{description.text}"))
        attached.images += description.images
        labels.append(f"@{mention.name} ({summary(mention.value) if mention.kind == 'variable' else mention.kind})")
    if labels:
        attached.notices.insert(0, f"Attached {', '.join(labels)}.")
    if len(found) > MOST_MENTIONS:
        attached.notices.append(f"Only the first {MOST_MENTIONS} mentions are attached.")
    return attached


def surroundings(workspace: Workspace | None, toolbox: Toolbox | None, masker: Masker) -> dict[str, str]:
    """Named blocks, each of which an engine's session needs again only when it has changed."""
    if not workspace:
        return {}
    blocks = {}
    if toolbox:
        blocks["tools"] = (
            f"You work inside the user's live Python session. The MCP server `{SERVER_NAME}` reaches it, with "
            f"the tools {', '.join(toolbox.tools)}. Use them for the user's variables, which your own shell "
            "cannot see. The user sees the code that you run and its output, so do not repeat those."
        )
        listing = workspace.listing(_MOST_VARIABLES)
        blocks["variables"] = masker.text(
            f"The variables now:\n{listing}" if listing else "There are no variables now."
        )
    error = clip(masker.data(workspace.last_error()), _ERROR_LIMIT)
    return blocks | {"error": error and f"The cell before this message failed:\n{error}"}


def _describe(mention: Mention) -> Description:
    if mention.kind == "cell":
        return Description(mention.value)
    return describe_file(mention.value) if mention.kind == "file" else describe(mention.value)
