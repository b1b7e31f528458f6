"""The conversation: turns, recovery, approval and commands. All of it runs on the background loop."""
