"""From a problem to a program."""
