"""A stand-in for a hosted model, scripted by markers in the prompt.

with MockModel() as model:
    ...  # point an agent at model.url, then prompt it with f"Greet me. {say('Hello')}"
    assert "Greet me." in model.requests[-1].text
"""

from .request import Request
from .script import call, fail, say, shell, stall
from .server import MockModel

__all__ = ["MockModel", "Request", "call", "fail", "say", "shell", "stall"]
