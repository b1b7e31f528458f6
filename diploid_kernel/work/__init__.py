"""Background work: subagents, plans, dispatches and wakes."""
