"""Turns and reports as Markdown or plain text, for any front end."""
