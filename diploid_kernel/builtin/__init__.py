"""Our own ACP agent: a separate process, like any other engine."""
