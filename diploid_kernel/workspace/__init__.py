"""The user's live Python session, as the agent sees it and works in it."""
