"""Bridges carry messages between chats and the world outside. Each is off until it is started."""
