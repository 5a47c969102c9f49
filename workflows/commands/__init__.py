"""One module for each command. Its `main` takes the checked settings."""
