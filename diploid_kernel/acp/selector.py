"""An agent's choice of model or mode, whichever of ACP's three ways it offers it in."""

from dataclasses import dataclass

from ..errors import UsageError, suggest
from ..rpc import Json
from .fields import mapping, mappings, string


@dataclass
class Selector:
    category: str
    current: str
    choices: dict[str, str]  # value → name
    option_id: str | None = None  # None where the agent has only the older, dedicated method

    def request(self, value: str) -> tuple[str, Json]:
        if self.option_id is None:
            return f"session/set_{self.category}", {f"{self.category}Id": value}
        return "session/set_config_option", {"configId": self.option_id, "value": value}

    def match(self, wanted: str) -> str:
        """Some agents accept any name at all, so we check it against their list."""
        if wanted in self.choices or wanted == self.current:
            return wanted
        word = wanted.lower()
        labels = {value: (value.lower(), name.lower()) for value, name in self.choices.items()}
        exact = [value for value, names in labels.items() if word in names]
        found = exact or [value for value, names in labels.items() if any(word in name for name in names)]
        if len(found) == 1:
            return found[0]
        if found:
            raise UsageError(f"More than one {self.category} matches {wanted}: {', '.join(found)}.")
        raise UsageError(f"This engine has no {self.category} {wanted}. {suggest(wanted, self.choices)}")


def read_selectors(source: Json) -> dict[str, Selector]:
    """The selectors in a response or update. Config options win over the fields that they replaced."""
    found = {}
    for category, id_field in (("model", "modelId"), ("mode", "id")):
        if state := mapping(source.get(f"{category}s")):
            listed = mappings(state.get(f"available{category.title()}s"))
            current = string(state.get(f"current{category.title()}Id"))
            found[category] = Selector(category, current, _choices(listed, id_field))
    for option in reversed(mappings(source.get("configOptions"))):
        category = string(option.get("category") or option.get("id"))
        if category in ("model", "mode") and option.get("type") != "boolean":
            groups = mappings(option.get("options"))
            listed = [choice for group in groups for choice in mappings(group.get("options", [group]))]
            current = string(option.get("currentValue"))
            found[category] = Selector(category, current, _choices(listed, "value"), string(option.get("id")))
    return found


def _choices(listed: list[Json], id_field: str) -> dict[str, str]:
    return {string(choice.get(id_field)): string(choice.get("name")) for choice in listed}
