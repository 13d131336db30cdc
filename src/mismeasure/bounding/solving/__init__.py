"""From a program to proven and attained ends."""
