"""An engine's error advises on a dialogue, which neither a task nor a row of `map` has."""

import re

_FOR_A_DIALOGUE = re.compile(r"\nYour next prompt .*|The reply so far is kept\. Use /continue to go on, or (?=raise)")


def without_dialogue(error: Exception) -> str:
    return _FOR_A_DIALOGUE.sub(lambda found: "" if "\n" in found[0] else "You can ", str(error))
