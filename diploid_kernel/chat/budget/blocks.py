"""The blocks that we ship, in the order in which they are sent. Together their shares leave room for a turn."""

from ...tools.tool import SERVER_NAME
from ...wording import clip, count, one_line
from .history import retell
from .scene import Scene
from .table import block

MEMORY_BLOCKS = ("promoted", "recall")
_MOST_VARIABLES = 50


@block("identity", order=0, cap=32_000, share=0.14, compact=None, required=True)
def identity(scene: Scene, cap: int) -> str:
    return scene.masked(scene.persona.text)


@block("persona_memory", order=10, cap=16_000, share=0.04, compact=500, heading="Your notes, from MEMORY.md:")
def persona_memory(scene: Scene, cap: int) -> str:
    return scene.masked(scene.persona.notes)


@block("tools", order=20, compact=None, share=0.04, sent="changed")
def tools(scene: Scene, cap: int) -> str:
    if not scene.chat.workspace or not scene.engine.takes_tools:
        return ""
    text = (
        f"You work inside the user's live Python session. The MCP server `{SERVER_NAME}` reaches it, with "
        f"the tools {', '.join(scene.chat.toolbox.tools)}. Use them for the user's variables, which your own shell "
        "cannot see. The user sees the code that you run and its output, so do not repeat those."
    )
    return clip(text, cap - 40)


@block("skills", order=30, cap=8000, compact=1000, heading="Skills. When one fits, get it with skill_read first:")
def skills(scene: Scene, cap: int) -> str:
    listed = scene.chat.skills.on_demand(scene.catalogue) if scene.engine.takes_tools else []
    room = max(cap // max(len(listed), 1), 20)  # descriptions give way before names do
    lines = (one_line(f"- {skill.name}: {skill.description}", max(room - 1, len(skill.name) + 3)) for skill in listed)
    return scene.masked("\n".join(lines))


@block("skill", order=35, cap=32_000, share=0.08, compact=4000)
def skill(scene: Scene, cap: int) -> dict[str, str]:
    chosen = scene.chat.skills
    pieces: dict[str, str] = {}
    for each in chosen.in_force(scene.catalogue, scene.message, scene.engine):
        if each.origin == "shipped" and scene.budget.is_compact and not each.is_called_by(scene.message):
            continue
        text = scene.masked(chosen.instructions(each))
        if len(text) > cap and pieces:
            advice = "Disable another, or raise budget.caps.skill."
            scene.notices.append(f"There is no room for the skill {each.name}. {advice}")
            text = ""
        pieces[each.name], cap = text, cap - len(text)
    return pieces


@block("history", order=60, share=0.2, compact=None, sent="always")
def history(scene: Scene, cap: int) -> str:
    return retell(scene.earlier, scene.known, cap)


@block("notes", order=70, cap=32_000, share=0.07, compact=None, required=True, sent="always")
def notes(scene: Scene, cap: int) -> str:
    return "\n\n".join(filter(None, scene.notes))


@block("variables", order=80, cap=8000, compact=1500, sent="changed")
def variables(scene: Scene, cap: int) -> str:
    if not scene.chat.workspace or not scene.engine.takes_tools or scene.chat.is_for_outsiders:
        return ""
    listing = scene.masker.text(scene.chat.workspace.listing(_MOST_VARIABLES))
    return clip(f"The variables now:\n{listing}", cap - 40) if listing else "There are no variables now."


@block("error", order=85, cap=6000, compact=2000, sent="always", heading="The cell before this message failed:")
def error(scene: Scene, cap: int) -> str:
    failure = scene.chat.workspace.last_error() if scene.chat.workspace and not scene.chat.is_for_outsiders else ""
    return failure and clip(scene.masker.data(failure), cap - 40)


@block("plugins", order=88, cap=8000, compact=1000)
def plugins(scene: Scene, cap: int) -> dict[str, str]:
    written = scene.chat.plugins.ask("prompt", message=scene.message)
    return {plugin.name: scene.masked(str(text)) for plugin, text in written if text}


@block("promoted", order=90, cap=24_000, share=0.12, compact=None, required=True, heading="Facts to keep in mind:")
def promoted(scene: Scene, cap: int) -> dict[str, str] | None:
    recalled = scene.recalled
    if recalled.failed:
        return None
    pieces = {record.id: "" for record in recalled.left_out} | recalled.promoted
    if recalled.left_out and scene.engine.takes_tools:
        pieces["remainder"] = f"({count(len(recalled.left_out), 'more fact')} did not fit; memory_recall finds them.)"
    return pieces


@block("recall", order=95, cap=3000, compact=1200, sent="changed", heading="From memory, and perhaps relevant:")
def recall(scene: Scene, cap: int) -> dict[str, str]:
    return scene.recalled.relevant
