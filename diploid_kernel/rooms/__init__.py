"""Rooms, in which people, agents and functions share one journal."""

from ..journal.act import Act, Hold
from .rules import AnswerFirst, Approval, Permission, Vote

__all__ = ["Act", "AnswerFirst", "Approval", "Hold", "Permission", "Vote"]
