"""What a prompt's `@` mentions bring along."""

from dataclasses import dataclass, field
from pathlib import Path

from ..masking import Masker
from ..rpc import Json
from ..workspace.describe import Description, describe, summary
from ..workspace.describe.files import describe_file
from ..workspace.mentions import MOST_MENTIONS, Mention, mentions
from ..workspace.workspace import Workspace


@dataclass
class Attached:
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


def _describe(mention: Mention) -> Description:
    if mention.kind == "cell":
        return Description(mention.value)
    return describe_file(mention.value) if mention.kind == "file" else describe(mention.value)
