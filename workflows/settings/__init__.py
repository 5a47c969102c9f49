"""The schema of each command's settings: every key with its type, default and help, written once."""
