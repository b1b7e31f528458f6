"""The `starter` engine: a small chat model on the CPU."""
