"""YAML in which every value is text, so that model 4.10 does not become 4.1. Import it only when there is a file."""

import re
from typing import Any

import yaml

LARGEST = 4_000_000  # characters, with each alias written out
DEEPEST = 50  # brackets; the scanner slows down with each that is open

_UNWRITABLE = re.compile("[\0\ud800-\udfff]")  # in a path, a command or the environment


class PlainLoader(yaml.BaseLoader):
    """Raises only YAMLError and RecursionError."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        node: Any = super().compose_node(parent, index)
        if not hasattr(node, "size"):  # else it is an alias, and a few of those can stand for gigabytes
            node.size = _size(node)
        if node.size > LARGEST:
            raise yaml.MarkedYAMLError(problem=f"its aliases make over {LARGEST:,} characters")
        return node

    def fetch_flow_collection_start(self, token_class: Any) -> None:
        if self.flow_level >= DEEPEST:
            raise yaml.MarkedYAMLError(problem=f"it is nested too deeply, in over {DEEPEST} brackets")
        super().fetch_flow_collection_start(token_class)

    def scan_flow_scalar(self, style: Any) -> Any:
        start = self.get_mark()
        try:
            token = super().scan_flow_scalar(style)
            if not _UNWRITABLE.search(token.value):
                return token
        except (ValueError, OverflowError):
            pass
        problem = "a backslash in double quotes starts an escape, and this one is no character. Use single quotes"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=start)


def _size(node: yaml.Node) -> int:
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 1
    children = node.value if isinstance(node, yaml.SequenceNode) else (each for pair in node.value for each in pair)
    return 1 + sum(getattr(child, "size", 0) for child in children)
