"""The plugins that we ship. They are ordinary ones, and off until enabled."""
