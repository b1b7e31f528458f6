"""An ACP v1 client. It knows nothing of IPython, chats or journals."""
