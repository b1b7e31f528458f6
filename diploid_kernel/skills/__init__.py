"""Skills: folders with a SKILL.md, which teach the agent one job each."""
