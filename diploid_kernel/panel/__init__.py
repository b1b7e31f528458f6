"""The kernel's side of the chat panel. The page's side is in labextension/."""
