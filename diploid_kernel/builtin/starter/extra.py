"""The libraries that starter needs. /doctor and /engines ask too, so this imports none of them."""

from importlib.util import find_spec

_LIBRARIES = ("ctranslate2", "huggingface_hub", "numpy", "tokenizers")
INSTALL = 'pip install ".[local]"'


def missing_extra() -> str:
    """What is missing and how to get it, or nothing."""
    missing = ", ".join(library for library in _LIBRARIES if not find_spec(library))
    return missing and (
        f"The starter engine needs the `local` extra ({missing} not installed).\n"
        f"Run `{INSTALL}` in a clone of diploid-kernel, or choose another engine from /engines."
    )
