"""Settings: an argument, then the environment, then the project's diploid.yaml, then the user's."""
